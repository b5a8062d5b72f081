"""Composite a modelled bench into the sample photo. Other options go to `deepsky composite`."""

import argparse
import sys
import tempfile
from pathlib import Path

from deepsky import cli
from deepsky.deepsky_blender.bpy_utils.stdout_redirect import suppress_stdout
from demo_bench import write_bench
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
SAMPLE_PATH = ROOT / "docs" / "sample.jpg"
IMAGE_POINT = ("0.61", "0.855")
"""The bench's (u, v), which puts its right end behind the nearest trunk."""
GAP_PIXELS = 8


def write_comparison(composite_path: Path, output_path: Path) -> None:
    """Write the sample and its composite side by side, at their own resolution."""
    with Image.open(SAMPLE_PATH) as plate, Image.open(composite_path) as composite:
        comparison = Image.new("RGB", (2 * plate.width + GAP_PIXELS, plate.height), "white")
        comparison.paste(plate)
        comparison.paste(composite, (plate.width + GAP_PIXELS, 0))
    comparison.save(output_path, quality=88, subsampling=0, optimize=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, default=ROOT / "out" / "demo.png", metavar="IMAGE")
    parser.add_argument("--comparison", type=Path, metavar="IMAGE", help="also write the photo beside its composite")
    options, composite_arguments = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory_name:
        bench_path = Path(directory_name) / "bench.blend"
        with suppress_stdout():
            write_bench(bench_path)
        arguments = [str(SAMPLE_PATH), "--out", str(options.out), "--object", str(bench_path), "--at", *IMAGE_POINT]
        if exit_status := cli.main(["composite", *arguments, *composite_arguments]):
            return exit_status
    print(f"Wrote {options.out}")
    if options.comparison:
        write_comparison(options.out, options.comparison)
        print(f"Wrote {options.comparison}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
