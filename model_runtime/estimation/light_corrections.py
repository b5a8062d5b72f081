"""One-click corrections of an estimate's weather, exposure and tint."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import ValidationError
from ..geometry.equirectangular import get_pixel_directions
from ..imaging.colour import LUMA
from ..inference.skynet import decode_sky, fit_latent_to_sun
from ..lighting.backdrop import compute_white_ground_radiance
from ..lighting.edits import MAX_DIMMED_SUN_WIDTH, MIN_SUN_ENERGY, EditModel, Edits
from ..lighting.environment import SKY_COLUMN_COUNT, SKY_ROW_COUNT, Lighting, Sun
from .lighting_estimate import Estimate
from .sky_fitting import fit_skynet

GREY_CARD_ALBEDO = 0.18
_MIN_PICKED_VALUE = 1e-4


def _replace_hemisphere(estimate: Estimate, z: np.ndarray, hemisphere: Lighting) -> Estimate:
    """Return the estimate with exactly this `hemisphere`, given before the gain, and a latent near `z`."""
    z = fit_latent_to_sun(z, hemisphere.sun, estimate.models)
    correction = (hemisphere.sky / decode_sky(z, estimate.models).sky).astype(np.float32)
    return replace(estimate, z=z, correction=correction)


def make_overcast(estimate: Estimate) -> Estimate:
    """Return the estimate under the sunless CIE standard overcast sky, with the same RGB irradiance on the ground."""
    heights = get_pixel_directions(SKY_ROW_COUNT, SKY_COLUMN_COUNT)[..., 2:]
    sun = Sun(0.0, estimate.elevation, np.full(3, MIN_SUN_ENERGY), MAX_DIMMED_SUN_WIDTH)
    overcast = Lighting(np.repeat(0.5 + heights, 3, -1), sun)
    z, _ = fit_skynet(overcast, np.ones(heights.shape[:2], np.float32), estimate.models)
    return _replace_hemisphere(estimate, z, overcast).with_irradiance(estimate.lighting().irradiance())


def make_shaded(estimate: Estimate) -> Estimate:
    """Return the light in a cast shadow: the sun is blocked, while the sky and the sunlit skyline are unchanged."""
    sunless = replace(estimate, edit_model=EditModel.LEARNT).get_edited_sky(Edits(sun_intensity=0))
    hemisphere = replace(sunless.hemisphere, sky=sunless.hemisphere.sky * estimate.correction)
    shaded = _replace_hemisphere(estimate, sunless.z, hemisphere)
    sunlit_radiance = compute_white_ground_radiance(estimate.get_hemisphere())
    shaded_radiance = compute_white_ground_radiance(shaded.get_hemisphere())
    return replace(shaded, backdrop=estimate.backdrop.scale_skyline(sunlit_radiance / shaded_radiance))


def match_grey_point(estimate: Estimate, colour: ArrayLike, albedo: float | None = GREY_CARD_ALBEDO) -> Estimate:
    """Return the estimate under which neutral horizontal ground has a picked colour.

    Args:
        estimate: Its ground keeps its radiance, which was measured in the plate.
        colour: (3,) linear Rec.709 value of a neutral matte surface in the open ground's light.
        albedo: The surface's reflectance, in (0, 1]. None corrects only the tint.
    """
    colour = np.array(colour, float)
    if colour.shape != (3,) or not (np.isfinite(colour) & (colour > _MIN_PICKED_VALUE)).all():
        raise ValidationError(f"colour must be 3 positive linear values, not {colour.tolist()}. Pick a lit grey point.")
    if albedo is not None and not 0 < albedo <= 1:
        raise ValidationError(f"albedo must be above 0 and at most 1, not {albedo:g}.")
    irradiance = estimate.lighting().irradiance()
    scale = (irradiance @ LUMA) / (colour @ LUMA) if albedo is None else np.pi / albedo
    gain = colour * scale / irradiance
    reflectance = estimate.backdrop.reflectance.copy()
    ground = reflectance[len(reflectance) // 2 :]
    ground[:] = np.minimum(ground / gain, np.maximum(ground, 1))
    return replace(estimate, gain=estimate.gain * gain, backdrop=replace(estimate.backdrop, reflectance=reflectance))
