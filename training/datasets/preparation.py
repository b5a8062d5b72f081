"""Conversion of panoramas, photos and textures into the entries of a dataset archive."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from ...model_runtime.estimation.lighting_estimate import SceneKind
from ...model_runtime.estimation.panorama import DecomposedPanorama, decompose_panorama
from ...model_runtime.geometry import equirectangular
from ...model_runtime.geometry.camera import Camera
from ...model_runtime.imaging.colour import LUMA, linear_to_srgb
from ...model_runtime.inference.model_registry import get_default_registry
from ...model_runtime.inference.skynet import encode_sky
from ...model_runtime.lighting.environment import Lighting
from ..core.cache import compute_cache_key, load_or_compute
from ..data.panoramas import Panorama, SunVisibility, find_panoramas, is_held_out
from ..data.photos import Photo, find_photos
from .archive import SourceKind, SourceLabels, encode_hdr_webp, encode_webp, write_archive
from .frames import EXACT_SUN_WIDTH, LIGHT_PROBE_SIZE

type Entry = tuple[SourceLabels, bytes]

_TEXTURE_SIZE = 256
_PRINT_INTERVAL = 8
_MAX_PHOTO_SIZE = 400
_HALF_DIAGONAL_35MM = 21.63
_MAX_SKYLINE = 0.3
"""Radians. A panorama with a lower skyline also gives a sky for the renders."""
_MIN_SKY_FRACTION = 0.15
_LDR_SUNS = {SunVisibility.VISIBLE: (0.07, 1.0), SunVisibility.HIDDEN: (0.2, 0.5)}
"""The width, in radians, and the weight of an LDR panorama's sun label."""
_LDR_SHARES = {SunVisibility.VISIBLE: (0.65, 0.2, 0.3), SunVisibility.OVERCAST: (0.0, 0.07, 0.6)}
"""The mean, width and weight of its share label."""
_COMPASS_WEIGHT = 0.3
_MEDIAN_LUMINANCES = {SceneKind.INDOOR: 0.18, SceneKind.NIGHT: 0.02}


def _label_hdr_panorama(labels: SourceLabels, parts: DecomposedPanorama) -> SourceLabels:
    lighting = Lighting(equirectangular.rotate_map(parts.image, -parts.sun.azimuth), parts.sun)
    upper = equirectangular.get_upper_hemisphere(lighting.sky)
    sun_flux = float(parts.sun.energy @ LUMA)
    share = sun_flux / (sun_flux + float(equirectangular.integrate_radiance(upper) @ LUMA))
    sky, sky_fraction = parts.get_fitting_target()
    mask = sky_fraction > 0.97
    latents = None
    if mask.mean() > _MIN_SKY_FRACTION:
        targets = ((Lighting(sky.sky[:, ::step], sky.sun), mask[:, ::step]) for step in (1, -1))
        latents = [encode_sky(*target, get_default_registry()).tolist() for target in targets]
    # A camera in shade can see sunlit ground, whose light its own measurement lacks.
    may_be_shaded = share < 0.2 and parts.sky_mask.mean() < 0.6
    return replace(
        labels,
        sun_azimuth=parts.sun.azimuth,
        sun_elevation=parts.sun.elevation,
        sun_width=EXACT_SUN_WIDTH,
        sun_weight=0.2 + min(3.2 * share, 0.8),
        share=share,
        share_width=0.04,
        share_weight=0.3 if may_be_shaded else 1.0,
        light=lighting.irradiance().tolist(),
        latents=latents,
        light_probe=np.moveaxis(equirectangular.resize_map(upper, LIGHT_PROBE_SIZE[0]), -1, 0).ravel().tolist(),
    )


