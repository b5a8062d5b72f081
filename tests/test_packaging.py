import json
import shutil
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from PIL import ExifTags, Image

ESTIMATE_SCRIPT = """
import deepsky.cli, sys
print(deepsky.__file__)
deepsky.cli.main()
print({"torch", "bpy"} & {*sys.modules})
"""


def test_package_and_extension_have_same_version(pytestconfig):
    project = tomllib.loads((pytestconfig.rootpath / "pyproject.toml").read_text())["project"]
    manifest = tomllib.loads((pytestconfig.rootpath / "blender_manifest.toml").read_text())
    assert manifest["version"] == project["version"]


def test_demo_photo_has_no_gps_data(pytestconfig):
    with Image.open(pytestconfig.rootpath / "docs" / "sample.jpg") as photo:
        assert ExifTags.IFD.GPSInfo not in photo.getexif()


def test_wheel_has_every_shipped_module_and_works_outside_checkout(
    pytestconfig, shipped_modules, sample, estimate, tmp_path
):
    # setuptools writes build/ beside the sources, and would package stale modules from it.
    ignored = shutil.ignore_patterns(".*", "build", "dist", "out", "work", "tests", "*.egg-info", "__pycache__")
    shutil.copytree(pytestconfig.rootpath, tmp_path / "checkout", ignore=ignored)
    target = tmp_path / "site"
    command = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, tmp_path / "checkout"]
    subprocess.run(command, check=True, capture_output=True)
    package = target / "deepsky"
    assert {path.relative_to(package).as_posix() for path in package.rglob("*.py")} == shipped_modules
    command = [sys.executable, "-c", ESTIMATE_SCRIPT, "estimate", sample, "--out", tmp_path]
    result = subprocess.run(command, cwd=target, capture_output=True, text=True)
    assert not result.returncode, result.stderr
    assert result.stdout.splitlines() == [str(package / "__init__.py"), "set()"]
    report = json.loads((tmp_path / "sample.json").read_text())
    assert report["sun"]["azimuth_deg"] == pytest.approx(np.degrees(estimate.azimuth), abs=0.01)
