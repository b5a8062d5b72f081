"""Build the Blender extension: one validated zip for each platform, with its wheels and all weights."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from importlib.metadata import distribution, distributions, version
from pathlib import Path

from deepsky.model_runtime.inference.backbone_weights import BACKBONE_FILENAME
from deepsky.model_runtime.inference.model_registry import ModelRegistry
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
SHIPPED_PATHS = ("__init__.py", "LICENSE", "model_runtime", "deepsky_blender", "assets")
COMMAND_PACKAGE = "headless"
"""Only the `deepsky` command imports it, and an extension should hold no redundant code."""
NOTICE_DIRECTORY = ROOT / "tools" / "extension_notices"


@dataclass(frozen=True)
class TargetPlatform:
    """`system` and `sys_platform` are the values of the environment markers `platform_system` and `sys_platform`."""

    system: str
    sys_platform: str
    wheel_tags: tuple[str, ...]
    python_versions: tuple[str, ...] = ("3.11", "3.13")


TARGET_PLATFORMS = {
    # Linux distributions build Blender with their own Python.
    "linux-x64": TargetPlatform(
        "Linux", "linux", ("manylinux_2_28_x86_64", "manylinux2014_x86_64"), ("3.11", "3.13", "3.14")
    ),
    "windows-x64": TargetPlatform("Windows", "win32", ("win_amd64",)),
    "macos-arm64": TargetPlatform("Darwin", "darwin", ("macosx_14_0_arm64",)),
}
ONNXRUNTIME_VERSIONS = {"3.11": "1.18.1", "3.13": "1.21.0", "3.14": "1.32.0"}
"""By Python version. Those for official Blender builds are the releases whose DLLs are known to load on Windows."""
BUNDLED_LIBRARIES = ("astral", "pillow", "pillow-heif", "threadpoolctl")
"""Bundled at the installed version."""
BLENDER_LIBRARIES = ("numpy",)
"""Dependencies that Blender ships. A second NumPy conflicts with other add-ons."""
MAX_ARCHIVE_BYTES = 200_000_000


def read_dependencies(wheel_path: Path, target: TargetPlatform, python_version: str) -> set[str]:
    """Return the wheel's requirements on `target`, without markers and without `BLENDER_LIBRARIES`."""
    (wheel,) = distributions(path=[str(wheel_path)])
    environment = {
        "platform_system": target.system,
        "sys_platform": target.sys_platform,
        "python_version": python_version,
        "python_full_version": f"{python_version}.0",
    }
    return {
        f"{requirement.name}{requirement.specifier}"
        for requirement in map(Requirement, wheel.requires or ())
        if requirement.name not in BLENDER_LIBRARIES
        and (requirement.marker is None or requirement.marker.evaluate(environment))
    }


def download_wheels(target: TargetPlatform, python_version: str, output_directory: Path) -> None:
    """Download the bundled libraries and their dependencies, which pip alone would resolve for the host platform."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps"]
    command += ["--only-binary=:all:", f"--python-version={python_version}"]
    command += [f"--platform={tag}" for tag in target.wheel_tags]
    pending_requirements = {f"{name}=={version(name)}" for name in BUNDLED_LIBRARIES}
    pending_requirements.add(f"onnxruntime=={ONNXRUNTIME_VERSIONS[python_version]}")
    downloaded_requirements: set[str] = set()
    with tempfile.TemporaryDirectory() as directory_name:
        while pending_requirements:
            subprocess.run([*command, f"--dest={directory_name}", *pending_requirements], check=True)
            downloaded_requirements |= pending_requirements
            pending_requirements = {
                requirement
                for wheel_path in Path(directory_name).iterdir()
                for requirement in read_dependencies(wheel_path, target, python_version)
            } - downloaded_requirements
        shutil.copytree(directory_name, output_directory, dirs_exist_ok=True)


def run_extension_tool(*arguments: str | Path) -> None:
    """Run Blender's `blender_ext.py`, from the `bpy` distribution."""
    script_path = next(Path(str(distribution("bpy").locate_file("bpy"))).rglob("blender_ext.py"))
    subprocess.run([sys.executable, script_path, *arguments], check=True)


def stage_extension(target_platform: str, directory: Path) -> None:
    for name in SHIPPED_PATHS:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns(COMMAND_PACKAGE))
        else:
            shutil.copy(ROOT / name, directory)
    shutil.copytree(NOTICE_DIRECTORY, directory, dirs_exist_ok=True)
    shutil.copyfile(ModelRegistry().get_backbone_weights_path(), directory / "assets" / BACKBONE_FILENAME)
    target = TARGET_PLATFORMS[target_platform]
    for python_version in target.python_versions:
        download_wheels(target, python_version, directory / "wheels")
    wheels = [f"./wheels/{wheel.name}" for wheel in sorted((directory / "wheels").iterdir())]
    platform_keys = f"platforms = {json.dumps([target_platform])}\nwheels = {json.dumps(wheels)}\n"
    (directory / "blender_manifest.toml").write_text(platform_keys + (ROOT / "blender_manifest.toml").read_text())


def build_archive(target_platform: str, output_directory: Path) -> Path:
    output_directory.mkdir(parents=True, exist_ok=True)
    archive_path = output_directory.resolve() / f"deepsky-{target_platform}.zip"
    with tempfile.TemporaryDirectory() as staging_directory:
        stage_extension(target_platform, Path(staging_directory))
        run_extension_tool("build", "--source-dir", staging_directory, "--output-filepath", archive_path)
    run_extension_tool("validate", archive_path)
    if (size := archive_path.stat().st_size) > MAX_ARCHIVE_BYTES:
        sys.exit(f"{archive_path}: size {size:,} exceeds the extension platform's limit, {MAX_ARCHIVE_BYTES:,} bytes.")
    return archive_path


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    host_platform = next(name for name, target in TARGET_PLATFORMS.items() if target.sys_platform == sys.platform)
    parser.add_argument("--platform", choices=[*TARGET_PLATFORMS, "all"], default=host_platform)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    options = parser.parse_args()
    for name in TARGET_PLATFORMS if options.platform == "all" else [options.platform]:
        print(build_archive(name, options.out))
