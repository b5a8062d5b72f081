"""The script that test_window.py runs inside Blender. It simulates input, and takes the manual's screenshots.

Arguments after `--`: the extension zip, the plate and the output directory, and optionally `--screenshots`. Each
generator yields to let Blender process events, and a timer resumes it.
"""

import math
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy_extras.object_utils import world_to_camera_view
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Vector

ARCHIVE_PATH, PLATE_PATH, OUTPUT_DIRECTORY = (
    Path(argument).resolve() for argument in sys.argv[sys.argv.index("--") + 1 :][:3]
)
HAS_SCREENSHOTS = "--screenshots" in sys.argv
SHADOW_POINTS = [(0.642, 0.457), (0.645, 0.255), (0.79, 0.462)]
Steps = Iterator[None]


def get_view_context(region_type: str = "WINDOW") -> dict[str, Any]:
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    return {
        "window": window,
        "area": area,
        "region": next(region for region in area.regions if region.type == region_type),
    }


def call_operator(operator: Any, *arguments: Any, **options: Any) -> None:
    with bpy.context.temp_override(**get_view_context()):
        operator(*arguments, **options)


def wait_until(condition: Callable[[], Any] = lambda: True, timeout_seconds: float = 180, step_count: int = 3) -> Steps:
    deadline = time.monotonic() + timeout_seconds
    yield from [None] * step_count
    while not condition():
        assert time.monotonic() < deadline, f"Condition not met within {timeout_seconds} s"
        yield None


def send_event(event_type: str, value: str, x: float, y: float, **keys: bool) -> Steps:
    get_view_context()["window"].event_simulate(event_type, value, x=round(x), y=round(y), **keys)
    yield from wait_until()


def click_at(x: float, y: float) -> Steps:
    for event_type, value in (("MOUSEMOVE", "NOTHING"), ("LEFTMOUSE", "PRESS"), ("LEFTMOUSE", "RELEASE")):
        yield from send_event(event_type, value, x, y)


def plate_to_window(u: float, v: float) -> tuple[float, float]:
    scene = bpy.context.scene
    region = get_view_context()["region"]
    top_right, _, bottom_left, _ = (
        location_3d_to_region_2d(region, region.data, scene.camera.matrix_world @ corner)
        for corner in scene.camera.data.view_frame(scene=scene)
    )
    size = top_right - bottom_left
    return region.x + bottom_left.x + u * size.x, region.y + top_right.y - v * size.y


def sidebar_to_window(top_offset: float) -> tuple[float, float]:
    region = get_view_context("UI")["region"]
    return region.x + region.width * 0.4, region.y + region.height - top_offset


def save_screenshot(name: str) -> None:
    """With ImageMagick, because Blender's own screenshots are black under Xvfb."""
    subprocess.run(["import", "-window", "root", "-depth", "8", OUTPUT_DIRECTORY / f"{name}.png"], check=True)


def capture_window(name: str) -> Steps:
    yield from wait_until()
    if HAS_SCREENSHOTS:
        save_screenshot(name)


def pick_points(operator: Any, points: list[tuple[float, float]], screenshot_name: str = "") -> Steps:
    call_operator(operator, "INVOKE_DEFAULT", True)
    yield from wait_until()
    for point in points:
        if screenshot_name and point == points[-1]:
            yield from send_event("MOUSEMOVE", "NOTHING", *plate_to_window(*point))
            yield from capture_window(screenshot_name)
        yield from click_at(*plate_to_window(*point))


def drag_through(points: list[tuple[float, float]], end_event: tuple[str, str] = ("LEFTMOUSE", "RELEASE")) -> Steps:
    yield from send_event("MOUSEMOVE", "NOTHING", *points[0])
    yield from send_event("LEFTMOUSE", "PRESS", *points[0])
    for point in points[1:]:
        yield from send_event("MOUSEMOVE", "NOTHING", *point)
    yield from send_event(*end_event, *points[-1])


def type_into_dialog(digit: int, screenshot_name: str) -> Steps:
    """Replace the text of the dialog's focused field, and confirm."""
    yield from capture_window(screenshot_name)
    event_type = ("ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")[digit]
    get_view_context()["window"].event_simulate(event_type, "PRESS", unicode=str(digit))
    for _ in range(2):
        get_view_context()["window"].event_simulate("RET", "PRESS")
        get_view_context()["window"].event_simulate("RET", "RELEASE")
        yield from wait_until()