def _convert_hdr_panorama(panorama: Panorama) -> list[Entry]:
    pixels = panorama.read_pixels().clip(0)
    middle = pixels[len(pixels) // 4 : 3 * len(pixels) // 4] @ LUMA
    pixels = pixels * np.float32(0.2 / np.exp(np.log(middle + 1e-9).mean()))
    parts = decompose_panorama(pixels)
    labels = _label_hdr_panorama(SourceLabels(panorama.name, SourceKind.PANORAMA, is_held_out(panorama), True), parts)
    # A crop enlarges the panorama, so the network would read the field of view from a lossy format's blurred chroma.
    entries = [(labels, encode_hdr_webp(pixels, 50, is_lossless=True))] if panorama.has_ground else []
    open_row_count = int(np.argmax(np.append(parts.sky_mask.mean(1) < 0.93, True)))
    skyline = (1 - open_row_count / len(parts.sky_mask)) * math.pi / 2
    if skyline < _MAX_SKYLINE and parts.sun.elevation > skyline - 0.02 and not labels.is_validation:
        sky = equirectangular.get_upper_hemisphere(parts.image)
        gain = 0.7 / float(np.median(sky @ LUMA))
        energy = (parts.sun.energy * gain).tolist()
        sky_labels = replace(labels, kind=SourceKind.SKY, min_elevation=skyline, sun_energy=energy)
        entries.append((sky_labels, encode_hdr_webp(sky * gain, 95)))
    return entries


def _encode_srgb_webp(pixels: np.ndarray, quality: int) -> bytes:
    return encode_webp((linear_to_srgb(pixels) * 255).round().astype(np.uint8), quality)


def _convert_ldr_panorama(panorama: Panorama) -> list[Entry]:
    pixels = panorama.read_pixels()
    labels = SourceLabels(panorama.name, SourceKind.PANORAMA, is_held_out(panorama))
    if panorama.sun_azimuth is not None and panorama.sun_visibility in _LDR_SUNS:
        width, weight = _LDR_SUNS[panorama.sun_visibility]
        direction = replace(labels, sun_azimuth=panorama.sun_azimuth, sun_elevation=panorama.sun_elevation)
        labels = replace(direction, sun_width=width, sun_weight=weight)
    if panorama.sun_visibility in _LDR_SHARES:
        share, width, weight = _LDR_SHARES[panorama.sun_visibility]
        labels = replace(labels, share=share, share_width=width, share_weight=weight)
    if panorama.min_elevation is not None:
        return [(replace(labels, min_elevation=panorama.min_elevation), _encode_srgb_webp(pixels, 78))]
    entries = [(labels, _encode_srgb_webp(pixels, 78))]
    if panorama.sun_visibility == SunVisibility.OVERCAST:
        # Overcast ground has no cast shadow that would contradict a render's sun.
        ground = Camera(0.7, -0.6).render_view(pixels, _TEXTURE_SIZE, _TEXTURE_SIZE)
        texture_labels = SourceLabels(panorama.name, SourceKind.SURFACE_TEXTURE, labels.is_validation)
        entries.append((texture_labels, _encode_srgb_webp(ground, 80)))
    return entries


def _convert_indoor_or_night_panorama(panorama: Panorama) -> list[Entry]:
    """Return it at the exposure that a camera would give it, labelled only with its kind."""
    kind = SceneKind(panorama.scene)
    pixels = panorama.read_pixels()
    gain = _MEDIAN_LUMINANCES[kind] / np.median(pixels @ LUMA)
    labels = SourceLabels(
        panorama.name, SourceKind.PANORAMA, is_held_out(panorama), scene_kind=list(SceneKind).index(kind)
    )
    return [(labels, _encode_srgb_webp(pixels * gain, 90))]


def _convert_panorama(panorama: Panorama) -> list[Entry]:
    if panorama.scene in _MEDIAN_LUMINANCES:
        return _convert_indoor_or_night_panorama(panorama)
    return _convert_hdr_panorama(panorama) if panorama.is_hdr else _convert_ldr_panorama(panorama)


def _convert_texture(path: Path, kind: SourceKind) -> Entry:
    image = ImageOps.fit(Image.open(path).convert("RGB"), (_TEXTURE_SIZE, _TEXTURE_SIZE), Image.Resampling.LANCZOS)
    return SourceLabels(path.stem, kind), encode_webp(np.array(image), 80)


def _convert_photo(photo: Photo) -> Entry:
    image = ImageOps.exif_transpose(Image.open(photo.path)).convert("RGB")
    image.thumbnail((_MAX_PHOTO_SIZE, _MAX_PHOTO_SIZE), Image.Resampling.LANCZOS)
    labels = SourceLabels(
        photo.path.stem,
        SourceKind.PHOTO,
        photo.is_validation,
        sun_azimuth=photo.sun_azimuth,
        sun_elevation=photo.sun_elevation,
        sun_weight=_COMPASS_WEIGHT,
        view_code=math.log(_HALF_DIAGONAL_35MM / photo.focal_length_35mm) if photo.focal_length_35mm else None,
    )
    return labels, encode_webp(np.array(image), 84)


def _iterate_entries(
    panorama_directory: Path, photo_directory: Path | None, texture_directory: Path, cache_directory: Path
) -> Iterator[Entry]:
    for path in sorted(texture_directory.glob("*.jpg")):
        yield _convert_texture(path, SourceKind.SURFACE_TEXTURE)
    for panorama in tqdm(find_panoramas(panorama_directory), "Panoramas"):
        yield from load_or_compute(
            cache_directory / f"{compute_cache_key(panorama)}.pickle", partial(_convert_panorama, panorama)
        )
    for index, photo in enumerate(find_photos(photo_directory) if photo_directory else ()):
        yield _convert_photo(photo)
        if index % _PRINT_INTERVAL == 0 and not photo.is_validation:
            yield _convert_texture(photo.path, SourceKind.PRINT_TEXTURE)


def prepare_archive(
    path: Path, panorama_directory: Path, photo_directory: Path | None, texture_directory: Path
) -> None:
    """Write the dataset archive. The installed models give the HDR panoramas' sky masks and z."""
    write_archive(path, _iterate_entries(panorama_directory, photo_directory, texture_directory, path.parent / "cache"))
