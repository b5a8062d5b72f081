"""Export of a plate's geometry as a multichannel EXR."""

from pathlib import Path

import numpy as np

from ..errors import ValidationError
from ..imaging.image_io import write_image
from ..reconstruction.scene_geometry import Geometry

GEOMETRY_SUFFIX = ".geometry.exr"
_CHANNEL_NAMES = ("Z", "N.X", "N.Y", "N.Z", "sky", "ground", "sunlit", "confidence")


def write_geometry(path: str | Path, geometry: Geometry) -> None:
    """Write the maps as the float channels that docs/geometry.md specifies. `path` ends in .exr."""
    path = Path(path)
    if path.suffix.lower() != ".exr":
        raise ValidationError("geometry is written as .exr.", path)
    maps = [geometry.depth, geometry.normal, geometry.sky, geometry.ground, geometry.sunlit, geometry.confidence]
    write_image(path, np.dstack(maps).astype(np.float32, copy=False), channel_names=_CHANNEL_NAMES)
