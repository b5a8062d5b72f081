"""A linear probe on pooled features, and its calibrated combination with the heads.

With a few thousand frames, ridge regression generalizes as well as the heads do, and errs differently.
"""

import torch
from torch import Tensor, nn

from .backbone import TAP_COUNT
from .estimator import GlobalHeads, measure_patches

POOL_COUNT = 4
STATISTIC_COUNT = 24
_POSITION_COLUMNS = slice(8, 10)


def pool_inputs(features: Tensor, image: Tensor) -> tuple[Tensor, Tensor]:
    """Return the probe's (N, 4 * width) features and (N, 24) colour statistics.

    The features are the class token, and the patches' mean and first moments in y and x. The statistics are those
    moments of the patches' colours and extremes.
    """
    statistics = measure_patches(image)[1]
    position = statistics[..., _POSITION_COLUMNS] / 2
    weights = torch.cat([torch.ones_like(position[..., :1]), position], -1).transpose(1, 2)
    weights = weights / weights[:, :1].sum(2, True)
    pooled_features = torch.cat([features[:, :1], weights @ features[:, 1:]], 1)
    return pooled_features.flatten(1), (weights @ statistics[..., : _POSITION_COLUMNS.start]).flatten(1)


class CalibratedHeads(nn.Module):
    """The heads' outputs, combined with the probe's. With a probe of zeros, only the sun's temperature applies.

    Attributes:
        probe: Gives the sun's mean direction, the log light and the first three numbers of the camera code.
        sun_weights: The weights, in the sun's logits, of the heads' logits, and of four terms in the probe's direction.
        probe_fractions: The probe's fraction of the brightness, the colour and the camera.
    """

    probe_fractions: Tensor

    def __init__(self, heads: GlobalHeads, backbone_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.probe = nn.Linear(POOL_COUNT * TAP_COUNT * backbone_width + STATISTIC_COUNT, 9)
        nn.init.zeros_(self.probe.weight)
        nn.init.zeros_(self.probe.bias)
        self.sun_weights = nn.Parameter(torch.tensor([1.0, 0, 0, 0, 0]))
        self.register_buffer("probe_fractions", torch.zeros(3))

    def combine_sun(self, logits: Tensor, direction: Tensor) -> Tensor:
        """Return the logits of a product of the heads' distribution and likelihoods in azimuth and in height."""
        horizontal = self.heads.sun_directions[:2] / self.heads.sun_directions[:2].square().sum(0).sqrt()
        height = self.heads.sun_directions[2] - 0.5
        weights = self.sun_weights
        azimuth_term = 10 * weights[1] * (direction[:, :2] @ horizontal)
        height_term = height * (50 * weights[2] * (direction[:, 2:] - 0.5) - 25 * weights[3] * height + 5 * weights[4])
        return weights[0] * logits + azimuth_term + height_term

    def forward(self, features: Tensor, image: Tensor, prior: Tensor) -> dict[str, Tensor]:
        outputs = self.heads(features, image, prior)
        del outputs["patch_sun"], outputs["patch_elevation"]
        sun, light, camera = self.probe(torch.cat(pool_inputs(features, image), 1)).chunk(3, 1)
        brightness_fraction, colour_fraction, camera_fraction = self.probe_fractions
        light_change = light - outputs["light"]
        brightness_change = light_change.mean(1, True)
        colour_change = light_change - brightness_change
        angles, eye_height = outputs["camera"].split([3, 1], 1)
        # The probe is not told a known lens, so the heads alone give the camera then.
        angles = angles + camera_fraction * (1 - prior[:, 1:2]) * (camera - angles)
        return outputs | {
            "sun": self.combine_sun(outputs["sun"], sun),
            "light": outputs["light"] + brightness_fraction * brightness_change + colour_fraction * colour_change,
            "camera": torch.cat([angles, eye_height], 1),
        }
