"""The worker's entry point: `python -I __main__.py PACKAGE_NAME SEARCH_PATH...`.

Pickles name their modules in full, so the package gets the name that it has in the parent, such as
`bl_ext.user_default.deepsky`. Only Blender can import it by that name.
"""

import io
import os
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType


def _detach_pipes() -> tuple[io.FileIO, io.FileIO]:
    """Move the protocol off the standard streams, which any library may use. Its prints go to standard error."""
    requests = io.FileIO(os.dup(0), "r")
    responses = io.FileIO(os.dup(1), "w")
    with io.FileIO(os.devnull) as null_device:
        os.dup2(null_device.fileno(), 0)
    os.dup2(2, 1)
    return requests, responses


def _register_package(package_name: str) -> None:
    name_parts = package_name.split(".")
    for part_count in range(1, len(name_parts) + 1):
        package = ModuleType(".".join(name_parts[:part_count]))
        package.__path__ = []
        sys.modules[package.__name__] = package
    sys.modules[package_name].__path__ = [str(Path(__file__).parents[2])]


def main() -> None:
    pipes = _detach_pipes()
    package_name, *search_paths = sys.argv[1:]
    sys.path[:] = search_paths
    _register_package(package_name)
    import_module(f"{package_name}.model_runtime.worker.server").serve_calls(*pipes)


if __name__ == "__main__":
    main()
