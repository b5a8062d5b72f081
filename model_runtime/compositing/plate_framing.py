"""The position of a plate in a camera's frame."""

from dataclasses import dataclass, replace

import numpy as np

from ..estimation.plate import WORKING_SIZE
from ..imaging.image_io import DecodedImage, ImageHeader
from ..imaging.resampling import warp_image
from .plate_readers import PlateReader


@dataclass(frozen=True)
class Framing:
    """The camera's frame, and the plate in it.

    Attributes:
        header: The frame's size and pixel aspect. If the plate fills the frame untransformed, the plate's header.
        plate_from_frame: Shape (3, 3). Maps (u, v, 1), in [0, 1] from the bottom left, from the frame to the plate.
    """

    header: ImageHeader
    plate_from_frame: np.ndarray

    @property
    def is_identity(self) -> bool:
        return bool(np.allclose(self.plate_from_frame, np.eye(3)))

    @property
    def is_resampled(self) -> bool:
        """Whether the transform is more than a flip."""
        flips = np.sign(np.diag(self.plate_from_frame)[:2])
        return not np.allclose(self.plate_from_frame, convert_centred_transform(np.diag([*flips, 1])))

    def apply_to(self, image: DecodedImage) -> DecodedImage:
        """Return the decoded plate as the frame shows it, with black outside the plate."""
        if self.is_identity:
            return image
        shape = image.pixels.shape[:2]
        if self.is_resampled:
            aspect = self.header.aspect
            width = min(self.header.size[1] * aspect, WORKING_SIZE * min(aspect, 1))
            shape = (max(round(width / aspect), 1), max(round(width), 1))
        pixels = warp_image(image.pixels[::-1], self.plate_from_frame, *shape)[::-1]
        return replace(image, pixels=np.ascontiguousarray(pixels), header=self.header)

    def read_plate(self, read_whole_plate: PlateReader) -> DecodedImage:
        return self.apply_to(read_whole_plate())


def convert_centred_transform(matrix: np.ndarray) -> np.ndarray:
    """Convert a (3, 3) transform of points whose origin is the image's centre to one of (u, v, 1)."""
    uv_from_centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    return uv_from_centred @ matrix @ np.linalg.inv(uv_from_centred)
