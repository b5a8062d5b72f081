"""The table of docs/shots.md: several views with known rotations, estimated jointly and one by one."""

from functools import partial

import numpy as np
from tqdm import tqdm

from ...model_runtime.estimation.plate import Plate
from ...model_runtime.geometry.camera import Viewpoint
from ...model_runtime.multiview.shared_lighting import ViewEstimate, estimate_view, fuse_view_estimates
from ..core.cache import load_or_compute
from .context import EvaluationContext
from .metrics import EstimateScore, score_estimate, summarize_scores
from .report_writer import write_table
from .test_cases import PlateCase, create_panorama_cases

_TRIPOD_POSITION = np.array([0, 0, 1.0])


def _estimate_views(cases: list[PlateCase]) -> list[ViewEstimate]:
    views = []
    for case in cases:
        plate = Plate(case.pixels)
        viewpoint = Viewpoint(case.camera, plate.aspect, _TRIPOD_POSITION, case.heading - cases[0].heading, 0.0)
        views.append(estimate_view(plate, viewpoint))
    return views


def write_report(context: EvaluationContext) -> None:
    scores: dict[str, list[EstimateScore]] = {"One": [], "Seven": []}
    for panorama in tqdm([panorama for panorama in context.panoramas if panorama.has_ground], "Shots"):
        truth_path = context.get_truth_path("shots", panorama.name)
        cases = load_or_compute(truth_path, partial(create_panorama_cases, context.workspace, panorama))
        views = load_or_compute(context.get_view_path("shots", truth_path), partial(_estimate_views, cases))
        for case, view, fused in zip(cases, views, fuse_view_estimates(views), strict=True):
            scores["One"].append(score_estimate(view.estimate, case.truth))
            scores["Seven"].append(score_estimate(fused, case.truth))
    rows = [{"Views": method} | summarize_scores(method_scores) for method, method_scores in scores.items()]
    write_table(context.docs_directory / "shots.md", "views", rows)
