"""The steps of Estimate Lighting and Fit HDRI, and the work that can precede the first."""

from pathlib import Path

from ..errors import prefix_errors
from ..estimation.lighting_estimate import Estimate
from ..estimation.panorama import load_panorama
from ..estimation.plate import Plate
from ..estimation.sky_fitting import editable_panorama
from ..geometry.camera import Viewpoint
from ..inference.estimator import encode_image
from ..inference.model_registry import get_default_registry
from ..inference.preprocessing import normalize_exposure
from ..lens import LensDistortion
from ..multiview.shared_lighting import ViewEstimate, estimate_view
from .plate_readers import PlateReader

_ESTIMATION_MODELS = ("backbone", "estimator", "sky_decoder")
_EDITING_MODELS = ("sky_transport", "sky_gradient")


def load_models() -> None:
    """Load the networks that an estimate and its sliders need."""
    get_default_registry().load_models(*_ESTIMATION_MODELS, *_EDITING_MODELS)


def encode_plate(read_plate: PlateReader, distortion: LensDistortion | None, viewpoint: Viewpoint | None) -> None:
    """Run the backbone, so that `estimate_plate` with the same arguments finds its features cached."""
    pixels = Plate.from_image(read_plate()).remove_distortion(distortion, viewpoint).crop_letterbox()
    encode_image(normalize_exposure(pixels)[0], get_default_registry())


def estimate_plate(
    read_plate: PlateReader,
    distortion: LensDistortion | None,
    viewpoint: Viewpoint | None,
    use_metadata: bool,
    name: str,
) -> ViewEstimate:
    """Estimate a still, or one frame, from a `viewpoint` that may be unknown. Errors name the plate as `name`."""
    with prefix_errors(name):
        plate = Plate.from_image(read_plate()).remove_distortion(distortion, viewpoint)
        return estimate_view(plate, viewpoint, use_metadata)


def fit_panorama_file(path: Path) -> Estimate:
    return editable_panorama(load_panorama(path))
