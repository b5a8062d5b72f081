import bpy
from fixtures.blender_scenes import fill_shade_mask
from fixtures.user_edits import save_and_reopen


def test_painted_mask_survives_estimate_and_remove(composite_scene):
    fill_shade_mask(composite_scene, 1)
    mask = composite_scene.deepsky.shade_mask
    bpy.ops.deepsky.estimate_lighting()
    assert min(composite_scene.deepsky.shade_mask.pixels[:]) == 1
    bpy.ops.deepsky.remove_lighting()
    assert mask.use_fake_user
    bpy.ops.deepsky.setup_composite()
    assert composite_scene.deepsky.shade_mask == mask


def test_painted_mask_survives_saving_and_another_plate(composite_scene, sample, small_plate_path, tmp_path):
    fill_shade_mask(composite_scene, 1)
    bpy.ops.deepsky.choose_plate(filepath=str(sample))
    settings = save_and_reopen(tmp_path).deepsky
    assert settings.shade_mask.pixels[0] < 1
    bpy.ops.deepsky.choose_plate(filepath=str(small_plate_path))
    assert min(settings.shade_mask.pixels[:]) == 1
