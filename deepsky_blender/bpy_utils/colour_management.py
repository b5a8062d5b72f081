"""Image and colour conversions that work under any OpenColorIO config, whatever its colour spaces are named."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import cast

import bpy
import numpy as np
from bpy.types import Image, MovieClip
from mathutils import Color

from ...model_runtime.errors import ImageReadError
from ...model_runtime.imaging.colour_encoding import ColourEncoding
from .compat import get_working_space
from .narrowing import require
from .ownership import mark_owned

_PROBE_SIGNALS = np.array(
    [[(0, 0, 0), (1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1), (0.02, 0.1, 0.3), (0.5, 0.7, 0.9)]], np.float32
)
_PROBE_TOLERANCE = 5e-4
"""In linear values. It covers the rounding of published matrices, and is a tenth of sRGB's distance to gamma 2.2."""
_CANDIDATE_NAME_PATTERN = re.compile(
    r"(?!.*(agx|filmic|neutral|log|aces \d))(?=.*(srgb|709|1886|p3|adobe|2020|aces|xyz))"
)
"""Lower-case names of colour spaces that may be a matrix and a simple curve. The others can load large tables."""


def get_scene_from_rec709() -> np.ndarray:
    """Return the (3, 3) matrix from linear Rec.709 to the scene's working space."""
    return np.array([Color(axis).from_rec709_linear_to_scene_linear() for axis in np.eye(3).tolist()], np.float32).T


def get_colour_space(image: Image | MovieClip) -> str:
    """Return the name of the input colour space, which is empty until Blender has loaded the file."""
    return require(image.colorspace_settings).name


def set_colour_space(image: Image, name: str) -> None:
    """Set the input colour space. An empty `name` keeps the current one."""
    if name:
        require(image.colorspace_settings).name = name  # type: ignore[assignment]


def load_image(path: Path, colour_space: str | None = None) -> Image:
    """Load a file as a new image. `colour_space` is a name, empty for unconverted values, or None for the default."""
    image = bpy.data.images.load(str(path))
    if colour_space == "":
        require(image.colorspace_settings).is_data = True
    elif colour_space:
        set_colour_space(image, colour_space)
    return image


@contextmanager
def load_temporary_image(path: Path, colour_space: str | None = None) -> Iterator[Image]:
    """Like `load_image`, for an image that exists in the block only."""
    image = load_image(path, colour_space)
    try:
        yield image
    finally:
        bpy.data.images.remove(image)


@cache
def _decode_probe(colour_space: str) -> np.ndarray:
    """Return `_PROBE_SIGNALS` as linear Rec.709, as Blender decodes them. A process has one OpenColorIO config."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory) / "probe.exr"
        probe = create_data_image("Probe", _PROBE_SIGNALS)
        path.write_bytes(require(probe.packed_file).data)
        bpy.data.images.remove(probe)
        with load_temporary_image(path, colour_space) as image:
            if require(image.colorspace_settings).is_data:
                return np.full_like(_PROBE_SIGNALS, np.nan)
            return convert_scene_to_rec709(read_pixels(image))


def matches_encoding(colour_space: str, encoding: ColourEncoding) -> bool:
    """Return whether Blender's `colour_space` decodes signals as `encoding` does. It is measured, since names vary."""
    # Blender 5 gives PQ a different white level in movies and 8-bit images than in the probe.
    if encoding.is_high_dynamic_range:
        return False
    return bool(np.abs(_decode_probe(colour_space) - encoding.decode(_PROBE_SIGNALS)).max() < _PROBE_TOLERANCE)


def find_colour_space(encoding: ColourEncoding, preferred_name: str = "") -> str:
    """Return a colour space that matches `encoding`, or an empty string if the OpenColorIO config has none."""
    name_property = bpy.types.ColorManagedInputColorspaceSettings.bl_rna.properties["name"]
    names = [item.identifier for item in cast(bpy.types.EnumProperty, name_property).enum_items]
    # The shortest name is the plainest of several equivalent ones.
    candidates = sorted((name for name in names if _CANDIDATE_NAME_PATTERN.match(name.lower())), key=len)
    return next((name for name in (preferred_name, *candidates) if name and matches_encoding(name, encoding)), "")


def convert_scene_to_rec709(pixels: np.ndarray) -> np.ndarray:
    """Convert scene-linear pixels, shape (..., 3), to linear Rec.709. Nothing is clipped."""
    return pixels @ np.linalg.inv(get_scene_from_rec709()).T


def convert_to_rec709(image: Image, pixels: np.ndarray) -> np.ndarray:
    """Convert pixels read from `image` to non-negative linear Rec.709.

    Args:
        image: Supplies the colour space.
        pixels: Shape (H, W, 3). Scene-linear if `image` has a float buffer, and still encoded otherwise.
    """
    if not image.is_float:
        # Beside the `bpy` module it is a second copy of the library, which few plates need.
        import OpenImageIO as oiio

        bundled_config = Path(bpy.utils.system_resource("DATAFILES"), "colormanagement", "config.ocio")  # type: ignore[attr-defined]
        linear = oiio.ImageBufAlgo.colorconvert(
            oiio.ImageBuf(np.ascontiguousarray(pixels)),
            get_colour_space(image),
            get_working_space(),
            colorconfig=os.environ.get("OCIO", str(bundled_config)),
        )
        if linear.has_error:
            cause = linear.geterror().splitlines()[0]
            raise ImageReadError(f"Cannot convert from colour space {get_colour_space(image)!r}: {cause}")
        pixels = np.asarray(linear.get_pixels(oiio.FLOAT))
    return np.maximum(convert_scene_to_rec709(pixels), 0)


def create_data_image(name: str, pixels: np.ndarray, is_float: bool = True) -> Image:
    """Return a packed, owned, non-colour image of `pixels`: shape (H, W, 3) or (H, W, 1), top row first."""
    row_count, column_count = pixels.shape[:2]
    image = bpy.data.images.new(name, column_count, row_count, float_buffer=is_float, is_data=True)
    write_pixels(image, pixels)
    return mark_owned(image)


def write_pixels(image: Image, pixels: np.ndarray) -> None:
    """Replace the image's buffer by `pixels` of its size, top row first, and pack it."""
    rgba = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., :3] = pixels[::-1]
    image.pixels.foreach_set(rgba.ravel())  # type: ignore[arg-type]
    image.pack()


def get_image_size(image: Image | MovieClip) -> tuple[int, int]:
    """Return (width, height), loading the file if necessary. Both are 0 if Blender cannot read it."""
    width, height = cast(Sequence[int], image.size)
    return width, height


def read_pixels(image: Image) -> np.ndarray:
    """Return the image's buffer without conversion: float32, shape (H, W, 3), top row first."""
    width, height = get_image_size(image)
    rgba = np.empty((height, width, 4), np.float32)
    image.pixels.foreach_get(rgba.ravel())  # type: ignore[arg-type]
    return rgba[::-1, :, :3]
