import io

import numpy as np
import pytest
from deepsky import Edits, ModelRegistry, ValidationError
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.inference.skynet import decode_sky
from deepsky.model_runtime.serialization.estimate_codec import decode_estimate, encode_estimate


class RetrainedRegistry(ModelRegistry):
    """A decoder with a different latent space."""

    def run_model(self, model_name, **inputs):
        if "z" in inputs:
            inputs["z"] = inputs["z"] * 0.6 - 0.2
        return super().run_model(model_name, **inputs)

    def get_fingerprint(self, model_name):
        return "retrained"


def test_estimate_survives_a_round_trip(estimate):
    actual = decode_estimate(encode_estimate(estimate))
    assert actual.lighting().to_map(64) == pytest.approx(estimate.lighting().to_map(64), rel=2e-3)
    assert (actual.camera, actual.kind) == (estimate.camera, estimate.kind)


def test_estimate_from_other_weights_keeps_its_lighting_and_stays_editable(estimate):
    models = RetrainedRegistry()
    expected = estimate.lighting()
    original_energy = decode_sky(estimate.z, estimate.models).sun.energy @ LUMA
    assert decode_sky(estimate.z, models).sun.energy @ LUMA != pytest.approx(original_energy, rel=0.1)
    actual = decode_estimate(encode_estimate(estimate), models)
    assert actual.lighting().sky == pytest.approx(expected.sky, rel=5e-3, abs=1e-5)
    assert actual.lighting().sun.to_vector() == pytest.approx(expected.sun.to_vector(), rel=2e-3)
    doubled = actual.lighting(Edits(sun_intensity=2))
    assert doubled.integrate_sun_window() @ LUMA == pytest.approx(2 * expected.integrate_sun_window() @ LUMA, rel=0.03)


def test_format_1_still_opens(pytestconfig):
    lighting = decode_estimate((pytestconfig.rootpath / "tests" / "fixtures" / "format-1.npz").read_bytes()).lighting()
    assert np.degrees([lighting.sun.azimuth, lighting.sun.elevation]) == pytest.approx([60, 35], abs=0.05)
    assert lighting.irradiance() == pytest.approx([3, 3, 3], rel=5e-3)


def test_newer_format_is_refused():
    archive = io.BytesIO()
    np.savez(archive, format=99)
    with pytest.raises(ValidationError, match="format 99"):
        decode_estimate(archive.getvalue())
