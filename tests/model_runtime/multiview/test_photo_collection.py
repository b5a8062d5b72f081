import pickle
from dataclasses import replace

import pytest
from deepsky.model_runtime.inference import estimator
from deepsky.model_runtime.inference.feature_store import retain_features
from deepsky.model_runtime.inference.model_registry import ModelRegistry
from deepsky.model_runtime.jobs import run_job
from deepsky.model_runtime.multiview import colmap
from deepsky.model_runtime.multiview.photo_collection import SharingMode, align_to_ground, estimate_photos


@pytest.fixture(scope="module")
def aligned_site(colmap_site):
    model = colmap.read_model(colmap_site.photo_directory, colmap_site.model_directory)
    return run_job(align_to_ground(model.photos, model.points, 1.6))


def estimate_site(photos, point_cloud, sharing_mode):
    warnings = []
    estimates = run_job(estimate_photos(photos, point_cloud, sharing_mode, True, [], warnings=warnings))
    return [estimate.report() for estimate in estimates.values()], warnings


@pytest.mark.parametrize("sharing_mode", [SharingMode.SITE, SharingMode.LIGHT])
def test_wrong_reconstruction_changes_no_estimate(aligned_site, sharing_mode):
    photos, point_cloud = aligned_site
    expected, _ = estimate_site(photos, point_cloud, SharingMode.NOTHING)
    actual, (warning,) = estimate_site(photos, point_cloud * 100, sharing_mode)
    assert actual == expected
    assert "each is estimated alone" in warning


def test_misplaced_photo_is_named_and_others_are_shared(aligned_site):
    (first, *others), point_cloud = aligned_site
    viewpoint = replace(first.viewpoint, position=first.viewpoint.position * (30, 30, 1))
    photos = [replace(first, viewpoint=viewpoint), *others]
    independent, _ = estimate_site(photos, point_cloud, SharingMode.NOTHING)
    actual, (warning,) = estimate_site(photos, point_cloud, SharingMode.SITE)
    assert actual[0] == independent[0]
    assert actual[1] != independent[1]
    assert warning.startswith("1 of 4 photos")
    assert warning.endswith("bent.png")


def test_steps_are_picklable(aligned_site):
    photos, point_cloud = aligned_site
    photos = [replace(photo, create_reader=lambda photo=photo: photo.create_reader()) for photo in photos]
    job = estimate_photos(photos, point_cloud, SharingMode.SITE, True, [])
    step = next(job)
    with pytest.raises(StopIteration) as stop:
        while True:
            step = job.send(pickle.loads(pickle.dumps(step.work))())
    assert list(stop.value.value) == [0, 1, 2, 3]


def test_retained_features_outlast_memory_cache(aligned_site, monkeypatch):
    photos, point_cloud = aligned_site
    model_names = []
    run_model = ModelRegistry.run_model

    def record_run(registry, model_name, **inputs):
        model_names.append(model_name)
        return run_model(registry, model_name, **inputs)

    monkeypatch.setattr(ModelRegistry, "run_model", record_run)
    monkeypatch.setattr(estimator, "_run_backbone", estimator._run_backbone.__wrapped__)
    with retain_features():
        estimate_site(photos[:2], point_cloud, SharingMode.SITE)
        estimate_site(photos[:2], point_cloud, SharingMode.NOTHING)
    assert model_names.count("backbone") == 2
