"""The compositor's node group: the plate, multiplied by the shadow pass, under the rendered object."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

import numpy as np
from bpy.types import CompositorNodeImage, MovieClip, Node, NodeSocket, Scene

from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.imaging.image_statistics import ImageStatistics
from ...model_runtime.lens import LensDistortion
from ..bpy_utils.camera_backgrounds import PlateDatablock, is_moving
from ..bpy_utils.narrowing import require
from ..bpy_utils.node_builder import NodeInput, NodeTreeBuilder, set_socket_value
from ..bpy_utils.node_updater import find_owned_node, has_user_nodes, update_node_tree
from ..bpy_utils.ownership import retain_for_user, retain_if_last_reference
from ..data.properties import get_settings
from ..plate.camera_conversion import get_lens, get_user_camera
from .compositor_backend import MISSING_PASS_VALUE, RenderPasses, expose_render_passes
from .compositor_backends import BACKEND
from .plate_nodes import add_plate
from .render_region import add_region_crop, add_region_mask

MATTE_NODE = "Foreground"
_FINISH_NODE = "Match Finish"
_GRAIN_NODE = "Grain"
_COLOUR_BLUR_NODE = "Colour Softness"
_ALPHA_BLUR_NODE = "Alpha Softness"
_DENSITY_NODE = "Shadow Density"
_MAX_8_BIT_LEVEL = 255
_LAYERS_NODE = "Layers"
_HIGHLIGHT_KNEE = 0.7
"""The linear value above which highlights are compressed."""
_MIN_SHADOW_DEPTH = 0.015
_SHADOW_BLUR_RADIUS = 10
_RENDER_SOFTNESS = 0.65
"""`ImageStatistics.softness` of a render with Cycles' default pixel filter."""
_MIN_MATCHED_SOFTNESS = 1.3 * _RENDER_SOFTNESS


def build_compositor(
    scene: Scene,
    plate: PlateDatablock,
    viewpoint: Viewpoint,
    statistics: ImageStatistics,
    is_display_referred: bool,
) -> None:
    """Rebuild the contents of the node group. The user's nodes in it, and links to and from it, are kept.

    The nodes do not depend on the controls, which only set values. Every photo of a collection gets the same nodes.

    Args:
        scene: Supplies the foreground matte and the layers' path.
        plate: The image or clip that the user chose.
        viewpoint: The plate's viewpoint.
        statistics: The grain, softness and black level to give the object, if Match Finish is on.
        is_display_referred: Whether the plate's highlights are compressed, so that the object's must be too.
    """
    settings = get_settings(scene)
    settings.measured_grain = statistics.grain * _MAX_8_BIT_LEVEL
    settings.measured_softness = statistics.softness
    with expose_render_passes(scene), update_node_tree(BACKEND.ensure_tree(scene)) as builder:
        passes = BACKEND.add_render_passes(builder, scene)
        colour = passes.colour
        alpha = passes.alpha
        shadow = _add_shadow_cleanup(builder, passes)
        if distort := _create_distortion(builder, scene, plate, viewpoint, colour):
            colour = distort(colour)
            alpha = distort(alpha)
            # Pixels outside the distorted render are 0, so the pass is offset to make 0 mean no shadow.
            shadow = builder.add_vector_math("ADD", distort(builder.add_vector_math("SUBTRACT", shadow, 1)), 1)

        ungraded_object = _combine_rgba(builder, colour, alpha)
        builder.begin_section("Shadow density")
        density = builder.add_math("ADD", 1, 0, name=_DENSITY_NODE)
        shadow = builder.add_vector_math("MULTIPLY_ADD", shadow, density, builder.add_math("SUBTRACT", 1, density))
        shadow = builder.add_vector_math("MAXIMUM", shadow, 0)

        builder.begin_section("Plate")
        background = add_region_crop(builder, add_plate(builder, scene, plate), passes.alpha, "Plate")
        finished_colour, finished_alpha = _add_image_matching(builder, colour, alpha, statistics, is_display_referred)
        use_finish = builder.add_math("ADD", 1, 0, name=_FINISH_NODE)
        colour = builder.add_mix(use_finish, colour, finished_colour)
        alpha = builder.add_mix(use_finish, alpha, finished_alpha)

        builder.begin_section("Foreground matte")
        matte_image = builder.add_node("CompositorNodeImage", name=MATTE_NODE).outputs[0]
        matte = add_region_crop(builder, BACKEND.add_scale_to_render(builder, matte_image), passes.alpha, MATTE_NODE)
        visible_colour = builder.add_mix(matte, colour, (0, 0, 0))
        visible_alpha = builder.add_mix(matte, alpha, (0, 0, 0))
        visible_shadow = builder.add_mix(matte, shadow, (1, 1, 1))

        builder.begin_section("Object over plate")
        shadowed_plate = builder.add_vector_math("MULTIPLY", background, visible_shadow, name="Shadow")
        transparency = builder.add_math("SUBTRACT", 1, visible_alpha)
        composite = builder.add_vector_math("MULTIPLY_ADD", shadowed_plate, transparency, visible_colour, name="Over")
        builder.add_node("NodeGroupOutput", {0: composite})
        layers = {
            "object": _combine_rgba(builder, colour, alpha),
            "shadow": _combine_rgba(builder, shadow, 1),
            "plate": _combine_rgba(builder, background, 1),
            "": _combine_rgba(builder, composite, 1),
            "ungraded": ungraded_object,
            "matte": _combine_rgba(builder, builder.add_mix(matte, (0, 0, 0), (1, 1, 1)), 1),
        }
        BACKEND.add_layers_output(builder, _LAYERS_NODE, layers)
    update_finish(scene)
    update_matte(scene)
    update_layers(scene)