def undo_step() -> Steps:
    call_operator(bpy.ops.ed.undo)
    yield from wait_until()


def show_sidebar() -> Steps:
    get_view_context()["area"].spaces.active.show_region_ui = True
    yield from wait_until()
    get_view_context("UI")["region"].active_panel_category = "Deep Sky"


def get_settings() -> Any:
    return bpy.context.scene.deepsky


def is_idle() -> bool:
    return not get_view_context()["window"].modal_operators


def find_worker_ids() -> list[int]:
    """Return the process IDs of Blender's live workers. A process that has exited has an empty command line."""
    process_ids = []
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{os.getpid()}\n" in (directory / "status").read_text()
            if is_child and b"worker/__main__.py" in (directory / "cmdline").read_bytes():
                process_ids.append(int(directory.name))
    return process_ids


def signal_workers(signal_number: int) -> None:
    for process_id in find_worker_ids():
        os.kill(process_id, signal_number)


def hover_over_property(name: str) -> Generator[None, None, tuple[float, float]]:
    """Return the window position of a sidebar property. The rows above it depend on the estimate."""
    for top_offset in range(270, 460, 14):
        position = sidebar_to_window(top_offset)
        yield from send_event("MOUSEMOVE", "NOTHING", *position)
        with bpy.context.temp_override(**get_view_context("UI")):
            if bpy.context.property and bpy.context.property[1] == f"deepsky.{name}":
                return position
    raise AssertionError(f"The sidebar has no property {name}")


def check_installation() -> Steps:
    bpy.ops.extensions.package_install_files(filepath=str(ARCHIVE_PATH), repo="user_default", enable_on_install=True)
    yield from send_event("ESC", "PRESS", 400, 400)
    yield from show_sidebar()
    bpy.data.objects["Cube"].scale = (0.4, 0.4, 0.4)
    bpy.data.objects.remove(bpy.data.objects["Light"])
    call_operator(bpy.ops.deepsky.choose_plate, "INVOKE_DEFAULT", True, filepath=str(PLATE_PATH))
    get_view_context()["region"].data.view_camera_zoom = 12
    get_view_context()["region"].data.view_camera_offset = (0.07, 0)
    yield from capture_window("plate")


def check_worker_interruption() -> Steps:
    """A new worker is paused while it loads the networks, so each interruption arrives during a call."""
    for should_kill in (False, True):
        signal_workers(signal.SIGKILL)
        yield from wait_until(lambda: not find_worker_ids())
        call_operator(bpy.ops.deepsky.estimate_lighting, "INVOKE_DEFAULT", True)
        yield from wait_until(find_worker_ids, step_count=0)
        signal_workers(signal.SIGSTOP)
        if should_kill:
            yield from wait_until(lambda: signal_workers(signal.SIGKILL) or is_idle())
            yield from capture_window("worker_error")
        yield from send_event("ESC", "PRESS", 400, 400)
        yield from wait_until(is_idle)
        assert not find_worker_ids(), f"The worker is still running, with {should_kill=}"
        assert not get_settings().token, f"The estimate was not cancelled, with {should_kill=}"


def check_estimate_undo() -> Steps:
    yield from click_at(*sidebar_to_window(82))
    yield from wait_until(lambda: get_settings().token)
    call_operator(bpy.ops.ed.undo)
    yield from wait_until(lambda: not get_settings().token and bpy.context.scene.world.name == "World")
    call_operator(bpy.ops.ed.redo)
    yield from wait_until(lambda: get_settings().token)
    call_operator(bpy.ops.deepsky.estimate_lighting, "INVOKE_DEFAULT", True)
    call_operator(bpy.ops.ed.undo)
    yield from wait_until(is_idle)
    assert not get_settings().token, "a late result was kept after undo"
    call_operator(bpy.ops.ed.redo)


