"""The Plate panel."""

from bpy.types import Scene, UILayout

from ..bpy_utils.camera_backgrounds import find_plate, is_moving
from ..data.properties import get_settings
from .panels import SidebarPanel, draw_large_button


class DEEPSKY_PT_plate(SidebarPanel):
    bl_label = "Plate"

    def draw_scene(self, layout: UILayout, scene: Scene) -> None:
        plate = find_plate(scene, scene.camera)
        label = plate.name if plate else "Choose or Drop a Plate"
        layout.operator("deepsky.choose_plate", text=label, icon="IMAGE_DATA", translate=False)
        draw_large_button(layout, "deepsky.estimate_lighting", "LIGHT_SUN")
        if is_moving(plate):
            layout.prop(get_settings(scene), "frames_sampled")


CLASSES = (DEEPSKY_PT_plate,)
