"""The proxy of a scene: from one plate, aligned to a point cloud, or fused from the frames of a clip."""

from contextlib import suppress
from functools import partial
from typing import cast

import numpy as np
from bpy.types import Mesh, Scene

from ...model_runtime.compositing.plate_analysis import compute_proxy
from ...model_runtime.compositing.plate_readers import ConstantReader, PlateReader
from ...model_runtime.errors import DeepSkyError
from ...model_runtime.reconstruction.multiple_views import PosedReconstruction, remove_transients
from ...model_runtime.reconstruction.proxy_mesh import Proxy
from ...model_runtime.worker.dispatch import PendingCall, submit_call
from ..bpy_utils.camera_backgrounds import is_moving
from ..data.properties import get_settings
from ..plate import camera_conversion, footage
from .composite_inputs import CompositeInputs, read_composite_inputs

_MAX_CLOUD_POINT_COUNT = 100_000
_MEDIAN_FRAME_COUNT = 5


def _read_point_cloud(scene: Scene) -> np.ndarray:
    """Return the (N, 3) world positions of the vertices of the scene's largest mesh without edges."""
    clouds = [member for member in scene.objects if isinstance(member.data, Mesh) and not member.data.edges]
    if not clouds:
        return np.zeros((0, 3))
    cloud = max(clouds, key=lambda member: len(cast(Mesh, member.data).vertices))
    return camera_conversion.read_world_vertices(cloud, _MAX_CLOUD_POINT_COUNT)


def _read_static_pixels(scene: Scene, inputs: CompositeInputs) -> np.ndarray:
    """Return the key frame of a clip whose camera holds still, without the things that pass through it."""
    frames = footage.get_sampled_frames(scene)
    images = []
    for frame in frames[:: len(frames) // (_MEDIAN_FRAME_COUNT + 1) + 1]:
        with suppress(DeepSkyError):  # The estimate has already reported an unreadable frame.
            images.append(read_composite_inputs(scene, frame).pixels)
    return remove_transients(inputs.pixels, [image for image in images if image.shape == inputs.pixels.shape])


def start_proxy(scene: Scene, inputs: CompositeInputs) -> PendingCall[Proxy]:
    """Wait for the reconstructions, and have the worker mesh them in the frame of `inputs.viewpoint`."""
    frames = [inputs, *inputs.other_views]
    if len(frames) == 1 and is_moving(inputs.plate):
        calls = [inputs.start_reconstruction(_read_static_pixels(scene, inputs))]
    else:
        calls = [frame.reconstruction_call for frame in frames]
    # From a moving camera, parallax displaces the outlines by more than a pixel of the working size.
    readers: list[PlateReader] = [ConstantReader(frame.decoded_image) for frame in frames]
    if not inputs.other_views:
        readers = [inputs.create_detail_reader()]
    guide_readers = [(reader, frame.normalization) for reader, frame in zip(readers, frames)]
    points = _read_point_cloud(scene) if get_settings(scene).use_scene_camera else None
    views = [PosedReconstruction(call.get_result(), frame.viewpoint) for call, frame in zip(calls, frames)]
    return submit_call(partial(compute_proxy, views, guide_readers, points))


def stack_radiance(inputs: CompositeInputs) -> np.ndarray:
    """Return the proxy's (H, W, 3) radiance, in the layout of its matte."""
    return np.concatenate([frame.pixels for frame in (inputs, *inputs.other_views)])
