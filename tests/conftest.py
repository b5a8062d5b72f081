import os
import subprocess
import sys
from pathlib import Path

import deepsky
import numpy as np
import pytest
from deepsky.model_runtime.imaging.image_io import read_image
from hypothesis import settings

# torch.onnx may import onnxruntime before the runtime has disabled its telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest_plugins = ["fixtures.sites", "fixtures.saved_plates"]
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    """The path of a rendered street plate."""
    return Path(__file__).parent / "fixtures" / "sample.jpg"


@pytest.fixture(scope="session")
def plate(sample):
    return deepsky.load_plate(sample)


@pytest.fixture(scope="session")
def estimate(plate):
    return deepsky.estimate_lighting(plate)


@pytest.fixture(scope="session")
def hdris():
    """The directory of CC0 test panoramas."""
    return Path(__file__).parent / "fixtures" / "panoramas"


@pytest.fixture(scope="session")
def sunrise(hdris):
    return deepsky.load_panorama(hdris / "sunrise.exr")


@pytest.fixture(scope="session")
def read_pixels():
    """A function that reads an image file as linear Rec.709 pixels at full resolution."""
    return lambda path: read_image(Path(path), max_size=10**5).pixels.astype(np.float64)


@pytest.fixture(scope="session")
def shipped_modules(pytestconfig):
    """The POSIX path of each module that users install, relative to the repository root."""
    root = pytestconfig.rootpath
    paths = [*root.glob("model_runtime/**/*.py"), *root.glob("deepsky_blender/**/*.py")]
    return {"__init__.py", "__main__.py", "cli.py", *(path.relative_to(root).as_posix() for path in paths)}


@pytest.fixture(scope="session")
def extension_archive(pytestconfig, tmp_path_factory):
    """The path of a newly built extension zip for this platform."""
    directory = tmp_path_factory.mktemp("extension")
    command = [sys.executable, pytestconfig.rootpath / "tools" / "build_extension.py", "--out", directory]
    result = subprocess.run(command, capture_output=True, text=True)
    assert not result.returncode, result.stdout + result.stderr
    (archive_path,) = directory.glob("*.zip")
    return archive_path
