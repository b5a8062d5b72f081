"""Shader nodes that project the plate from its camera, onto surfaces and into the world's reflections."""

import numpy as np
from bpy.types import Image, NodeSocket

from ...model_runtime.estimation.surroundings import Surroundings
from ...model_runtime.geometry.camera import Viewpoint
from ..bpy_utils.colour_management import create_data_image
from ..bpy_utils.node_builder import NodeTreeBuilder
from .world import ROTATION_NODE, WorldSockets

_FEATHER_WIDTH = 0.04
"""The width of the fade outside the frame, as a fraction of the frame."""
_MIN_DEPTH = 1e-5


def add_projection(
    builder: NodeTreeBuilder,
    viewpoint: Viewpoint,
    direction: NodeSocket,
    image: Image,
    feather_width: float = _FEATHER_WIDTH,
    name: str = "Projected",
) -> tuple[NodeSocket, NodeSocket]:
    """Return the image's colour along a world-space direction from the camera, and a weight that is 0 off frame."""
    x, y, depth = builder.separate_xyz(builder.transform_vector(viewpoint.get_projection_matrix(), direction))
    uv = builder.add_vector_math("DIVIDE", builder.combine_xyz(x, y, 0), builder.add_math("MAXIMUM", depth, _MIN_DEPTH))
    centre_offset = builder.add_vector_math("ABSOLUTE", builder.add_vector_math("SUBTRACT", uv, 0.5))
    offset_u, offset_v, _ = builder.separate_xyz(centre_offset)
    max_offset = builder.add_math("MAXIMUM", offset_u, offset_v)
    weight = builder.add_math("MULTIPLY_ADD", max_offset, -1 / feather_width, 0.5 / feather_width + 1, clamp=True)
    colour = builder.add_node("ShaderNodeTexImage", {0: uv}, name, image=image, extension="EXTEND").outputs[0]
    return colour, builder.add_math("MULTIPLY", weight, builder.add_math("GREATER_THAN", depth, 0))


def add_reflections(
    builder: NodeTreeBuilder,
    sockets: WorldSockets,
    viewpoint: Viewpoint,
    reflectances: np.ndarray,
    surroundings: Surroundings,
) -> NodeSocket:
    """Return the world's radiance with detail that only glossy rays see, so that diffuse lighting is unchanged.

    Args:
        builder: The world's builder.
        sockets: The world's intermediate outputs.
        viewpoint: The plate's viewpoint.
        reflectances: Shape (H, W, 3). The plate divided by the radiance of white ground, so that it follows the edits.
        surroundings: The procedural clouds and skyline outside the frame.
    """
    builder.begin_section("Reflections: clouds")
    x, y, z = builder.separate_xyz(sockets.direction)
    horizontal = builder.combine_xyz(x, y, 0)
    cloud_uv = builder.add_vector_math(
        "DIVIDE", horizontal, builder.add_math("ADD", builder.add_math("ABSOLUTE", z), 0.15)
    )
    cloud_noise = builder.add_math("MULTIPLY_ADD", builder.add_noise(cloud_uv, 1.3, 6), 5, -2.5)
    cover = surroundings.cloud_cover
    contrast = 0.25 + 2 * cover * (1 - cover)
    # Clouds are whiter than clear sky, so the red channel varies the most.
    amplitude = tuple(contrast * cover**0.3 * (1 - (1 - cover) * np.array([0, 0.3, 0.65])))
    cloud_gain = builder.add_vector_math("MULTIPLY_ADD", builder.add_math("TANH", cloud_noise), amplitude, 1)
    cloudy_sky = builder.add_vector_math("MULTIPLY", sockets.open_sky, cloud_gain)

    builder.begin_section("Reflections: skyline")
    skyline_noise = builder.add_noise(sockets.direction, 7, 5)
    height = surroundings.skyline_height
    skyline_top = builder.add_math("MULTIPLY_ADD", skyline_noise, 3 * height, -0.5 * height)
    skyline = builder.add_vector_math("MULTIPLY", sockets.white_ground, tuple(2 * surroundings.skyline_reflectance))
    skyline = builder.add_vector_math("MULTIPLY", skyline, skyline_noise)
    above_horizon = builder.add_mix(builder.add_math("LESS_THAN", z, skyline_top), cloudy_sky, skyline)
    detailed = builder.add_mix(builder.add_math("GREATER_THAN", z, 0), sockets.radiance, above_horizon)

    builder.begin_section("Reflections: plate")
    plate_image = create_data_image("Deep Sky Plate", reflectances)
    reflectance, weight = add_projection(builder, viewpoint, sockets.direction, plate_image)
    detailed = builder.add_mix(weight, detailed, builder.add_vector_math("MULTIPLY", reflectance, sockets.white_ground))
    return _select_for_glossy_rays(builder, sockets, detailed)


def add_map_reflections(builder: NodeTreeBuilder, sockets: WorldSockets, reflectances: np.ndarray) -> NodeSocket:
    """Like `add_reflections`, for an equirectangular map that is centred on the sun and relative to white ground."""
    builder.begin_section("Reflections: HDRI")
    sky_direction = builder.tree.nodes[ROTATION_NODE].outputs[0]
    image = create_data_image("Deep Sky Reflections", reflectances)
    reflectance = builder.add_node("ShaderNodeTexEnvironment", {0: sky_direction}, "Reflections", image=image).outputs[
        0
    ]
    radiance = builder.add_vector_math("MULTIPLY", reflectance, sockets.white_ground)
    return _select_for_glossy_rays(builder, sockets, radiance)


def _select_for_glossy_rays(builder: NodeTreeBuilder, sockets: WorldSockets, detailed: NodeSocket) -> NodeSocket:
    light_path = builder.add_node("ShaderNodeLightPath").outputs
    has_no_diffuse_bounce = builder.add_math("LESS_THAN", light_path["Diffuse Depth"], 0.5)
    is_reflection = builder.add_math("MULTIPLY", light_path["Is Glossy Ray"], has_no_diffuse_bounce)
    return builder.add_mix(is_reflection, sockets.radiance, detailed)