def _find_node(scene: Scene, key: str) -> Node | None:
    BACKEND.claim_tree(scene)
    tree = get_settings(scene).compositor
    return find_owned_node(tree, key) if tree else None


def update_finish(scene: Scene) -> bool:
    """Apply Match Finish and the finish sliders to the existing nodes. Return False if a node is missing."""
    keys = (_FINISH_NODE, _DENSITY_NODE, _GRAIN_NODE, _COLOUR_BLUR_NODE, _ALPHA_BLUR_NODE)
    nodes = [node for key in keys if (node := _find_node(scene, key))]
    if len(nodes) < len(keys):
        return False
    finish, density, grain, *blurs = nodes
    settings = get_settings(scene)
    set_socket_value(finish.inputs[0], float(settings.use_finish))
    set_socket_value(density.inputs[0], settings.shadow_density)
    # Grain is uniform in sRGB, whose decoding slope is about 2√x. Uniform noise has a standard deviation of 1/√12.
    noise_range = 2 * settings.finish_grain / _MAX_8_BIT_LEVEL * np.sqrt(12)
    set_socket_value(grain.inputs[1], noise_range)
    set_socket_value(grain.inputs[2], -noise_range / 2)
    blur_radius = 0.0
    if settings.finish_softness > _MIN_MATCHED_SOFTNESS:
        blur_radius = 3 * np.sqrt(settings.finish_softness**2 - _RENDER_SOFTNESS**2)
    for blur in blurs:
        BACKEND.set_blur_radius(blur, blur_radius)
    return True


def update_matte(scene: Scene) -> bool:
    """Apply the foreground matte to the existing nodes. Return False if its node is missing."""
    node = cast(CompositorNodeImage | None, _find_node(scene, MATTE_NODE))
    if node is None:
        return False
    settings = get_settings(scene)
    if node.image != settings.matte:
        # The node's outputs depend on the image's layers.
        targets = [link.to_socket for socket in require(node.outputs) for link in socket.links or ()]
        node.image = settings.matte
        for target in targets:
            settings.compositor.links.new(next(socket for socket in require(node.outputs) if socket.enabled), target)
        if is_moving(settings.matte):
            node.frame_start = scene.frame_start
            node.frame_duration = scene.frame_end - scene.frame_start + 1
    return True


def update_layers(scene: Scene) -> bool:
    """Apply the layers' path to the existing output node, which is muted without one. Return False if it is missing."""
    node = _find_node(scene, _LAYERS_NODE)
    if node is None or not BACKEND.has_data_layers(node):
        return False
    node.mute = not get_settings(scene).layers_path
    BACKEND.set_layers_path(node, _get_layers_path(scene))
    if not node.mute:
        BACKEND.link_data_passes(scene, node)
    return True


