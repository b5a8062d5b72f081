import json
import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from collections import Counter
from pathlib import Path

import pillow_heif
import pytest
from PIL import Image

BLENDER_PACKAGES = (
    *("bpy", "numpy", "numpy.libs", "requests", "urllib3", "idna", "certifi", "charset_normalizer"),
    *("*attr*", "typing_extensions.py"),
)
INSTALL_SCRIPT = """
import json, socket, sys
import bpy
bpy.utils.expose_bundled_modules()
def refuse_connection(*_):
    raise OSError("offline")
socket.socket.connect = refuse_connection
archive_path, plate_path, heic_path, panorama_path = sys.argv[1:]
bpy.ops.extensions.package_install_files(filepath=archive_path, repo="user_default", enable_on_install=True)
bpy.ops.deepsky.choose_plate(filepath=plate_path)
bpy.ops.deepsky.setup_composite()
azimuth = bpy.context.scene.deepsky.sun_azimuth
bpy.ops.deepsky.choose_plate(filepath=heic_path)
bpy.ops.deepsky.fit_hdri(filepath=panorama_path)
assert "onnxruntime" not in sys.modules, "A network ran in Blender's process."
from bl_ext.user_default import deepsky
deepsky.load_plate(plate_path)
import astral.sun, onnxruntime, PIL.ImageCms
print(json.dumps([azimuth, onnxruntime.__version__]))
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.deepsky")
"""


def create_blender_environment(directory):
    """Return an interpreter that has only the packages that Blender ships."""
    venv.create(directory, symlinks=True)
    site_packages = next(directory.glob("lib/*/site-packages"))
    for pattern in BLENDER_PACKAGES:
        for source in Path(sysconfig.get_path("purelib")).glob(pattern):
            (site_packages / source.name).symlink_to(source)
    return directory / "bin" / "python"


def test_archive_contains_every_shipped_module_and_no_numpy(extension_archive, shipped_modules):
    names = zipfile.ZipFile(extension_archive).namelist()
    add_on_modules = {name for name in shipped_modules - {"cli.py", "__main__.py"} if "/headless/" not in name}
    assert {name for name in names if name.endswith(".py")} == add_on_modules
    assert not [name for name in names if "numpy" in name]


def test_archive_contains_licences_and_transitive_dependencies(extension_archive):
    archive = zipfile.ZipFile(extension_archive)
    assert {"LICENSE", "LICENSE-Apache-2.0.txt", "NOTICE.txt"} <= set(archive.namelist())
    manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
    wheel_counts = Counter(Path(path).name.split("-")[0] for path in manifest["wheels"])
    # onnxruntime requires sympy, which requires mpmath. A pure wheel is bundled once for all Python versions.
    assert wheel_counts["mpmath"] == wheel_counts["protobuf"] == wheel_counts["threadpoolctl"] == 1


def test_archive_installs_in_clean_blender_and_estimates_offline(extension_archive, sample, hdris, estimate, tmp_path):
    pillow_heif.from_pillow(Image.open(sample).resize((240, 160))).save(tmp_path / "phone.heic")
    python = create_blender_environment(tmp_path / "blender")
    inputs = (extension_archive, sample, tmp_path / "phone.heic", hdris / "sunrise.exr")
    variables = {"HOME": str(tmp_path), "BLENDER_USER_RESOURCES": str(tmp_path / "profile"), "PATH": os.environ["PATH"]}
    command = [python, "-c", INSTALL_SCRIPT, *inputs]
    result = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert not result.returncode, result.stdout + result.stderr
    azimuth, onnxruntime_version = json.loads(next(line for line in result.stdout.splitlines() if line.startswith("[")))
    # The zip has another onnxruntime, whose rounding the int8 backbone amplifies to about 1°.
    assert azimuth == pytest.approx(estimate.azimuth, abs=0.05)
    assert onnxruntime_version == {(3, 11): "1.18.1", (3, 13): "1.21.0"}[sys.version_info[:2]]
