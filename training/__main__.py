"""Train SkyNet and the inverse tone mapping network, and export them. Run the same command again to resume."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from ..model_runtime.errors import DeepSkyError
from .core.configuration import TrainingConfig, parse_count
from .core.workspace import Workspace

_DEFAULTS = TrainingConfig()


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m deepsky.training", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("panoramas", type=Path, help="directory of HDR and, optionally, LDR panoramas")
    parser.add_argument("--work", type=Path, default=Path("work"), help="directory for the cache and the models")
    parser.add_argument(
        "--render-skies",
        action="store_true",
        help="run only the Cycles steps, which precede training and need bpy 5 instead of torch",
    )
    parser.add_argument("--seed", type=int, default=Workspace.seed, help="seed of every random draw")
    for option, default, description in (
        ("--physical-skies", _DEFAULTS.physical_sky_count, "cloudless skies to render"),
        ("--skies", _DEFAULTS.sky_count, "size of SkyNet's training set"),
        ("--skynet-steps", _DEFAULTS.skynet.step_count, "training steps of SkyNet"),
        ("--lift-steps", _DEFAULTS.inverse_tone_mapping.step_count, "training steps of inverse tone mapping"),
    ):
        parser.add_argument(option, type=parse_count, default=default, metavar="N", help=description)
    return parser


def main(arguments: list[str] | None = None) -> None:
    options = _create_parser().parse_args(arguments)
    workspace = Workspace(options.panoramas, options.work.resolve(), options.seed)
    config = TrainingConfig(
        options.physical_skies,
        options.skies,
        replace(_DEFAULTS.skynet, step_count=options.skynet_steps),
        replace(_DEFAULTS.inverse_tone_mapping, step_count=options.lift_steps),
    )
    # bpy and torch are installed in different interpreters, so each branch imports only its own.
    try:
        if options.render_skies:
            from .sky_rendering import render_skies

            render_skies(workspace, config)
            print("The skies are cached. Run the command again without --render-skies, in an environment with torch.")
        else:
            from .pipeline import train_sky_networks

            train_sky_networks(workspace, config)
            print(f"The models are in {workspace.model_directory}. Retrain the estimator on this SkyNet before use.")
    except DeepSkyError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