def check_slider_undo() -> Steps:
    # With a known camera and sun, the later clicks do not depend on the estimator's weights.
    call_operator(bpy.ops.deepsky.set_focal_length, "EXEC_DEFAULT", True, focal_length=28)
    call_operator(bpy.ops.deepsky.set_horizon, "EXEC_DEFAULT", True, first=(0.1, 0.33), second=(0.9, 0.33))
    foot, top, tip = SHADOW_POINTS
    call_operator(bpy.ops.deepsky.match_shadow, "EXEC_DEFAULT", True, first=foot, second=top, third=tip)
    yield from capture_window("sliders")
    for name in ("sun_azimuth", "sun_elevation", "sun_intensity"):
        x, y = yield from hover_over_property(name)
        initial_value = getattr(get_settings(), name)
        world = get_settings().world.node_tree
        pixels = world.nodes["Decoded Sky"].image.pixels[:]
        yield from send_event("LEFTMOUSE", "PRESS", x, y)
        for step in range(1, 5):
            yield from send_event("MOUSEMOVE", "NOTHING", x + 12 * step, y)
        yield from send_event("LEFTMOUSE", "RELEASE", x + 48, y)
        assert getattr(get_settings(), name) != initial_value, f"{name} did not move"
        call_operator(bpy.ops.ed.undo)
        yield from wait_until()
        assert get_settings().world.node_tree.nodes["Decoded Sky"].image.pixels[:] == pixels, "undo lost the sky"


def check_point_picking() -> Steps:
    call_operator(bpy.ops.deepsky.setup_composite, "INVOKE_DEFAULT", True)
    yield from wait_until(is_idle, step_count=0)
    assert get_view_context()["area"].spaces.active.shading.type == "RENDERED"
    get_view_context()["area"].spaces.active.shading.type = "SOLID"  # Faster without a GPU.
    yield from pick_points(bpy.ops.deepsky.place_object, [(0.55, 0.72)])
    base = world_to_camera_view(
        bpy.context.scene, get_settings().camera, bpy.data.objects["Cube"].location - Vector((0, 0, 0.4))
    )
    assert abs(base.x - 0.55) + abs(1 - base.y - 0.72) < 0.01, "the cube is not where the click was"
    tools = {
        "match_grey_point": [(0.15, 0.7)],
        "match_shadow": SHADOW_POINTS,
        "match_shade": [(0.15, 0.7), (0.02, 0.66)],
        "set_horizon": [(0.1, 0.35), (0.9, 0.35)],
    }
    for name, points in tools.items():
        initial_value = get_settings().token
        yield from pick_points(getattr(bpy.ops.deepsky, name), points, name)
        assert get_settings().token != initial_value, f"{name} did nothing"
    yield from pick_points(bpy.ops.deepsky.set_scale, [(0.3, 0.8), (0.6, 0.8)])
    yield from type_into_dialog(1, "known_length")
    yield from pick_points(bpy.ops.deepsky.draw_catcher, [(0.7, 0.47), (0.95, 0.56), (0.8, 0.25)])
    assert abs(get_settings().eye_height - 1.6) > 0.01 and "Catcher" in bpy.data.objects
    for _ in range(5):
        call_operator(bpy.ops.ed.undo)
        yield from wait_until()
    assert "Catcher" not in bpy.data.objects and get_settings().has_composite


def check_sun_gizmo() -> Steps:
    cube = bpy.data.objects["Cube"]
    initial_azimuth = get_settings().sun_azimuth
    top = cube.location + Vector((0, 0, 0.4))

    def get_tip_in_window() -> tuple[float, float]:
        direction = get_settings().lamp.rotation_euler.to_matrix().col[2]
        u, v, _ = world_to_camera_view(
            bpy.context.scene, bpy.context.scene.camera, top - direction * top.z / direction.z
        )
        return plate_to_window(u, 1 - v)

    path = [get_tip_in_window(), plate_to_window(0.6, 0.85), plate_to_window(0.4, 0.85)]
    yield from drag_through(path, ("ESC", "PRESS"))
    yield from send_event("LEFTMOUSE", "RELEASE", *path[-1])
    assert get_settings().sun_azimuth == initial_azimuth, "Esc did not restore the sun"
    yield from drag_through(path)
    yield from capture_window("gizmo")
    assert math.dist(get_tip_in_window(), path[-1]) < 3, "the shadow's tip did not follow the cursor"
    yield from undo_step()
    assert get_settings().sun_azimuth == initial_azimuth, "undo did not restore the sun"


