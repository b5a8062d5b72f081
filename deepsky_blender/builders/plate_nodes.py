"""The compositor nodes that supply the plate: scene-linear, upright, and placed as the camera's background is."""

import numpy as np
from bpy.types import MovieClip, NodeSocket, Scene

from ...model_runtime.imaging import transfer_functions as curves
from ...model_runtime.imaging.colour_encoding import ColourEncoding, Transfer
from ...model_runtime.imaging.primaries import compute_rec709_matrix
from ..bpy_utils.camera_backgrounds import PlateDatablock, is_moving
from ..bpy_utils.colour_management import get_scene_from_rec709
from ..bpy_utils.node_builder import NodeTreeBuilder
from ..plate import footage, framing, proxies
from .compositor_backends import BACKEND

PLATE_NODE = "Plate"


def add_plate(builder: NodeTreeBuilder, scene: Scene, plate: PlateDatablock) -> NodeSocket:
    """Return the scene camera's plate, at the render's size."""
    plate_image = proxies.get_plate_image(plate)
    if isinstance(plate_image.datablock, MovieClip):
        node = builder.add_node("CompositorNodeMovieClip", name=PLATE_NODE, clip=plate_image.datablock)
    else:
        node = builder.add_node("CompositorNodeImage", name=PLATE_NODE, image=plate_image.datablock)
        if is_moving(plate):
            footage.get_timing(scene).apply_to(node)
    colour = node.outputs[0]
    if plate_image.signal_encoding:
        colour = _add_decoding(builder, colour, plate_image.signal_encoding)
    return _add_framing(builder, colour, framing.get_framing(scene))


def _add_framing(builder: NodeTreeBuilder, colour: NodeSocket, plate_framing: framing.Framing) -> NodeSocket:
    if not plate_framing.is_identity and not plate_framing.is_resampled:
        flip_x, flip_y, _ = (np.diag(plate_framing.plate_from_frame) < 0).tolist()
        colour = builder.add_node("CompositorNodeFlip", {0: colour, "Flip X": flip_x, "Flip Y": flip_y}).outputs[0]
    stretched = BACKEND.add_scale_to_render(builder, colour)
    if not plate_framing.is_resampled:
        return stretched
    # The math node turns the scale node's transform into pixels, whose coordinates are then the render's.
    canvas = builder.add_vector_math("MULTIPLY", stretched, 0)
    coordinates = builder.add_node("CompositorNodeImageCoordinates", {0: canvas}).outputs["Normalized"]
    uv = builder.transform_vector(
        plate_framing.plate_from_frame, builder.add_vector_math("ADD", coordinates, (0, 0, 1))
    )
    return builder.add_node("CompositorNodeMapUV", {0: colour, 1: uv}).outputs[0]


def _add_decoding(builder: NodeTreeBuilder, signal: NodeSocket, encoding: ColourEncoding) -> NodeSocket:
    """Apply `ColourEncoding.decode` to a full-range signal, and convert the result to the working space."""
    channels = [_add_decoding_curve(builder, channel, encoding) for channel in builder.separate_xyz(signal)]
    scene_from_plate = get_scene_from_rec709() @ compute_rec709_matrix(encoding.primaries)
    return builder.transform_vector(scene_from_plate, builder.combine_xyz(*channels))


def _add_decoding_curve(builder: NodeTreeBuilder, signal: NodeSocket, encoding: ColourEncoding) -> NodeSocket:
    add_math = builder.add_math
    signal = add_math("ADD", signal, 0, clamp=True)
    match encoding.transfer:
        case Transfer.PQ:
            root = add_math("POWER", signal, 1 / curves.PQ_M2)
            numerator = add_math("MAXIMUM", add_math("SUBTRACT", root, curves.PQ_C1), 0)
            ratio = add_math("DIVIDE", numerator, add_math("MULTIPLY_ADD", root, -curves.PQ_C3, curves.PQ_C2))
            return add_math("MULTIPLY", add_math("POWER", ratio, 1 / curves.PQ_M1), curves.PQ_PEAK)
        case Transfer.HLG:
            exponent = add_math("DIVIDE", add_math("SUBTRACT", signal, curves.HLG_C), curves.HLG_A)
            upper_segment = add_math("DIVIDE", add_math("ADD", add_math("EXPONENT", exponent), curves.HLG_B), 12)
            lower_segment = add_math("DIVIDE", add_math("POWER", signal, 2), 3)
            scene_light = _add_piecewise(builder, signal, 0.5, lower_segment, upper_segment)
            return add_math("DIVIDE", scene_light, curves.HLG_WHITE)
        case Transfer.SRGB:
            upper_segment = add_math("POWER", add_math("MULTIPLY_ADD", signal, 1 / 1.055, 0.055 / 1.055), 2.4)
            return _add_piecewise(builder, signal, 0.04045, add_math("DIVIDE", signal, 12.92), upper_segment)
    return add_math("POWER", signal, encoding.gamma)


def _add_piecewise(
    builder: NodeTreeBuilder, signal: NodeSocket, threshold: float, lower: NodeSocket, upper: NodeSocket
) -> NodeSocket:
    """Return `upper` where `signal` exceeds `threshold`, and `lower` elsewhere."""
    is_upper = builder.add_math("GREATER_THAN", signal, threshold)
    return builder.add_math("MULTIPLY_ADD", is_upper, builder.add_math("SUBTRACT", upper, lower), lower)