def attach_compositor(scene: Scene) -> None:
    """Make the node group the scene's compositor output again, whatever the user has connected since."""
    with expose_render_passes(scene):
        BACKEND.ensure_tree(scene)
        BACKEND.attach_tree(scene)
    update_layers(scene)


def remove_compositor(scene: Scene) -> None:
    """Detach the node group. It stays in the file if the user has added nodes to it."""
    BACKEND.claim_tree(scene)
    BACKEND.detach_tree(scene)
    settings = get_settings(scene)
    if settings.compositor and has_user_nodes(settings.compositor):
        retain_for_user(settings.compositor)
    retain_if_last_reference(settings.own_compositor)
    settings.compositor = None
    settings.own_compositor = None


@contextmanager
def number_layer_files(scene: Scene, photo_number: int) -> Iterator[None]:
    """Add `photo_number` to the layers' filename in the block, because all photos render at the same frame."""

    def set_suffix(suffix: str) -> None:
        tree = get_settings(scene).compositor
        if tree and _LAYERS_NODE in tree.nodes:
            BACKEND.set_layers_path(tree.nodes[_LAYERS_NODE], _get_layers_path(scene) + suffix)

    set_suffix(f"{photo_number:04}-")
    try:
        yield
    finally:
        with suppress(ReferenceError):  # Another file has been opened.
            set_suffix("")


def _get_layers_path(scene: Scene) -> str:
    return get_settings(scene).layers_path.removesuffix(".exr")


def _is_collection(scene: Scene) -> bool:
    settings = get_settings(scene)
    return bool(settings.photos or settings.source)


def _combine_rgba(builder: NodeTreeBuilder, vector: NodeSocket, alpha: NodeInput) -> NodeSocket:
    """Convert a vector to a colour, which a file output would otherwise write as channels X, Y and Z."""
    red, green, blue = builder.separate_xyz(vector)
    return builder.add_node("CompositorNodeCombineColor", {0: red, 1: green, 2: blue, 3: alpha}).outputs[0]


def _add_shadow_cleanup(builder: NodeTreeBuilder, passes: RenderPasses) -> NodeSocket:
    """Return the shadow pass, set to exactly 1 where the noisy pass has no shadow. The denoiser moves it off 1."""
    builder.begin_section("Shadow region")
    noisy_input = builder.add_node("ShaderNodeVectorMath", {0: passes.noisy_shadow}, operation="ADD")
    set_socket_value(noisy_input.inputs[0], (MISSING_PASS_VALUE,) * 3)
    is_missing = builder.add_math("GREATER_THAN", noisy_input.outputs[0], MISSING_PASS_VALUE / 2)
    noisy_shadow = builder.add_mix(is_missing, noisy_input.outputs[0], passes.shadow)
    blurred = BACKEND.add_blur(builder, noisy_shadow, _SHADOW_BLUR_RADIUS)
    depth = builder.add_vector_math("ABSOLUTE", builder.add_vector_math("SUBTRACT", blurred, 1))
    weight = builder.add_math("MULTIPLY_ADD", depth, 1 / _MIN_SHADOW_DEPTH, -0.35, clamp=True)
    # EEVEE has no shadow catcher pass, and outputs 0.
    has_pass = builder.add_math("GREATER_THAN", blurred, 0)
    has_pass = builder.add_math("MULTIPLY", has_pass, add_region_mask(builder, passes.shadow))
    return builder.add_mix(builder.add_math("MULTIPLY", weight, has_pass), (1, 1, 1), passes.shadow)


def _has_distortion(clip: MovieClip) -> bool:
    tracking_camera = require(require(clip.tracking).camera)
    model = tracking_camera.distortion_model
    prefix = "" if model == "POLYNOMIAL" else f"{model.lower()}_"
    return any(getattr(tracking_camera, prefix + name, 0) for name in ("k1", "k2", "k3", "k4", "p1", "p2"))


