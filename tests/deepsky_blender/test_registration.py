import subprocess
import sys

import bpy

DOCUMENTED_CONTROLS = {
    *("sun_azimuth", "sun_elevation", "sun_intensity", "sun_reveal", "exposure", "warmth", "softness"),
    *("frames_sampled", "sharing", "photo", "use_scene_camera", "use_metadata"),
    *("eye_height", "gloss", "use_shade", "use_finish", "matte", "layers_path"),
}


def assert_distinct_tooltips(definitions):
    """A duplicate is a docstring inherited from a base class, or a copied description."""
    for definition in definitions:
        assert definition.description[:1].isupper(), definition.identifier
        assert len(definition.description.split()) > len(definition.name.split()), definition.identifier
    assert len({definition.description for definition in definitions}) == len(definitions)


def test_every_scene_control_has_distinct_tooltip(scene):
    definitions = scene.deepsky.bl_rna.properties
    controls = [entry for entry in definitions if entry.is_runtime and entry.name not in (entry.identifier, "Name")]
    assert {control.identifier for control in controls} >= DOCUMENTED_CONTROLS
    assert_distinct_tooltips(controls)


def test_every_operator_has_distinct_tooltip(scene):
    names = dir(bpy.ops.deepsky)
    assert {"estimate_lighting", "setup_composite", "remove_lighting"} <= set(names)
    assert_distinct_tooltips([getattr(bpy.ops.deepsky, name).get_rna_type() for name in names])


def test_register_imports_no_numeric_library():
    script = "import bpy, sys; before = {*sys.modules}; import deepsky; deepsky.register(); deepsky.unregister()\n"
    script += "print(*{*sys.modules} - before)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "deepsky.deepsky_blender.ui.panels" in modules
    assert not {"numpy", "onnxruntime", "OpenImageIO", "deepsky.model_runtime.geometry"} & set(modules)


def test_process_exits_without_unregister():
    result = subprocess.run([sys.executable, "-c", "import bpy, deepsky; deepsky.register()"], timeout=120)
    assert result.returncode == 0
