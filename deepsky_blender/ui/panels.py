"""The base classes and layout helpers of the sidebar's panels."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING

from bpy.types import Context, Panel, Scene, UILayout

from ..bpy_utils.narrowing import require
from ..data.properties import get_settings

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

SIDEBAR_CATEGORY = "Deep Sky"
_WARNING_LINE_LENGTH = 30


class SidebarPanel(Panel):
    """A panel in the 3D viewport's sidebar. Subclasses implement `draw_scene`, and may override `is_visible`."""

    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = SIDEBAR_CATEGORY

    @classmethod
    def is_visible(cls, scene: Scene) -> bool:
        """By default, a panel is hidden in farm scenes."""
        return get_settings(scene).source is None

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        raise NotImplementedError

    @classmethod
    def poll(cls, context: Context) -> bool:
        return cls.is_visible(require(context.scene))

    def draw(self, context: Context) -> None:
        self.draw_scene(require(self.layout), require(context.scene))


class EstimatePanel(SidebarPanel):
    """A panel that is visible once the scene has an estimate."""

    @classmethod
    def is_visible(cls, scene: Scene) -> bool:
        return bool(get_settings(scene).token)


def draw_warning(layout: UILayout, text: str) -> None:
    column = layout.box().column(align=True)
    for index, line in enumerate(textwrap.wrap(text, _WARNING_LINE_LENGTH)):
        column.label(text=line, icon="BLANK1" if index else "ERROR")


def draw_large_button(layout: UILayout, operator_idname: str, icon: "IconItems") -> None:
    row = layout.row()
    row.scale_y = 1.5
    row.operator(operator_idname, icon=icon)


def draw_sliders(layout: UILayout, scene: Scene, slider_names: Iterable[str]) -> None:
    """Draw each slider with its reset button."""
    column = layout.column(align=True)
    for name in slider_names:
        row = column.row(align=True)
        row.prop(get_settings(scene), name, slider=True)
        row.operator("deepsky.reset_slider", text="", icon="LOOP_BACK").slider = name  # type: ignore[union-attr]


def draw_section(layout: UILayout, idname: str, label: str) -> UILayout | None:
    """Draw the header of a collapsible section, and return its body if it is open."""
    header, body = layout.panel(idname, default_closed=True)
    header.label(text=label)
    return body
