import numpy as np
import pytest
import torch
from deepsky.training.rendering.integrator import SKY_LOG_DEPTH, SKY_SIZE
from deepsky.training.rendering.renderer import Renderer, Views, pack_materials, pack_textures
from deepsky.training.rendering.skies import compute_irradiance, create_procedural_skies
from deepsky.training.synthesis.materials import COLUMN_NAMES, VARIANT_COUNT
from deepsky.training.synthesis.mesh import Mesh
from deepsky.training.synthesis.packing import CAMERA_COUNT, Scene
from deepsky.training.synthesis.world import assemble_world
from fixtures import reference_scene as reference

SAMPLE_FRAME_COUNT = 16


def create_world():
    cube = Mesh()
    cube.add_boxes([0, 0, 0], [1, 1, 1])
    ground = np.column_stack([np.diag([reference.GROUND_SIZE, reference.GROUND_SIZE, 1]), [0, 0, -0.5]])
    box = np.column_stack([np.eye(3) * reference.BOX_SIZE, reference.BOX_CENTRE])
    zeros = np.zeros(2, int)
    return assemble_world([cube], [Scene(zeros, np.stack([ground, box]), zeros, zeros, np.zeros((CAMERA_COUNT, 3)))])


def repeat(value):
    tensor = torch.tensor(value)
    return tensor.expand(SAMPLE_FRAME_COUNT, *tensor.shape)


@pytest.fixture(scope="module")
def passes():
    materials = np.zeros((VARIANT_COUNT, len(COLUMN_NAMES)), np.float32)
    materials[:, :6] = reference.ALBEDO * 2
    materials[:, COLUMN_NAMES.index("roughness")] = 0.5
    materials[:, COLUMN_NAMES.index("is_ground")] = 1
    sky = torch.tensor(reference.SKY_RADIANCE).expand(1, *SKY_SIZE, 3)
    renderer = Renderer(create_world(), pack_textures(torch.full((1, 3, 256, 256), 0.5)), sky)
    views = Views(
        scene_index=repeat(0),
        position=repeat(reference.CAMERA_POSITION),
        right=repeat([reference.HALF_WIDTH, 0, 0]),
        up=repeat([0, 0, reference.HALF_WIDTH * reference.HEIGHT / reference.WIDTH]),
        forward=repeat([0, 1, 0]),
        sky_index=repeat(0),
        sun=repeat(reference.SUN_DIRECTION),
        sun_azimuth=repeat(np.arctan2(*reference.SUN_DIRECTION[:2])),
        sun_radius=repeat(0.005),
        sun_energy=repeat(reference.SUN_ENERGY),
        is_lamp=repeat(False),
        ambient=repeat(reference.SKY_RADIANCE),
        fill=repeat([0.1, 0.1, 0.1]),
        haze=repeat(0.0),
        seed=torch.arange(SAMPLE_FRAME_COUNT),
    )
    return renderer.render(views, pack_materials(materials), reference.HEIGHT, reference.WIDTH)


def test_radiance_matches_cycles(passes):
    expected = np.load(reference.CYCLES_RENDER_PATH)
    actual = passes.radiance.mean(0).permute(1, 2, 0).numpy()
    is_solid = passes.masks[:, 0].mean(0).numpy() == 0
    is_shaded = is_solid & (passes.masks[:, 1].mean(0).numpy() == 0)
    assert is_shaded.sum() > 150
    assert np.abs(actual - expected)[is_solid].mean() < 0.03 * expected[is_solid].mean()
    np.testing.assert_allclose(actual[is_shaded].mean(0), expected[is_shaded].mean(0), rtol=0.04)


def test_labels_match_geometry(passes):
    box_pixel = (slice(None), slice(None), 18, 38)
    np.testing.assert_allclose(passes.log_depth[box_pixel].exp(), 5, rtol=1e-3)
    np.testing.assert_allclose(passes.normal[box_pixel].mean(0), [0, -1, 0], atol=1e-3)
    np.testing.assert_allclose(passes.albedo[box_pixel].mean(0), reference.ALBEDO, rtol=1e-3)
    assert passes.masks[box_pixel].mean(0).tolist() == [0, 0, 1]
    assert passes.masks[:, :, 0, 0].mean(0).tolist() == [1, 0, 0]
    assert passes.log_depth[0, 0, 0, 0] == SKY_LOG_DEPTH
    assert passes.masks[:, 1, -1, -1].mean() == 1


def test_light_probe_sees_open_sky_and_sun(passes):
    expected = np.pi * np.array(reference.SKY_RADIANCE)
    np.testing.assert_allclose(compute_irradiance(passes.light_probe).mean(0), expected, rtol=0.01)
    assert passes.is_sun_visible.all()


def test_normalized_skies_have_unit_irradiance():
    torch.manual_seed(0)
    skies = create_procedural_skies(4).normalize()
    irradiance = compute_irradiance(skies.radiance) + skies.sun_energy * skies.sun_elevation.sin()[:, None]
    assert skies.radiance.min() > 0
    np.testing.assert_allclose(irradiance @ torch.tensor([0.2126, 0.7152, 0.0722]), 1, rtol=1e-3)
