"""Modal operators, cancellation, undo and the worker process, which need a real window. See CONTRIBUTING.md."""

import os
import shutil
import signal
import subprocess
import warnings
from pathlib import Path

import pytest

TIMEOUT_SECONDS = 900
MAX_ATTEMPT_COUNT = 3
CRASH_STATUSES = (-signal.SIGSEGV, 128 + signal.SIGSEGV)


def run_scenario(archive_path, plate_path, directory):
    directory.mkdir()
    # Blender may run in a container that shares only the temporary directory.
    script_path = shutil.copy(Path(__file__).with_name("window_scenario.py"), directory)
    command = [os.environ["BLENDER"], "--factory-startup", "--enable-event-simulate", "--python", script_path]
    command += ["--", archive_path, shutil.copy(plate_path, directory), directory]
    if os.environ.get("DEEPSKY_TEST_SCREENSHOTS"):
        command.append("--screenshots")
    variables = os.environ | {"BLENDER_USER_RESOURCES": str(directory / "profile")}
    # The scenario ends without unregistering the add-on. An orphaned worker would hold the pipe until the timeout.
    return subprocess.run(
        command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=TIMEOUT_SECONDS
    )


@pytest.mark.skipif("BLENDER" not in os.environ, reason="Requires $BLENDER, a Blender binary with an X display")
def test_installed_extension_passes_window_scenario(extension_archive, sample, tmp_path):
    # Debian's Blender 5.2 sometimes crashes inside oneTBB after a file is loaded.
    for attempt in range(MAX_ATTEMPT_COUNT):
        result = run_scenario(extension_archive, sample, tmp_path / str(attempt))
        if result.returncode not in CRASH_STATUSES:
            break
        warnings.warn(f"Blender crashed in attempt {attempt + 1}:\n{result.stdout[-1000:]}", stacklevel=1)
    assert not result.returncode, result.stdout
    assert "The window scenario passed." in result.stdout
    assert "Traceback" not in result.stdout, f"A panel, gizmo or handler raised an exception:\n{result.stdout}"