def check_camera_tools() -> Steps:
    initial_state = (get_settings().eye_height, get_settings().token)
    yield from pick_points(bpy.ops.deepsky.set_known_height, SHADOW_POINTS[:2])
    yield from type_into_dialog(9, "known_height")
    assert get_settings().eye_height > 2 * initial_state[0], "the typed height was not applied"
    yield from undo_step()
    call_operator(bpy.ops.deepsky.set_focal_length, "INVOKE_DEFAULT", True)
    yield from type_into_dialog(9, "focal_length")
    assert abs(bpy.context.scene.camera.data.lens - 9) < 1e-3
    yield from undo_step()
    for should_cancel in (True, False):
        call_operator(bpy.ops.deepsky.match_vanishing_lines, "INVOKE_DEFAULT", True, axes="YX")
        for line in (((0.3, 0.9), (0.2, 0.6)), ((0.9, 0.9), (0.5, 0.6)), ((0.1, 0.9), (0.6, 0.8))):
            yield from drag_through([plate_to_window(*point) for point in line])
        if should_cancel:
            yield from capture_window("vanishing_lines")
            yield from send_event("ESC", "PRESS", 400, 400)
        else:
            yield from drag_through([plate_to_window(0.1, 0.6), plate_to_window(0.6, 0.553)])
        assert (get_settings().token == initial_state[1]) == should_cancel
    yield from undo_step()
    assert (get_settings().eye_height, get_settings().token) == initial_state, "undo did not restore the camera"


def capture_manual_images() -> Steps:
    scene = bpy.context.scene
    scene.cycles.preview_samples = 16
    overlay = get_view_context()["area"].spaces.active.overlay
    for name in ("floor", "axis_x", "axis_y", "cursor", "relationship_lines"):
        setattr(overlay, f"show_{name}", False)
    # Without a GPU, only a small region reaches full resolution in time.
    scene.render.use_border = True
    for name, value in (("min_x", 0.42), ("max_x", 0.82), ("min_y", 0.17), ("max_y", 0.53)):
        setattr(scene.render, f"border_{name}", value)
    scene.cycles.use_denoising = False
    get_view_context()["area"].spaces.active.shading.type = "RENDERED"
    started = time.monotonic()
    yield from wait_until(lambda: time.monotonic() > started + 30)
    yield from capture_window("panel")
    scene.render.use_border = False
    get_view_context()["area"].spaces.active.shading.type = "SOLID"
    # Close the Light panel, and open Output and the lens section.
    for top_offset in (115, 397, 366):
        yield from click_at(*sidebar_to_window(top_offset))
    yield from capture_window("output")
    for top_offset in (366, 115):
        yield from click_at(*sidebar_to_window(top_offset))


