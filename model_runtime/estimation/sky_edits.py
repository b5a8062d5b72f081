"""The edits of Hold-Geoffroy et al.: build a target from the decoded sky, and follow the decoder's gradient to it.

Hemispheres are (32, 128, 3) with the sun at azimuth 0, before an estimate's gain and correction.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..geometry.equirectangular import (
    compute_irradiance,
    get_pixel_directions,
    integrate_radiance,
)
from ..imaging.colour import LUMA, normalize_luminance
from ..inference.latent_editing import fit_latent_to_sky, replace_sun_code, transport_latent
from ..inference.model_registry import ModelRegistry
from ..inference.skynet import decode_sky
from ..lighting.edits import MIN_SUN_ENERGY, SUNLESS_WINDOW_LUMINANCE, Edits, compute_air_mass, compute_dimmed_width
from ..lighting.environment import Lighting, Sun
from ..lighting.sun_window import SunWindow

_ELEVATION_STEP_COUNT = 1
_INTENSITY_STEP_COUNT = 3
# Of the sun's energy, relative to its green.
_MAX_RED_RATIO = 2.0
_MIN_BLUE_RATIO = 0.25
_AUREOLE_FADE_COSINES = np.cos(np.radians([30, 9]))


@dataclass(frozen=True, eq=False)
class EditedSky:
    """A (64,) latent vector, and the hemisphere that it represents after an edit."""

    z: np.ndarray
    hemisphere: Lighting


def _fit_target(z: np.ndarray, target: Lighting, step_count: int, models: ModelRegistry) -> EditedSky:
    """Return the decoded sky nearest to `target`, with the target's sun and its sky's RGB irradiance."""
    z = fit_latent_to_sky(z, target.sky, step_count, models)
    sky = decode_sky(z, models).sky
    gain = compute_irradiance(target.sky) / compute_irradiance(sky)
    return EditedSky(z, replace(target, sky=sky * gain.astype(np.float32)))


def _compute_excess_reddening(sun: Sun) -> np.ndarray:
    """Return the (3,) factor on the sun's colour that is beyond the transport's training range, or else ones.

    The transport reads such a sun as a thick, dusty atmosphere, whose sky is yellow-green under a high sun.
    """
    red, green, blue = sun.energy
    return np.array([max(red / green / _MAX_RED_RATIO, 1), 1, min(blue / green / _MIN_BLUE_RATIO, 1)])


def move_sun(source: EditedSky, elevation: float, models: ModelRegistry) -> EditedSky:
    """Return an unedited `source` with its sun at `elevation` radians, under the same atmosphere and clouds."""
    sun = source.hemisphere.sun
    reddening = _compute_excess_reddening(sun)
    reference = source
    if (reddening != 1).any():
        z = replace_sun_code(source.z, sun, replace(sun, energy=sun.energy / reddening), models)
        reference = EditedSky(z, decode_sky(z, models))
    z, gain = transport_latent(reference.z, elevation, models)
    transported = decode_sky(z, models).apply_gain(gain)
    # By Beer's law, the logarithm of the reddening is proportional to the air mass.
    air_mass_ratio = min(compute_air_mass(elevation) / compute_air_mass(sun.elevation), 1)
    moved_sun = replace(transported.sun, energy=transported.sun.energy * reddening**air_mass_ratio)
    if reference is not source:
        z = replace_sun_code(z, transported.sun, moved_sun, models)
    # The sun's effect is symmetric about its meridian. The rest of the change would move the clouds.
    ratio = transported.sky / reference.hemisphere.sky
    target = Lighting(source.hemisphere.sky * np.sqrt(ratio * ratio[:, ::-1]), moved_sun)
    return _fit_target(z, target, _ELEVATION_STEP_COUNT, models)


def reveal_sun(source: EditedSky, reveal: float, models: ModelRegistry) -> EditedSky:
    """Return `source` after `Edits.sun_reveal`. The sky follows the sun code, and so clears."""
    decoded = decode_sky(source.z, models)
    sun = Edits(sun_reveal=reveal).reveal_sun(decoded.sun)
    z = replace_sun_code(source.z, decoded.sun, sun, models)
    sky = source.hemisphere.sky * decode_sky(z, models).sky / decoded.sky
    energy = source.hemisphere.sun.energy * sun.energy / decoded.sun.energy
    return EditedSky(z, Lighting(sky, replace(sun, energy=energy)))


def _set_window_flux(hemisphere: Lighting, flux: float, window: SunWindow) -> Lighting:
    """Scale the sun to give `window` this flux. Dimming also fades the aureole, but never into a dark spot."""
    sky = hemisphere.sky
    sun = hemisphere.sun
    mean_luminance = float(integrate_radiance(sky) @ LUMA / (2 * np.pi))
    excess_flux = window.compute_flux(hemisphere) - flux
    if excess_flux <= 0:
        return replace(
            hemisphere, sun=replace(sun, energy=sun.energy * (1 - excess_flux / window.compute_sun_flux(sun)))
        )
    cosines = get_pixel_directions(*sky.shape[:2]).reshape(-1, 3) @ sun.direction
    fade = np.interp(cosines, _AUREOLE_FADE_COSINES, [0, 1]).reshape(sky.shape[:2])
    excess_fraction = np.maximum(1 - SUNLESS_WINDOW_LUMINANCE * mean_luminance / (sky @ LUMA), 0)
    aureole = sky * (excess_fraction * fade).astype(np.float32)[..., None]
    removed_fraction = min(excess_flux / window.compute_flux(Lighting(aureole, sun)), 1)
    min_energy = normalize_luminance(sun.energy) * MIN_SUN_ENERGY * mean_luminance
    energy = np.maximum(sun.energy * (1 - removed_fraction), min_energy)
    return Lighting(sky - removed_fraction * aureole, replace(sun, energy=energy))


def scale_sun(source: EditedSky, factor: float, window: SunWindow, models: ModelRegistry) -> EditedSky:
    """Return `source` with `factor` times the flux in `window`. The sky beyond the aureole keeps its colour.

    The decoder associates a faint sun with a grey sky, so the sun code alone would also change the weather.
    """
    initial_sun = source.hemisphere.sun
    flux = factor * window.compute_flux(source.hemisphere)
    target = _set_window_flux(source.hemisphere, flux, window)
    target = replace(target, sun=replace(target.sun, width=compute_dimmed_width(initial_sun.width, factor)))
    z = replace_sun_code(source.z, initial_sun, target.sun, models)
    fitted = _fit_target(z, target, _INTENSITY_STEP_COUNT, models)
    return replace(fitted, hemisphere=_set_window_flux(fitted.hemisphere, flux, window))