def _create_distortion(
    builder: NodeTreeBuilder, scene: Scene, plate: PlateDatablock, viewpoint: Viewpoint, render: NodeSocket
) -> Callable[[NodeSocket], NodeSocket] | None:
    """Return a function that applies the plate's lens distortion to a render pass, or None if there is none."""
    if not get_settings(scene).use_scene_camera:
        return None
    if isinstance(plate, MovieClip) and _has_distortion(plate):
        builder.begin_section("Lens")
        # The distortion node changes the image's size. A math node's output has the size of its first input.
        return lambda image: builder.add_vector_math(
            "MULTIPLY_ADD", image, 0, BACKEND.add_movie_distortion(builder, image, plate)
        )
    distortion = get_lens(get_user_camera(scene))
    if distortion is None and not _is_collection(scene):
        return None
    builder.begin_section("Lens")
    uv = _add_distortion_map(builder, distortion or LensDistortion(), viewpoint, render)
    mix_factor = 1.0 if distortion else 0.0
    return lambda image: builder.add_mix(
        mix_factor, image, builder.add_node("CompositorNodeMapUV", {0: image, 1: uv}).outputs[0]
    )


def _add_distortion_map(
    builder: NodeTreeBuilder, distortion: LensDistortion, viewpoint: Viewpoint, render: NodeSocket
) -> NodeSocket:
    """Return the UV coordinates in the pinhole render of each pixel of the distorted plate."""
    centre_u = viewpoint.camera.principal_point[0]
    centre_v = 1 - viewpoint.camera.principal_point[1]
    coordinates = builder.add_node("CompositorNodeImageCoordinates", {0: render}).outputs["Normalized"]
    offset = builder.add_vector_math("SUBTRACT", coordinates, (centre_u, centre_v, 0))
    isotropic_offset = builder.add_vector_math("MULTIPLY", offset, (1, 1 / viewpoint.aspect, 0))
    squared_radius = builder.add_vector_math("DOT_PRODUCT", isotropic_offset, isotropic_offset)
    radial_scale: NodeInput = distortion.radial[-1]
    for coefficient in reversed(distortion.radial[:-1]):
        radial_scale = builder.add_math("MULTIPLY_ADD", radial_scale, squared_radius, coefficient)
    stretched_offset = builder.add_vector_math("MULTIPLY", offset, (1, distortion.stretch, 0))
    # Blender 4.5 reads the third component as opacity.
    return builder.add_vector_math("MULTIPLY_ADD", stretched_offset, radial_scale, (centre_u, centre_v, 1))


def _add_image_matching(
    builder: NodeTreeBuilder,
    colour: NodeSocket,
    alpha: NodeSocket,
    statistics: ImageStatistics,
    is_display_referred: bool,
) -> tuple[NodeSocket, NodeSocket]:
    """Return colour and alpha with the plate's statistics. Colour is premultiplied, so levels are scaled by alpha."""
    builder.begin_section("Highlight roll-off")
    excess = builder.add_vector_math("MULTIPLY_ADD", alpha, -_HIGHLIGHT_KNEE, colour)
    excess = builder.add_vector_math("MAXIMUM", excess, 0)
    headroom = builder.add_math("MULTIPLY_ADD", alpha, 1 - _HIGHLIGHT_KNEE, 1e-6)
    squared_excess = builder.add_vector_math("MULTIPLY", excess, excess)
    reduction = builder.add_vector_math("DIVIDE", squared_excess, builder.add_vector_math("ADD", excess, headroom))
    colour = builder.add_vector_math("MULTIPLY_ADD", reduction, -1.0 if is_display_referred else 0.0, colour)

    builder.begin_section("Black level and softness")
    colour = builder.add_vector_math("MULTIPLY", colour, 1 - statistics.black_level)
    colour = builder.add_vector_math("MULTIPLY_ADD", alpha, statistics.black_level, colour)
    colour = BACKEND.add_blur(builder, colour, 0, _COLOUR_BLUR_NODE)
    alpha = BACKEND.add_blur(builder, alpha, 0, _ALPHA_BLUR_NODE)

    builder.begin_section("Grain")
    pixel = builder.add_node("CompositorNodeImageCoordinates", {0: colour}).outputs["Pixel"]
    frame = builder.add_node("CompositorNodeSceneTime").outputs["Frame"]
    noise = builder.add_node("ShaderNodeTexWhiteNoise", {"Vector": pixel, "W": frame}, noise_dimensions="4D").outputs[0]
    grain = builder.add_math("MULTIPLY_ADD", noise, 0, 0, name=_GRAIN_NODE)
    slope = builder.add_math("SQRT", builder.add_math("MULTIPLY", colour, alpha))
    colour = builder.add_vector_math("MULTIPLY_ADD", grain, slope, colour)
    return builder.add_vector_math("MAXIMUM", colour, 0), alpha
