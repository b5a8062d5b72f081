import numpy as np
from deepsky.model_runtime.reconstruction.proxy_mesh import build_proxy
from deepsky.model_runtime.reconstruction.wall_extension import extend_walls
from fixtures.box_scenes import ASPECT, BoxScene


def test_proxy_is_cut_at_edges_and_projects_onto_plate():
    scene = BoxScene()
    proxy = build_proxy(scene.reconstruct(), scene.trace_image(768).pixels)
    for mesh in (proxy.surface, proxy.rim):
        assert len(mesh.faces) > 100
        assert np.allclose(scene.camera.project_directions(mesh.positions, ASPECT), mesh.image_points)
        assert mesh.positions[:, 2].min() > -1.05
        corners = mesh.positions[mesh.faces]
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
        assert ((normals * corners.mean(1)).sum(1) < 0).all()
        assert np.ptp(np.log(corners[..., 1]), axis=1).max() < 0.7
    assert proxy.matte.shape == (768, 1024)


def test_unsure_surfaces_recede():
    scene = BoxScene()
    pixels = scene.trace_image().pixels
    sure, unsure = (build_proxy(scene.reconstruct(error=error), pixels).surface for error in (0.02, 1.6))
    assert 2.9 < sure.positions[:, 1].min() < 3.2
    assert unsure.positions[:, 1].min() > 4


def test_open_ground_has_no_near_faces():
    scene = BoxScene(())
    proxy = build_proxy(scene.reconstruct(), scene.trace_image().pixels)
    assert proxy.surface.positions[:, 1].min(initial=np.inf) > 30
    assert proxy.rim.positions[:, 1].min(initial=np.inf) > 30


def test_tall_wall_continues_outside_frame():
    scene = BoxScene()
    positions = np.concatenate([mesh.positions for mesh in extend_walls(scene.reconstruct())])
    assert np.allclose(positions[:, 1], 8, rtol=0.15)
    assert positions[:, 0].min() < -15
    assert positions[:, 0].max() > 15
    assert (np.abs(scene.camera.project_directions(positions, ASPECT) - 0.5) >= 0.5).any(1).all()
