# mypy: disable-error-code="valid-type"
"""The sliders of the object's finish. Grain and softness follow the plate's measured values until they are set."""

from typing import Any, cast

from bpy.props import FloatProperty
from bpy.types import PropertyGroup

from .addon_state import Stage
from .composite_properties import create_stage_callback

UNSET = -1.0
FINISH_SLIDER_NAMES = ("finish_grain", "finish_softness", "shadow_density")


def _define_measured_slider(quantity: str, **options: Any) -> object:
    """Return a property whose value is `<quantity>_override`, or `measured_<quantity>` while that is `UNSET`."""

    def get_value(settings: PropertyGroup) -> float:
        override = cast(float, getattr(settings, f"{quantity}_override"))
        return max(getattr(settings, f"measured_{quantity}"), 0.0) if override == UNSET else override

    def set_value(settings: PropertyGroup, value: float) -> None:
        setattr(settings, f"{quantity}_override", value)

    update = create_stage_callback(Stage.FINISH)
    return FloatProperty(get=get_value, set=set_value, update=update, min=0, options=set(), **options)


class OutputProperties:
    finish_grain: _define_measured_slider(
        "grain",
        name="Grain",
        description="The standard deviation of the object's noise, in 8-bit levels. It starts at the plate's",
        max=64,
        soft_max=12,
    )
    finish_softness: _define_measured_slider(
        "softness",
        name="Edge Softness",
        description="The blur of the object's edges, in pixels. It starts at the plate's. A render is 0.65",
        max=20,
        soft_max=4,
    )
    shadow_density: FloatProperty(
        name="Shadow Density",
        description="Scale the depth of the object's shadow. At 1 it is the estimated light's",
        default=1,
        min=0,
        max=2,
        options=set(),
        update=create_stage_callback(Stage.FINISH),
    )

    # Internal properties.
    measured_grain: FloatProperty(default=UNSET)
    measured_softness: FloatProperty(default=UNSET)
    grain_override: FloatProperty(default=UNSET)
    softness_override: FloatProperty(default=UNSET)
