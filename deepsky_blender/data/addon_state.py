"""All of the add-on's in-memory state, in one object that `unregister` clears."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import bpy.utils.previews
from bpy.types import Scene
from bpy.utils.previews import ImagePreviewCollection

if TYPE_CHECKING:
    from ...model_runtime.estimation.lighting_estimate import Estimate

KeyT = TypeVar("KeyT", bound=Hashable)
ValueT = TypeVar("ValueT")


class Stage(Flag):
    """The stages of the composite, which `builders.composite_setup.run_stages` runs in any combination."""

    # These set values on existing nodes and objects, without reading the plate.
    SCALE = auto()
    GLOSS = auto()
    SHADE_VISIBILITY = auto()
    PROXY_VISIBILITY = auto()
    FINISH = auto()
    MATTE = auto()
    LAYERS = auto()
    # These build from the plate.
    CAMERA = auto()
    CAMERA_POSE = auto()
    REFLECTIONS = auto()
    WORLD_OUTPUT = auto()
    GROUND = auto()
    SHADE = auto()
    PROXY = auto()
    RESOLUTION = auto()
    RENDER_SETTINGS = auto()
    COMPOSITOR = auto()
    COMPOSITOR_OUTPUT = auto()


LIGHTING_STAGES = Stage.REFLECTIONS | Stage.GROUND | Stage.SHADE
"""The stages that depend on the estimate's lighting."""
PLATE_STAGES = LIGHTING_STAGES | Stage.CAMERA | Stage.RESOLUTION | Stage.COMPOSITOR
"""The stages that depend on the plate."""
SET_UP_STAGES = PLATE_STAGES | Stage.SCALE | Stage.WORLD_OUTPUT | Stage.RENDER_SETTINGS | Stage.COMPOSITOR_OUTPUT
"""The stages of Set Up Composite."""


class UpdateCallbacks(NamedTuple):
    """What a changed property calls. `registration` injects these, because the builders import the properties."""

    update_lighting: Callable[[Scene], None]
    run_stages: Callable[[Scene, Stage], None]
    select_photo: Callable[[Scene, int], None]


class LightingSummary(NamedTuple):
    """What the Light panel shows of an estimate. The icons are `icon_value` identifiers."""

    sky_icon: int
    compass_icon: int
    kind: str
    uncertainty_deg: float
    sun_share: float
    has_other_sun: bool


@dataclass(eq=False, repr=False)
class AddonState:
    """State that is not saved in the .blend file.

    Attributes:
        update_callbacks: None while the add-on is unregistered or property updates are suppressed.
        data_generation: Incremented when undo, redo or loading a file invalidates references to Blender data.
        is_rendering: True from the start of a render until it completes or is cancelled.
        estimates: Decoded estimates, by token.
        file_versions: By `session_uid`, the path and version of the file that an image was last reloaded from.
        summaries: The Light panel's current summary, by token and slider values.
        summary_icons: The previews of that summary.
        thumbnail_icons: The previews of the photo list.
    """

    update_callbacks: UpdateCallbacks | None = None
    data_generation: int = 0
    is_rendering: bool = False
    estimates: dict[str, "Estimate"] = field(default_factory=dict)
    file_versions: dict[int, Hashable] = field(default_factory=dict)
    summaries: dict[Hashable, LightingSummary] = field(default_factory=dict)
    summary_icons: ImagePreviewCollection | None = None
    thumbnail_icons: ImagePreviewCollection | None = None

    def clear(self) -> None:
        """Release the previews and reset every field to its default."""
        for icons in (self.summary_icons, self.thumbnail_icons):
            if icons is not None:
                bpy.utils.previews.remove(icons)
        vars(self).update(vars(AddonState()))


STATE = AddonState()


@contextmanager
def suppress_property_updates() -> Iterator[None]:
    """Set properties in the block without updating the scene."""
    callbacks = STATE.update_callbacks
    STATE.update_callbacks = None
    try:
        yield
    finally:
        STATE.update_callbacks = callbacks


def get_cached(cache: dict[KeyT, ValueT], key: KeyT, create_value: Callable[[], ValueT], max_size: int) -> ValueT:
    """Return `cache[key]`, created if missing, and evict the least recently used entries beyond `max_size`."""
    value = cache.pop(key, None)
    if value is None:
        value = create_value()
    cache[key] = value
    for stale_key in list(cache)[:-max_size]:
        cache.pop(stale_key, None)
    return value
