"""Prepare the data, train the estimator and export it. Run the same command again to resume."""

import argparse
import logging
import sys
from dataclasses import replace
from pathlib import Path

from ...model_runtime.errors import DeepSkyError
from ...model_runtime.inference.model_registry import get_default_registry
from ..core.cache import compute_cache_key
from ..core.device import DEVICE
from ..datasets.preparation import prepare_archive
from ..networks.skynet import load_skynet
from .config import CPU_CONFIG, GPU_CONFIG
from .pipeline import train_estimator


def main() -> None:
    parser = argparse.ArgumentParser("python -m deepsky.training.estimator", description=__doc__)
    parser.add_argument("panoramas", type=Path, help="a directory of HDR and LDR panoramas")
    parser.add_argument("--textures", type=Path, required=True, help="a directory of JPEG surface textures")
    parser.add_argument("--photos", type=Path, help="a directory of photos with an index.csv")
    parser.add_argument("--work", type=Path, default=Path("work"), help="the output directory (default: work)")
    parser.add_argument("--frozen", action="store_true", help="train only the heads; the default without a GPU")
    parser.add_argument("--initial", metavar="MODELS", help="continue from these models' heads; implies --frozen")
    parser.add_argument("--seed", type=int, default=0, help="the first scene's seed (default: 0)")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("deepsky").setLevel(logging.INFO)
    config = CPU_CONFIG if options.frozen or options.initial or DEVICE.type == "cpu" else GPU_CONFIG
    config = replace(config, seed=options.seed, initial_models=options.initial)
    try:
        archive_path = options.work / "dataset.zip"
        if not archive_path.exists():
            prepare_archive(archive_path, options.panoramas, options.photos, options.textures)
        skynet = load_skynet(get_default_registry().get_asset_path("sky_decoder.onnx").parent)
        run_key = compute_cache_key(config, archive_path)
        model_directory = train_estimator(config, archive_path, skynet, options.work / f"estimator-{run_key}")
    except (DeepSkyError, OSError) as error:
        sys.exit(str(error))
    print(f"The models are in {model_directory}. To use them, set DEEPSKY_MODELS to that directory.")


if __name__ == "__main__":
    main()
