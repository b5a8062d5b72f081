"""The layers, finish and proxy that Set Up Composite derives from a plate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..estimation.intrinsic_decomposition import IntrinsicLayers, decompose_plate
from ..estimation.lighting_estimate import Estimate
from ..geometry.camera import Camera
from ..inference.preprocessing import normalize_exposure
from ..lens import LensDistortion
from ..reconstruction.hidden_shade import fill_hidden_shade
from ..reconstruction.multiple_views import PosedReconstruction, align_to_points, fuse_proxies, reconcile_views
from ..reconstruction.proxy_mesh import Proxy, QuadMesh, build_proxy
from ..reconstruction.wall_extension import extend_walls
from .plate_readers import PlateReader


@dataclass(frozen=True)
class PlateNormalization:
    """Removes a camera's lens distortion, and a (3,) exposure drift relative to the estimate's exposure."""

    distortion: LensDistortion | None
    camera: Camera
    drift_gain: np.ndarray

    def apply_to(self, pixels: np.ndarray) -> np.ndarray:
        if self.distortion:
            pixels = self.distortion.undistort_image(pixels, self.camera)
        if (self.drift_gain == 1).all():
            return pixels
        return pixels / self.drift_gain.astype(np.float32)


def analyze_layers(pixels: np.ndarray, estimate: Estimate, camera: Camera) -> tuple[IntrinsicLayers, np.ndarray]:
    """Return the layers of (H, W, 3) linear pixels, and the (H, W) shade of the ground, also behind things."""
    layers = decompose_plate(pixels, estimate, camera)
    return layers, fill_hidden_shade(layers)


def compute_proxy(
    views: Sequence[PosedReconstruction],
    guide_readers: Sequence[tuple[PlateReader, PlateNormalization]],
    points: np.ndarray | None,
) -> Proxy:
    """Return the proxy of one or several views, in the frame of the first.

    Args:
        views: The reconstructions.
        guide_readers: For each view, the plate at the size that its matte should have.
        points: (N, 3) world positions that the depths must agree with, if the views' poses are known.
    """
    views = reconcile_views(views)
    if points is not None:
        views = [align_to_points(view, points) for view in views]
    guides = (normalization.apply_to(read_guide().pixels) for read_guide, normalization in guide_readers)
    proxies = [build_proxy(view.reconstruction, normalize_exposure(guide)[0]) for view, guide in zip(views, guides)]
    proxy = fuse_proxies(views, proxies)
    if len(views) > 1:
        return proxy
    return replace(proxy, surface=QuadMesh.concatenate([proxy.surface, *extend_walls(views[0].reconstruction)]))