def check_render_and_reopen() -> Steps:
    scene = bpy.context.scene
    scene.cycles.samples = 2
    scene.cycles.use_denoising = False
    scene.render.filepath = str(OUTPUT_DIRECTORY / "render.png")
    scene.render.resolution_percentage = 50
    bpy.ops.render.render(write_still=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(OUTPUT_DIRECTORY / "scene.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(OUTPUT_DIRECTORY / "scene.blend"))
    yield from wait_until()
    get_settings().sun_elevation = 0.3
    assert abs(get_settings().lamp.rotation_euler.x - 0.3 + 1.5708) < 1e-3


def check_shade_painting() -> Steps:
    mask = get_settings().shade_mask
    manager = bpy.context.window_manager
    call_operator(bpy.ops.deepsky.paint_shade, "INVOKE_DEFAULT")
    yield from wait_until(lambda: len(manager.windows) > 1)
    yield from wait_until()
    window = manager.windows[-1]
    for event_type, value, x_offset in (
        ("MOUSEMOVE", "NOTHING", 0),
        ("LEFTMOUSE", "PRESS", 0),
        ("MOUSEMOVE", "NOTHING", 60),
        ("LEFTMOUSE", "RELEASE", 60),
    ):
        window.event_simulate(event_type, value, x=window.width // 2 + x_offset, y=window.height // 2)
        yield from wait_until()
    yield from capture_window("paint")
    assert mask.is_dirty, "the brush did not paint"
    with bpy.context.temp_override(window=window):
        bpy.ops.wm.window_close()
    yield from wait_until()


def has_rendered(count: int) -> bool:
    return len(list(OUTPUT_DIRECTORY.glob("photos/*.png"))) >= count


def check_collection() -> Steps:
    scene = bpy.context.scene
    for index in range(3):
        camera_object = get_settings().camera.copy()
        camera_object.name = f"Photo {index + 1}"
        camera_object.data = camera_object.data.copy()
        del camera_object["deepsky"], camera_object.data["deepsky"]
        camera_object.rotation_euler.z += 0.05 * index
        scene.collection.objects.link(camera_object)
    get_settings().own_camera.data.background_images.clear()
    call_operator(bpy.ops.deepsky.estimate_all, "INVOKE_DEFAULT", True)
    yield from wait_until(lambda: len(get_settings().photos) == 3)
    yield from click_at(*sidebar_to_window(202))
    yield from send_event("MOUSEMOVE", "NOTHING", 400, 100)
    yield from capture_window("photos")
    assert scene.camera.name == "Photo 2", "the list did not switch the camera"
    bpy.context.preferences.view.render_display_type = "NONE"
    scene.cycles.samples = 1
    for count in (1, 3):
        call_operator(bpy.ops.deepsky.render_all, "INVOKE_DEFAULT", True, directory=str(OUTPUT_DIRECTORY / "photos"))
        yield from wait_until(partial(has_rendered, count))
        yield from send_event("ESC", "PRESS", 400, 400)
        yield from wait_until(is_idle)
        assert not has_rendered(count + 1), "Esc did not stop Render All"
    bpy.ops.wm.save_mainfile()
    assert bpy.data.scenes["Scene Photos"].frame_end == 3


def check_camera_solve() -> Steps:
    bpy.ops.wm.read_homefile()
    yield from wait_until()
    for index in range(1, 19):
        crop = f"400x300+{7 * index}+80"
        subprocess.run(
            ["convert", PLATE_PATH, "-crop", crop, "+repage", OUTPUT_DIRECTORY / f"pan{index:02}.png"], check=True
        )
    call_operator(bpy.ops.deepsky.choose_plate, filepath=str(OUTPUT_DIRECTORY / "pan01.png"), is_sequence=True)
    get_settings().frames_sampled = 2
    call_operator(bpy.ops.deepsky.estimate_lighting, "EXEC_DEFAULT", True)
    yield from show_sidebar()
    yield from capture_window("clip")
    window = get_view_context()["window"]
    area_types = [area.type for area in window.screen.areas]
    for should_cancel in (True, False):
        call_operator(bpy.ops.deepsky.solve_camera, "INVOKE_DEFAULT", True)
        if should_cancel:
            yield from wait_until(lambda: len(bpy.data.movieclips) > 1, step_count=0)
            yield from send_event("ESC", "PRESS", 400, 400)
        yield from wait_until(is_idle)
        assert ("Solved Camera" in bpy.data.objects) != should_cancel, f"{should_cancel=}"
        assert len(bpy.data.movieclips) == 1 and [area.type for area in window.screen.areas] == area_types
    yield from undo_step()
    assert bpy.context.scene.camera.name == "Camera" and get_settings().token


def advance_scenario(steps: Steps) -> float:
    try:
        next(steps)
    except StopIteration:
        print("The window scenario passed.", flush=True)
        os._exit(0)
    except Exception:
        traceback.print_exc()
        save_screenshot("failure")
        os._exit(1)
    return 0.05


def run_scenario() -> Steps:
    bpy.context.preferences.system.viewport_aa = "OFF"  # Faster without a GPU.
    yield from wait_until()
    for run_steps in (
        check_installation,
        check_worker_interruption,
        check_estimate_undo,
        check_slider_undo,
        check_point_picking,
        check_sun_gizmo,
        check_camera_tools,
        *([capture_manual_images] if HAS_SCREENSHOTS else []),
        check_render_and_reopen,
        check_shade_painting,
        check_collection,
        check_camera_solve,
    ):
        print(f"{time.strftime('%X')} {run_steps.__name__}", flush=True)
        yield from run_steps()
    assert "onnxruntime" not in sys.modules, "inference ran in Blender's process"
    assert len(find_worker_ids()) == 1, "exactly one worker must be running"


OUTPUT_DIRECTORY.mkdir(exist_ok=True)
bpy.app.timers.register(partial(advance_scenario, run_scenario()), first_interval=1, persistent=True)
