import json

import deepsky
import numpy as np
import OpenImageIO as oiio
import pytest
from deepsky.cli import main
from deepsky.model_runtime.geometry.camera import get_pixel_centres
from PIL import Image, ImageOps


@pytest.mark.parametrize("bar_size", [0, 60])
def test_command_writes_maps_that_agree_with_report(sample, tmp_path, bar_size):
    image = ImageOps.expand(Image.open(sample).resize((720, 480)), (0, bar_size))
    image.save(tmp_path / "street.v2.png")
    assert main(["estimate", str(tmp_path / "street.v2.png"), "--out", str(tmp_path), "--geometry"]) == 0
    buffer = oiio.ImageBuf(str(tmp_path / "street.v2.geometry.exr"))
    channels = dict(zip(buffer.spec().channelnames, np.moveaxis(buffer.get_pixels(oiio.FLOAT), -1, 0)))
    assert channels.keys() == {"Z", "N.X", "N.Y", "N.Z", "sky", "ground", "sunlit", "confidence"}
    assert channels["Z"].shape == image.size[::-1]
    assert np.allclose(channels["N.X"] ** 2 + channels["N.Y"] ** 2 + channels["N.Z"] ** 2, 1, atol=1e-4)

    report = json.loads((tmp_path / "street.v2.json").read_text())["camera"]
    camera = deepsky.Camera(*np.radians([report["fov_deg"], report["pitch_deg"], report["roll_deg"]]))
    rays = camera.get_rays(get_pixel_centres(*channels["Z"].shape), image.width / image.height)
    is_ground = channels["ground"] > 0.9
    assert is_ground.mean() > 0.15
    assert np.median(np.abs(rays[..., 2] * channels["Z"] + report["height_m"])[is_ground]) < 0.002
    assert not channels["ground"][len(is_ground) - bar_size + 4 :].any()


def test_invalid_eye_height_is_named(plate, estimate):
    with pytest.raises(deepsky.ValidationError, match=r"eye_height.*-2"):
        deepsky.estimate_geometry(plate, estimate, eye_height=-2)
