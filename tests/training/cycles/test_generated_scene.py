import numpy as np
import pytest

pytest.importorskip("bpy")

from deepsky.model_runtime.geometry import equirectangular
from deepsky.model_runtime.geometry.camera import Camera, Viewpoint
from deepsky.model_runtime.imaging.colour import LUMA
from deepsky.model_runtime.lighting.environment import Lighting, Sun
from deepsky.training.evaluation.scenes.generated_scene import GeneratedScene
from deepsky.training.evaluation.scenes.layouts import LAYOUTS
from deepsky.training.evaluation.scenes.mesh_builder import Material, MeshBuilder, Surface

ALBEDO = 0.4
POLE_HEIGHT = 2
SUN = Sun(1.0, np.radians(45), np.array([9.0, 8.0, 7.0]))
VIEWPOINT = Viewpoint(Camera(1.0, np.radians(-80)), 1.0, np.array([0, -1.5, 9.0]), 0.0, 0.0)


def build_pole(mesh):
    mesh.add_box((0, 0, -1), (4000, 4000, 1), Surface(Material.MATTE, (ALBEDO,) * 3))
    mesh.add_tube((0, 0, 0), (0, 0, POLE_HEIGHT), 0.3, Surface(Material.MATTE, (0, 0, 0)))
    return 1, 1


@pytest.fixture(scope="module")
def environment():
    """A map with one bright column block 90° to the right of the sun."""
    sky = np.full((64, 128, 3), 0.2, np.float32)
    sky[16:32, 92:100] = 3
    return Lighting(sky, SUN)


@pytest.fixture(scope="module")
def generated(environment):
    generated = GeneratedScene(np.random.default_rng(0), build_pole, [], sample_count=16, bounce_count=1)
    generated.set_lighting(environment)
    return generated


def test_light_probe_reproduces_sky_and_is_relative_to_heading(generated, environment):
    probe = generated.render_light_probe(np.array([20, 0, 3]), heading=0.25)
    assert probe.sun.azimuth == pytest.approx(0.75)
    assert probe.irradiance() == pytest.approx(environment.irradiance(), rel=0.02)
    column_luminance = equirectangular.get_upper_hemisphere(probe.sky).sum(0) @ LUMA
    assert column_luminance.argmax() / len(column_luminance) == pytest.approx(0.75, abs=0.04)


def test_shadow_and_ground_radiance_match_lighting(generated, environment):
    image = generated.render_view(VIEWPOINT, 64)

    def get_ground_luminance(sunward_distance):
        point = sunward_distance * equirectangular.angles_to_direction(SUN.azimuth, 0.0)
        column, row = (64 * VIEWPOINT.project_points(point[None])[0]).astype(int)
        return image[row, column] @ LUMA

    lit_luminance = ALBEDO * environment.irradiance() @ LUMA / np.pi
    assert get_ground_luminance(1.5) == pytest.approx(lit_luminance, rel=0.12)
    assert get_ground_luminance(-0.9 * POLE_HEIGHT) < 0.25 * lit_luminance
    assert get_ground_luminance(-1.4 * POLE_HEIGHT) == pytest.approx(lit_luminance, rel=0.12)


@pytest.mark.parametrize("layout", dict.fromkeys(LAYOUTS))
def test_layout_has_valid_triangles_and_albedos(layout):
    builder = MeshBuilder(np.random.default_rng(0))
    assert min(layout(builder)) > 0
    assert len(builder.parts) > 10
    for part in builder.parts:
        assert np.isfinite(part.vertices).all()
        assert part.triangles.max() < len(part.vertices)
        assert 0 <= min(part.surface.colour) <= max(part.surface.colour) < 1
