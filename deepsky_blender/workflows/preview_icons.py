# mypy: disable-error-code="assignment"
# The type stubs do not allow assigning a sequence to an array property.
"""Rendering of the panels' preview icons. `ui.previews` caches the results."""

import base64
import math
from functools import lru_cache

import numpy as np
from bpy.types import ImagePreview, Scene
from bpy.utils.previews import ImagePreviewCollection

from ...model_runtime.estimation.corrections import other_sun
from ...model_runtime.estimation.lighting_estimate import Estimate
from ...model_runtime.geometry.equirectangular import resize_map
from ...model_runtime.lighting.backdrop import UNIFORM_BACKDROP_ROW_COUNT, Backdrop
from ...model_runtime.lighting.visualization import render_compass_preview, render_sky_preview
from ..data.addon_state import LightingSummary
from ..data.collection_properties import THUMBNAIL_ROWS
from ..data.scene_state import get_edited_lighting, get_estimate

_SKY_ICON_SIZE = 2 * UNIFORM_BACKDROP_ROW_COUNT
_COMPASS_ICON_SIZE = 96


def _add_icon(icons: ImagePreviewCollection, name: str, rgba: np.ndarray) -> int:
    """Add a square, premultiplied image of shape (N, N, 4), top row first. Return its icon identifier."""
    preview = icons.new(name)
    preview.image_size = rgba.shape[:2]
    preview.image_pixels_float.foreach_set(rgba[::-1].ravel())  # type: ignore[arg-type]
    return preview.icon_id


@lru_cache(maxsize=1)
def _summarize_estimate(estimate: Estimate) -> tuple[Backdrop, bool]:
    """Return what no slider changes: the backdrop at the sky icon's size, and whether there is another sun."""
    backdrop = estimate.backdrop
    maps = (resize_map(layer, UNIFORM_BACKDROP_ROW_COUNT) for layer in (backdrop.detail, backdrop.reflectance))
    return Backdrop(*maps), other_sun(estimate) is not None


def create_summary(scene: Scene, icons: ImagePreviewCollection) -> LightingSummary:
    """Summarize the scene's lighting, and add the "sky" and "compass" previews to `icons`."""
    estimate = get_estimate(scene)
    backdrop, has_other_sun = _summarize_estimate(estimate)
    lighting = backdrop.compose_environment(get_edited_lighting(scene))
    # Icons are square, so the 2:1 map has transparent margins above and below.
    margin = _SKY_ICON_SIZE // 4
    sky = np.zeros((_SKY_ICON_SIZE, _SKY_ICON_SIZE, 4), np.float32)
    sky[margin:-margin, :, :3] = render_sky_preview(lighting, _SKY_ICON_SIZE // 2)
    sky[margin:-margin, :, 3] = 1
    sun = lighting.sun
    compass = render_compass_preview(estimate.sun_distribution, sun.azimuth, sun.elevation, _COMPASS_ICON_SIZE)
    return LightingSummary(
        sky_icon=_add_icon(icons, "sky", sky),
        compass_icon=_add_icon(icons, "compass", compass * compass[..., 3:]),
        kind=estimate.kind,
        uncertainty_deg=math.degrees(estimate.uncertainty),
        sun_share=lighting.sun_share(),
        has_other_sun=has_other_sun,
    )


def fill_thumbnail(preview: ImagePreview, encoded_thumbnail: str) -> None:
    """Fill a preview from a photo's `thumbnail` property, stretched from 2:1 to a square."""
    rgb = np.frombuffer(base64.b64decode(encoded_thumbnail), np.uint8).reshape(THUMBNAIL_ROWS, -1, 3).repeat(2, 0) / 255
    pixels = np.dstack([rgb, np.ones(rgb.shape[:2])])[::-1].ravel().tolist()
    preview.icon_size = rgb.shape[:2]
    preview.image_size = rgb.shape[:2]
    preview.icon_pixels_float = pixels
    preview.image_pixels_float = pixels
