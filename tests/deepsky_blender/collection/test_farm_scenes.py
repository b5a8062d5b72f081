import subprocess
import sys

import bpy
import numpy as np
import pytest
from deepsky.deepsky_blender.bpy_utils.camera_backgrounds import find_plate
from deepsky.deepsky_blender.collection.farm_scenes import get_farm_scenes
from fixtures.blender_scenes import PHOTO_NAMES, add_magenta_emitter, count_datablocks, find_magenta_centroid, to_8_bit

RENDER_SCRIPT = """
import bpy, sys
bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
for scene in [scene for scene in bpy.data.scenes if " Photos" in scene.name]:
    scene.render.filepath = "//farm/"
    bpy.ops.render.render(animation=True, scene=scene.name)
"""


def test_moved_farm_scenes_match_render_all(collection_scene, colmap_site, tmp_path, read_pixels):
    cloud = bpy.data.meshes["Points"]
    red_index = next(index for index, entry in enumerate(cloud.color_attributes[0].data) if entry.color[0] > 0.5)
    add_magenta_emitter(cloud.vertices[red_index].co)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.5, location=(0.8, 0, 0.5))
    settings = collection_scene.deepsky
    settings.ground.hide_render = True
    settings.photo = 1
    settings.exposure = 1
    settings.sun_elevation = 0.9
    bpy.ops.deepsky.render_all(directory=str(tmp_path / "local"))
    (tmp_path / "project").mkdir()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "project" / "job.blend"))
    moved_directory = (tmp_path / "project").rename(tmp_path / "moved")
    command = [sys.executable, "-c", RENDER_SCRIPT, moved_directory / "job.blend"]
    subprocess.run(command, check=True, capture_output=True)
    for frame, name in enumerate(PHOTO_NAMES, 1):
        local_render = to_8_bit(read_pixels((tmp_path / "local" / name).with_suffix(".png")))
        farm_render = read_pixels(moved_directory / "farm" / f"{frame:04}.png")
        photo = to_8_bit(read_pixels(colmap_site.photo_directory / name))
        # The proxy's trees can catch a stray ray from the objects.
        assert np.percentile(np.abs(local_render - photo)[:30], 99) <= 1
        difference = np.abs(to_8_bit(farm_render) - local_render)
        assert np.percentile(difference, 99.9) < 12
        assert difference.mean() < 0.15
        assert find_magenta_centroid(farm_render) == pytest.approx(colmap_site.red_point_pixels[name], abs=1)


def test_saving_propagates_added_and_unlinked_objects(collection_scene, tmp_path):
    get_farm_scenes(collection_scene)[0].collection.objects.link(bpy.data.objects.new("Mine", None))
    collection_scene.deepsky.collection.objects.link(bpy.data.objects.new("Statue", None))
    collection_scene.collection.objects.unlink(bpy.data.objects["Points"])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "scene.blend"))
    for scene in bpy.data.scenes:
        assert [name in scene.objects for name in ("Mine", "Statue", "Points")] == [True, True, False]


def test_second_save_reuses_snapshots(collection_scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job.blend"))
    snapshot_path = tmp_path / "job_deepsky" / "Scene" / "0003.json"
    expected = (count_datablocks(), snapshot_path.stat().st_mtime_ns)
    bpy.ops.wm.save_mainfile()
    assert (count_datablocks(), snapshot_path.stat().st_mtime_ns) == expected


def test_missing_file_is_reported_and_restored_and_user_file_is_kept(collection_scene, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job.blend"))
    plate_path = tmp_path / "job_deepsky" / "Scene" / "plate-0003.png"
    expected = plate_path.read_bytes()
    plate_path.unlink()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "job.blend"))
    settings = bpy.context.scene.deepsky
    assert "plate-0003.png: the file is missing" in settings.fault
    bpy.ops.wm.save_mainfile()
    assert (plate_path.read_bytes(), settings.fault) == (expected, "")
    plate_path.write_bytes(b"user data")
    bpy.ops.wm.save_mainfile()
    assert plate_path.read_bytes() == b"user data"
    assert "plate-0003.png: it exists" in settings.fault


def test_baking_frees_decoded_plates(collection_scene, tmp_path):
    plates = [find_plate(collection_scene, photo.camera) for photo in collection_scene.deepsky.photos]
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "job.blend"))
    assert len(list(tmp_path.rglob("plate-*"))) == len(plates)
    assert sum(plate.has_data for plate in plates) <= 1
