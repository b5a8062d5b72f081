"""Run a task in the virtual environment that it needs, creating that environment with uv on first use.

demo [OPTIONS]         Composite a modelled object into the sample photo, as out/demo.png
deepsky ARGUMENTS      Run the `deepsky` command, with the newest Blender and COLMAP available
test [SUITE] [OPTIONS] Run every test suite, or one; OPTIONS go to pytest
lint                   Run ruff, mypy and import-linter
zip [OPTIONS]          Build the Blender extension in dist/
benchmark NAME         Run tools/benchmark_NAME.py: latency or scaling
setup                  Only create the environments of the tests and of lint
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE_PATHS = ("__init__.py", "__main__.py", "cli.py", "model_runtime", "deepsky_blender", "training", "tools")


@dataclass(frozen=True)
class Environment:
    """The virtual environment `.venv/NAME`, and the arguments of `uv pip install` that every task in it needs."""

    name: str
    python_version: str
    requirements: tuple[str, ...]


CORE = Environment("core", (ROOT / ".python-version").read_text().strip(), ("--editable", ".[train]"))
# Each bpy release is built for one Python version only.
BLENDER_5 = Environment("blender5", "3.13", ("--editable", ".[collections]", "bpy>=5.3"))
BLENDER_4 = Environment("blender4", "3.11", ("--editable", ".[collections]", "bpy>=4.5,<5"))

_BLENDER_TESTS = ("tests/deepsky_blender", "tests/tools", "tests/gui")
_CYCLES_TESTS = ("tests/training/cycles",)
_CORE_ARGUMENTS = tuple(f"--ignore={path}" for path in (*_BLENDER_TESTS, *_CYCLES_TESTS))
_IMAGING_TESTS = ("tests/model_runtime/imaging",)
_BUNDLED_ARGUMENTS = ("-p", "fixtures.bundled_modules")


@dataclass(frozen=True)
class TestSuite:
    """`default_paths` apply unless the user names test paths."""

    environment: Environment
    default_paths: tuple[str, ...]
    pytest_arguments: tuple[str, ...] = ()


TEST_SUITES = {
    "core": TestSuite(CORE, ("tests",), _CORE_ARGUMENTS),
    "blender5": TestSuite(BLENDER_5, (*_BLENDER_TESTS, *_CYCLES_TESTS)),
    "blender4": TestSuite(BLENDER_4, _BLENDER_TESTS),
    "imaging5": TestSuite(BLENDER_5, _IMAGING_TESTS, _BUNDLED_ARGUMENTS),
    "imaging4": TestSuite(BLENDER_4, _IMAGING_TESTS, _BUNDLED_ARGUMENTS),
}


def run_command(*command: str | Path, cwd: Path = ROOT, env: dict[str, str] | None = None) -> None:
    """Exit with the command's status if it fails."""
    if status := subprocess.run(command, cwd=cwd, env=env).returncode:
        sys.exit(status)


def get_executable(environment_name: str, program: str = "python") -> Path:
    return ROOT / ".venv" / environment_name / (f"Scripts/{program}.exe" if os.name == "nt" else f"bin/{program}")


def install_uv() -> Path:
    uv = get_executable("uv", "uv")
    if not uv.exists():
        run_command(sys.executable, "-m", "venv", "--clear", uv.parent.parent)
        run_command(get_executable("uv"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv>=0.14")
    return uv


def prepare_environment(environment: Environment, *extra_requirements: str) -> Path:
    """Create or update `environment`, and return its interpreter. uv downloads a Python only if none is installed."""
    uv = install_uv()
    python = get_executable(environment.name)
    # A pyenv shim fails unless its version is active, so uv is given the installations themselves.
    pyenv_root = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    installations = sorted(pyenv_root.glob(f"versions/{environment.python_version}.*/bin"), reverse=True)
    search_path = os.pathsep.join([*map(str, installations), *os.get_exec_path()])
    variables = {"UV_SYSTEM_CERTS": "1", **os.environ, "PATH": search_path}
    if not python.exists():
        run_command(
            uv, "venv", "--quiet", "--clear", f"--python={environment.python_version}", python.parents[1], env=variables
        )
    requirements = (*environment.requirements, *extra_requirements)
    print(f"Installing or checking the packages of .venv/{environment.name}", file=sys.stderr, flush=True)
    run_command(uv, "pip", "install", "--quiet", "--python", python, *requirements, env=variables)
    return python


def run_deepsky(arguments: list[str]) -> None:
    prepare_environment(BLENDER_5)
    run_command(get_executable(BLENDER_5.name, "deepsky"), *arguments, cwd=Path.cwd())


def run_demo(arguments: list[str]) -> None:
    run_command(prepare_environment(BLENDER_5), ROOT / "tools" / "render_demo.py", *arguments, cwd=Path.cwd())


def run_tests(arguments: list[str]) -> None:
    """Run the remaining suites after a failure, and fail at the end."""
    suite_names = list(TEST_SUITES)
    if arguments and arguments[0] in TEST_SUITES:
        suite_names = [arguments.pop(0)]
    failed_names = []
    for name in suite_names:
        suite = TEST_SUITES[name]
        python = prepare_environment(suite.environment, "--group=test")
        test_paths = f"--override-ini=testpaths={' '.join(suite.default_paths)}"
        if subprocess.run(
            [python, "-m", "pytest", test_paths, *suite.pytest_arguments, *arguments], cwd=ROOT
        ).returncode:
            failed_names.append(name)
    if failed_names:
        sys.exit(f"Failed test suites: {', '.join(failed_names)}")


def copy_sources(names: tuple[str, ...], output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, output_directory / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy2(ROOT / name, output_directory)


def run_linters(_arguments: list[str]) -> None:
    python = prepare_environment(CORE, "--group=lint")
    configuration = ROOT / "pyproject.toml"
    run_command(python, "-m", "ruff", "check", ".")
    run_command(python, "-m", "ruff", "format", "--check", ".")
    # mypy and import-linter take a package's name from its directory, and the checkout may have any name.
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        copy_sources(SOURCE_PATHS, directory / "deepsky")
        run_command(get_executable(CORE.name, "lint-imports"), "--no-logo", configuration, cwd=directory)
        mypy_options = ("--config-file", configuration, "--cache-dir", ROOT / ".mypy_cache")
        run_command(python, "-m", "mypy", *mypy_options, "--package", "deepsky", cwd=directory)


def build_extension(arguments: list[str]) -> None:
    python = prepare_environment(BLENDER_5, "--group=extension")
    run_command(python, ROOT / "tools" / "build_extension.py", *arguments, cwd=Path.cwd())


def run_benchmark(arguments: list[str]) -> None:
    if arguments not in (["latency"], ["scaling"]):
        sys.exit(f"The benchmark name must be latency or scaling, not {' '.join(arguments)!r}.")
    python = prepare_environment(BLENDER_5, "--editable", ".[train]")
    run_command(python, f"tools/benchmark_{arguments[0]}.py")


def prepare_all_environments(_arguments: list[str]) -> None:
    prepare_environment(CORE, "--group=test", "--group=lint")
    for environment in (BLENDER_5, BLENDER_4):
        prepare_environment(environment, "--group=test")


TASKS = {
    "demo": run_demo,
    "deepsky": run_deepsky,
    "test": run_tests,
    "lint": run_linters,
    "zip": build_extension,
    "benchmark": run_benchmark,
    "setup": prepare_all_environments,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    TASKS[options.task](options.arguments)
