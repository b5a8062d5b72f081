"""Evaluate the models on the validation panoramas, and rewrite the tables and figures of one page of the docs."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from ...model_runtime.errors import DeepSkyError
from ..core.configuration import parse_count
from ..core.workspace import Workspace
from .context import EvaluationConfig, EvaluationContext

_REPORT_MODULES = {
    "accuracy": "accuracy",
    "sky-models": "sky_models",
    "composites": "composites",
    "geometry": "proxy_composites",
    "shots": "shots",
    "collections": "photo_collections",
    "depth": "photo_depth",
}
"""Each defines `write_report(context)`. They are imported on demand, because only some need bpy."""


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m deepsky.training.evaluation",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("page", choices=_REPORT_MODULES, help="composites, geometry, collections and depth need bpy 5")
    parser.add_argument("panoramas", type=Path, help="directory of panoramas with a validation split")
    parser.add_argument("--photos", type=Path, help="directory of photos with a validation split, for accuracy")
    parser.add_argument("--building", type=Path, help="directory of overlapping photos of one building, for depth")
    parser.add_argument("--no-figures", action="store_true", help="write only the table, for collections")
    parser.add_argument("--work", type=Path, default=Path("work"), help="cache directory")
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="output directory")
    for option, default, description in (
        ("--panorama-count", EvaluationConfig.panorama_count, "use only the first N validation panoramas"),
        ("--scene-count", EvaluationConfig.scene_count, "scenes, for composites and geometry"),
        ("--site-count", EvaluationConfig.site_count, "sites, for collections and depth"),
        ("--photo-count", EvaluationConfig.photo_count, "photos of each site, for collections"),
    ):
        parser.add_argument(option, type=parse_count, default=default, metavar="N", help=description)
    return parser


def main(arguments: list[str] | None = None) -> None:
    options = _create_parser().parse_args(arguments)
    config = EvaluationConfig(
        options.panorama_count, options.scene_count, options.site_count, options.photo_count, not options.no_figures
    )
    context = EvaluationContext(
        Workspace(options.panoramas, options.work.resolve()), options.docs, config, options.photos, options.building
    )
    try:
        import_module(f".{_REPORT_MODULES[options.page]}", __package__).write_report(context)
    except DeepSkyError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
