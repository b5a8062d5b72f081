"""A procedural scene in Blender, which can be relit and rendered from any viewpoint."""

from typing import cast

import bpy
import numpy as np
from mathutils import Vector

from ....deepsky_blender.bpy_utils.colour_management import create_data_image
from ....deepsky_blender.bpy_utils.narrowing import require
from ....deepsky_blender.plate.camera_conversion import apply_viewpoint
from ....model_runtime.geometry import equirectangular
from ....model_runtime.geometry.camera import Viewpoint
from ....model_runtime.lighting.backdrop import UNIFORM_BACKDROP_ROW_COUNT
from ....model_runtime.lighting.environment import Lighting
from ...data.cycles_renderer import add_object, add_world_texture, create_empty_scene, render_image, render_panorama
from .layouts import Layout
from .materials import COLOUR_ATTRIBUTE, create_material
from .mesh_builder import Material, MeshBuilder, MeshPart
from .textures import GroundPatch


def _create_mesh(rng: np.random.Generator, parts: list[MeshPart]) -> bpy.types.Mesh:
    vertex_offsets = np.cumsum([0, *(len(part.vertices) for part in parts)])
    triangle_counts = [len(part.triangles) for part in parts]
    triangles = np.concatenate([part.triangles + offset for part, offset in zip(parts, vertex_offsets)])
    material_indices = np.repeat([part.surface.material for part in parts], triangle_counts).astype(np.int32)
    colours = np.repeat([(*part.surface.colour, 1) for part in parts], triangle_counts, 0).astype(np.float32)
    is_leaf = material_indices == Material.LEAF
    colours[is_leaf, :3] *= rng.uniform(0.55, 1.15, (is_leaf.sum(), 1))
    mesh = bpy.data.meshes.new("Scene")
    mesh.vertices.add(int(vertex_offsets[-1]))
    mesh.loops.add(triangles.size)
    mesh.polygons.add(len(triangles))
    mesh.vertices.foreach_set("co", np.concatenate([part.vertices for part in parts]).astype(np.float32).ravel())
    mesh.loops.foreach_set("vertex_index", triangles.astype(np.int32).ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, triangles.size, 3, dtype=np.int32))
    mesh.polygons.foreach_set("use_smooth", np.repeat([part.is_smooth for part in parts], triangle_counts))
    mesh.polygons.foreach_set("material_index", material_indices)
    mesh.attributes.new(COLOUR_ATTRIBUTE, "FLOAT_COLOR", "FACE").data.foreach_set("color", colours.ravel())  # type: ignore[attr-defined]
    mesh.update()
    return mesh


class GeneratedScene:
    """Constructing one resets Blender, which invalidates any earlier instance.

    Attributes:
        camera_area: The (x, y) half-extents, in metres, of the area around the origin where a camera may be.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        layout: Layout,
        ground_patches: list[GroundPatch],
        sample_count: int,
        bounce_count: int,
    ) -> None:
        self.scene = create_empty_scene(sample_count)
        builder = MeshBuilder(rng)
        self.camera_area = layout(builder)
        mesh = _create_mesh(rng, builder.parts)
        self._materials = [create_material(rng, material, ground_patches) for material in Material]
        self._add_mesh(mesh)
        settings = self.scene.cycles  # type: ignore[attr-defined]
        settings.max_bounces = bounce_count
        settings.diffuse_bounces = bounce_count
        settings.glossy_bounces = 1
        settings.caustics_reflective = False
        settings.caustics_refractive = False
        settings.use_light_tree = False
        settings.use_denoising = True
        settings.denoising_prefilter = "NONE"
        settings.denoising_quality = "FAST"
        # The world has no sun in it, so every light sample goes to the lamp.
        self.scene.world.cycles.sampling_method = "NONE"  # type: ignore[union-attr]
        self._sun_object = add_object(self.scene, bpy.data.lights.new("Sun", "SUN"))
        self._sky_texture = add_world_texture(self.scene, bpy.types.ShaderNodeTexEnvironment)

    def _add_mesh(self, mesh: bpy.types.Mesh) -> None:
        for material in self._materials:
            mesh.materials.append(material)
        add_object(self.scene, mesh)

    def add_parts(self, builder: MeshBuilder) -> None:
        self._add_mesh(_create_mesh(builder.rng, builder.parts))

    def set_lighting(self, environment: Lighting) -> None:
        """Light the scene by a full-sphere map and its sun, whose azimuth is clockwise from +Y."""
        sun = environment.sun
        self._sun = sun
        if self._sky_texture.image:
            bpy.data.images.remove(self._sky_texture.image)
        # An environment texture's centre column faces +X, which is at azimuth π/2.
        pixels = equirectangular.rotate_map(environment.sky, sun.azimuth - np.pi / 2)
        self._sky_texture.image = create_data_image("Sky", pixels)
        self._sun_object.rotation_euler = Vector(sun.direction.tolist()).to_track_quat("Z", "Y").to_euler()
        lamp = cast(bpy.types.SunLight, self._sun_object.data)
        lamp.energy = sun.energy.max()
        lamp.angle = sun.width
        lamp.color = sun.energy / max(sun.energy.max(), 1e-9)

    def measure_ray_distance(self, origin: np.ndarray, direction: np.ndarray) -> float:
        """Return the distance in metres to the first surface along a world-space ray, or infinity."""
        depsgraph = bpy.context.evaluated_depsgraph_get()
        is_hit, location, *_ = self.scene.ray_cast(depsgraph, origin.tolist(), direction.tolist())
        return float(np.linalg.norm(np.array(location) - origin)) if is_hit else np.inf

    def render_view(self, viewpoint: Viewpoint, row_count: int) -> np.ndarray:
        """Return (row_count, columns, 3) radiance."""
        camera_object = require(self.scene.camera)
        cast(bpy.types.Camera, camera_object.data).type = "PERSP"
        apply_viewpoint(camera_object, viewpoint)
        return render_image(self.scene, row_count, round(row_count * viewpoint.aspect))[..., :3]

    def render_light_probe(self, position: np.ndarray, heading: float) -> Lighting:
        """Return the light that reaches `position`, with the unoccluded sun's azimuth relative to `heading`."""
        sky = render_panorama(self.scene, position, self._sun.azimuth, UNIFORM_BACKDROP_ROW_COUNT)
        return Lighting(sky, self._sun).with_sun_azimuth(self._sun.azimuth - heading)
