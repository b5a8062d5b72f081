"""The data that the composite's stages share."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from bpy.types import Scene

from ...model_runtime.compositing.plate_analysis import PlateNormalization, analyze_layers
from ...model_runtime.compositing.plate_readers import ConstantReader, PlateReader
from ...model_runtime.errors import DeepSkyError
from ...model_runtime.estimation.intrinsic_decomposition import IntrinsicLayers
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.imaging.image_io import DETAIL_SIZE, DecodedImage
from ...model_runtime.imaging.image_statistics import ImageStatistics, measure_image_statistics
from ...model_runtime.reconstruction.multiple_views import select_distinct_views
from ...model_runtime.reconstruction.scene_geometry import Reconstruction, reconstruct_plate
from ...model_runtime.worker.dispatch import PendingCall, submit_call
from ..bpy_utils.camera_backgrounds import PlateDatablock, is_moving
from ..data.properties import get_settings
from ..data.scene_state import get_drift, get_estimate
from ..plate import camera_conversion, footage, plate_reader

_MAX_VIEW_COUNT = 5


@dataclass
class CompositeInputs:
    """The plate at one frame. Derived arrays are computed on first use, so a stage pays only for its own.

    The first access to a `*_call` property starts that work in the worker, and does not wait for it.

    Attributes:
        frame: The scene frame that was read.
        estimate: The scene's estimate, without edits.
        plate: The image or clip that the user chose.
        decoded_image: The plate at the working size.
        viewpoint: The plate's viewpoint in world space.
        normalization: Converts the pixels of `decoded_image` to `pixels`.
        is_detailed: Whether the reconstruction has a backbone pass of its own, at a higher resolution.
    """

    scene: Scene
    frame: int
    estimate: Estimate
    plate: PlateDatablock
    decoded_image: DecodedImage
    viewpoint: Viewpoint
    normalization: PlateNormalization
    is_detailed: bool

    @property
    def is_display_referred(self) -> bool:
        """Whether the plate's highlights are compressed or clipped at white."""
        return not (self.decoded_image.is_float or self.decoded_image.header.encoding.is_high_dynamic_range)

    @cached_property
    def pixels(self) -> np.ndarray:
        """The undistorted plate in the estimate's exposure: shape (H, W, 3), linear Rec.709."""
        return self.normalization.apply_to(self.decoded_image.pixels)

    def create_detail_reader(self) -> PlateReader:
        """Return a reader of the plate at its own size, up to `DETAIL_SIZE`."""
        if max(self.decoded_image.header.size) <= max(self.pixels.shape):
            return ConstantReader(self.decoded_image)
        return plate_reader.create_reader(self.scene, self.plate, self.frame, DETAIL_SIZE)

    @cached_property
    def detailed_pixels(self) -> np.ndarray:
        """Like `pixels`, at the plate's own size up to `DETAIL_SIZE`."""
        return self.normalization.apply_to(self.create_detail_reader()().pixels)

    @cached_property
    def finish_call(self) -> PendingCall[ImageStatistics]:
        return submit_call(partial(measure_image_statistics, self.decoded_image), is_foreground=True)

    @cached_property
    def layers_call(self) -> PendingCall[tuple[IntrinsicLayers, np.ndarray]]:
        return submit_call(partial(analyze_layers, self.pixels, self.estimate, self.viewpoint.camera))

    @cached_property
    def reconstruction_call(self) -> PendingCall[Reconstruction]:
        return self.start_reconstruction(self.pixels)

    def start_reconstruction(self, pixels: np.ndarray) -> PendingCall[Reconstruction]:
        return submit_call(partial(reconstruct_plate, pixels, self.estimate, self.viewpoint.camera, self.is_detailed))

    def adopt_calls(self, earlier: "CompositeInputs") -> None:
        """Reuse the worker's results for `earlier`, if the plate, the estimate and the camera are still the same."""
        if (
            self.estimate is earlier.estimate
            and (self.viewpoint.camera, self.is_detailed) == (earlier.viewpoint.camera, earlier.is_detailed)
            and np.array_equal(self.pixels, earlier.pixels)
        ):
            vars(self).update({name: call for name, call in vars(earlier).items() if name.endswith("_call")})

    @property
    def layers(self) -> IntrinsicLayers:
        """The sky mask, shade mask and albedo of `pixels`."""
        return self.layers_call.get_result()[0]

    @property
    def shade(self) -> np.ndarray:
        """The (H, W) shade of the ground, including the ground behind things."""
        return self.layers_call.get_result()[1]

    @property
    def reconstruction(self) -> Reconstruction:
        return self.reconstruction_call.get_result()

    @cached_property
    def other_views(self) -> list["CompositeInputs"]:
        """The sampled frames with other viewpoints of a tracked clip, if Scene Geometry is on."""
        settings = get_settings(self.scene)
        if not (settings.use_geometry and settings.use_scene_camera and is_moving(self.plate)):
            return []
        frames = [self.frame, *footage.get_sampled_frames(self.scene)]
        viewpoints = []
        for frame in frames:
            with footage.evaluate_at_frame(self.scene, frame):
                viewpoints.append(camera_conversion.get_plate_viewpoint(self.scene))
        views = []
        for index in select_distinct_views(viewpoints, _MAX_VIEW_COUNT)[1:]:
            with suppress(DeepSkyError):  # The estimate has already reported an unreadable frame.
                views.append(read_composite_inputs(self.scene, frames[index]))
        return [view for view in views if view.pixels.shape == self.pixels.shape]


def read_composite_inputs(scene: Scene, frame: int | None = None) -> CompositeInputs:
    """Read the plate and its viewpoint. A clip defaults to its key frame, so that what is built from it is static."""
    settings = get_settings(scene)
    estimate = get_estimate(scene)
    plate = plate_reader.get_plate(scene)
    plate_reader.check_size(plate_reader.get_header(plate), plate.name)
    if frame is None:
        frame = settings.key_frame if is_moving(plate) else scene.frame_current
    with footage.evaluate_at_frame(scene, frame):
        decoded_image = plate_reader.create_reader(scene, plate)()
        viewpoint = camera_conversion.get_plate_viewpoint(scene)
    user_camera = camera_conversion.get_user_camera(scene)
    distortion = camera_conversion.get_lens(user_camera) if settings.use_scene_camera else None
    normalization = PlateNormalization(distortion, viewpoint.camera, get_drift(scene).get_gain(frame))
    has_many_views = settings.photos or settings.source or (settings.use_scene_camera and is_moving(plate))
    is_detailed = settings.use_geometry and settings.use_fine_geometry and not has_many_views
    return CompositeInputs(scene, frame, estimate, plate, decoded_image, viewpoint, normalization, is_detailed)
