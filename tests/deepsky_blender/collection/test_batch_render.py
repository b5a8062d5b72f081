import io
from itertools import islice

import bpy
import pytest
from deepsky.deepsky_blender.collection.batch_render import render_all_job
from PIL import Image


def test_render_all_resumes_and_rejects_unknown_files(collection_scene, tmp_path):
    job = render_all_job(collection_scene, tmp_path)
    list(islice(job, 3))
    job.close()
    timestamps = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.png")}
    bpy.ops.deepsky.render_all(directory=str(tmp_path))
    assert (len(timestamps), len(list(tmp_path.glob("*.png")))) == (2, 4)
    assert {path: path.stat().st_mtime_ns for path in timestamps} == timestamps
    (tmp_path / "deepsky-renders.json").unlink()
    (tmp_path / "bent.png").write_bytes(b"user data")
    with pytest.raises(RuntimeError, match=r"bent\.png"):
        bpy.ops.deepsky.render_all(directory=str(tmp_path))
    assert (tmp_path / "bent.png").read_bytes() == b"user data"


def test_render_all_writes_layers_for_every_photo(collection_scene, tmp_path):
    collection_scene.deepsky.layers_path = str(tmp_path / "take.2-.exr")
    bpy.ops.deepsky.render_all(directory=str(tmp_path / "renders"))
    expected = [f"take.2-{number:04}-" for number in range(1, 5)]
    assert sorted(path.name[:12] for path in tmp_path.glob("*.exr")) == expected
    bpy.ops.deepsky.render_all(directory=str(tmp_path / "second"))
    layers_path = min(tmp_path.glob("*.exr"))
    layers_path.write_bytes(b"user data")
    with pytest.raises(RuntimeError, match=layers_path.name):
        bpy.ops.deepsky.render_all(directory=str(tmp_path / "second"))
    assert layers_path.read_bytes() == b"user data"


def test_rerun_replaces_only_unchanged_renders(collection_scene, tmp_path):
    collection_scene.cycles.samples = 1
    for name in ("bent.png", "c.png"):
        (tmp_path / name).write_bytes(name.encode())
    # The manifest of a run of release 0.1 that stopped after its first photo.
    (tmp_path / "deepsky-renders.json").write_text('{"written": ["bent.png", "c.png"], "done": ["bent.png"]}')
    bpy.ops.deepsky.render_all(directory=str(tmp_path))
    assert (tmp_path / "bent.png").read_bytes() == b"bent.png"
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    expected = (tmp_path / "c.png").read_bytes()
    marker = collection_scene.timeline_markers.new("Shot", frame=1)
    marker.camera = bpy.data.objects["bent.png"]
    bpy.ops.deepsky.render_all(directory=str(tmp_path))
    assert (tmp_path / "bent.png").read_bytes().startswith(b"\x89PNG")
    assert marker.camera.name == "bent.png"
    assert Image.open(tmp_path / "c.png").tobytes() == Image.open(io.BytesIO(expected)).tobytes()
    (tmp_path / "c.png").write_bytes(b"retouched")
    with pytest.raises(RuntimeError, match=r"c\.png: it exists"):
        bpy.ops.deepsky.render_all(directory=str(tmp_path))
    assert (tmp_path / "c.png").read_bytes() == b"retouched"
