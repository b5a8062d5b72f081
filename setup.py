"""Package discovery. The repository root is the `deepsky` package, a layout that pyproject.toml cannot search."""

from setuptools import find_packages, setup

sub_packages = find_packages(include=["model_runtime*", "deepsky_blender*"])
# `script_name` keeps this file out of the wheel.
setup(script_name="setup.py", packages=["deepsky", *(f"deepsky.{name}" for name in sub_packages)])
