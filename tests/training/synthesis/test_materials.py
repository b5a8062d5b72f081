import numpy as np
import pytest
from deepsky.training.synthesis.materials import COLUMN_NAMES, KINDS, VARIANT_COUNT, make_materials


def get_column(name, is_night=False, texture_count=20):
    """Return each kind's variants in column `name`, with 10 surface textures."""
    table = make_materials(np.random.default_rng(0), 10, texture_count, is_night)
    return dict(zip(KINDS, table[:, COLUMN_NAMES.index(name)].reshape(-1, VARIANT_COUNT), strict=True))


@pytest.mark.parametrize("is_night", [False, True])
def test_the_table_has_physical_albedos(is_night):
    table = make_materials(np.random.default_rng(0), 10, 20, is_night)
    assert table.shape == (len(KINDS) * 256, 18)
    assert table.dtype == np.float32
    assert 0 < table[:, :6].min() < table[:, :6].max() < 0.9


@pytest.mark.parametrize(("kind", "low", "high"), [("asphalt", 0.07, 0.2), ("lawn", 0.07, 0.2), ("snow", 0.7, 0.9)])
def test_ground_albedos_are_in_their_usual_ranges(kind, low, high):
    assert low < np.median(get_column("green")[kind]) < high
    assert get_column("is_ground")[kind].all()


def test_only_lights_glow_and_only_at_night():
    assert not np.any(list(get_column("emission").values()))
    emissions = get_column("emission", is_night=True)
    assert {kind for kind, values in emissions.items() if values.any()} == {"glass", "lamp", "sign", "reflector"}
    assert not emissions["glass"].all()


def test_photo_crops_go_on_signs_and_never_on_the_ground():
    textures = get_column("texture")
    assert 10 <= textures["sign"].max() < 20
    assert max(textures[name].max() for name, kind in KINDS.items() if kind.is_ground) == 9
    assert get_column("texture", texture_count=10)["sign"].max() == 9


@pytest.mark.parametrize("surface_texture_count", [0, 6])
def test_an_invalid_surface_texture_count_is_rejected(surface_texture_count):
    with pytest.raises(ValueError, match=f"got {surface_texture_count}"):
        make_materials(np.random.default_rng(0), surface_texture_count, 5)
