import bpy
import numpy as np
import OpenImageIO
import pytest
from deepsky.deepsky_blender.bpy_utils.colour_management import create_data_image
from deepsky.deepsky_blender.builders.object_placement import add_pawn
from fixtures.blender_scenes import get_default_position, to_8_bit

COLOUR_LAYERS = ("", "object.", "ungraded.", "shadow.", "matte.", "plate.")
EXPECTED_CHANNELS = {
    *(f"{layer}{channel}" for layer in COLOUR_LAYERS for channel in "RGBA"),
    *(f"CryptoObject0{index}.{channel}" for index in range(3) for channel in "rgba"),
    "depth.V",
}


@pytest.fixture
def render_layers(composite_scene, render_scene, tmp_path):
    """A function that renders a pawn, and returns the composite, the EXR's layers by name and its specification."""
    add_pawn(composite_scene).location = get_default_position(composite_scene)
    composite_scene.cycles.samples = 2
    composite_scene.deepsky.layers_path = str(tmp_path / "layers")

    def render_layers():
        composite = render_scene()
        file = OpenImageIO.ImageInput.open(str(tmp_path / "layers0001.exr"))
        specification = file.spec()
        channels = dict(zip(specification.channelnames, np.moveaxis(file.read_image(), -1, 0), strict=True))
        file.close()
        assert set(channels) == EXPECTED_CHANNELS
        layers = {
            layer.rstrip("."): np.stack([channels[layer + channel] for channel in "RGBA"], -1)
            for layer in COLOUR_LAYERS
        }
        return composite, layers | {"depth": channels["depth.V"], "id": channels["CryptoObject00.r"]}, specification

    return render_layers


def test_documented_formula_rebuilds_composite(composite_scene, render_layers):
    settings = composite_scene.deepsky
    settings.matte = create_data_image("Matte", np.tile(np.linspace(0, 1, 16)[:, None], (8, 1, 3)))
    settings.finish_grain = 6
    settings.finish_softness = 1.5
    settings.shadow_density = 1.2
    bpy.ops.deepsky.setup_composite()
    composite, layers, specification = render_layers()
    plate, shadow, matte, colour = (layers[name][..., :3] for name in ("plate", "shadow", "matte", "object"))
    visible = 1 - matte
    rebuilt = visible * colour + (1 - visible * layers["object"][..., 3:]) * (matte + visible * shadow) * plate
    assert matte.min() < 0.1 and matte.max() > 0.9 and shadow.min() < 0.5
    assert np.abs(to_8_bit(rebuilt) - to_8_bit(composite)).max() <= 1
    assert np.abs(to_8_bit(layers[""][..., :3]) - to_8_bit(composite)).max() <= 1

    is_object = layers["ungraded"][..., 3] == 1
    position = np.array(composite_scene.camera.matrix_world.inverted()) @ (*get_default_position(composite_scene), 1)
    assert np.median(layers["depth"][is_object]) == pytest.approx(-position[2], abs=0.4)
    assert np.median(layers["id"][is_object]) not in (0, layers["id"][-1, 0])
    names = [entry.value for entry in specification.extra_attribs if entry.name.endswith("/name")]
    assert names == ["CryptoObject"]


def test_finish_sliders_start_at_measured_values_and_leave_ungraded_layer(composite_scene, render_layers):
    settings = composite_scene.deepsky
    measured = (settings.measured_grain, settings.measured_softness, 1)
    assert (settings.finish_grain, settings.finish_softness, settings.shadow_density) == measured
    _, initial, _ = render_layers()
    settings.finish_grain = 20
    settings.shadow_density = 0.5
    _, grainy, _ = render_layers()
    assert np.array_equal(grainy["ungraded"], initial["ungraded"])
    assert grainy["shadow"] == pytest.approx((1 + initial["shadow"]) / 2, abs=1e-5)
    difference = to_8_bit(grainy["object"][..., 1]) - to_8_bit(initial["object"][..., 1])
    assert 10 < difference[initial["object"][..., 3] > 0.99].std() < 30
    settings.finish_softness = 3
    _, soft, _ = render_layers()
    assert (soft["object"][..., 3] > 0.02).sum() > 1.3 * (initial["object"][..., 3] > 0.02).sum()
    for name in ("finish_grain", "finish_softness", "shadow_density"):
        bpy.ops.deepsky.reset_slider(slider=name)
    assert (settings.finish_grain, settings.finish_softness, settings.shadow_density) == measured
    assert np.array_equal(render_layers()[1]["object"], initial["object"])
    bpy.ops.deepsky.remove_lighting()
    assert not composite_scene.view_layers[0].use_pass_cryptomatte_object
