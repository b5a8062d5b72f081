"""Writing of tables and figures into the docs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure


def write_table(page_path: Path, table_name: str, rows: Sequence[Mapping[str, object]]) -> None:
    """Print a Markdown table, and write it between the page's two `<!-- table_name -->` markers, or append it."""
    cells = [list(rows[0]), ["---"] * len(rows[0]), *([str(value) for value in row.values()] for row in rows)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    print(f"{table_name}\n{table}\n")
    marker = f"<!-- {table_name} -->"
    block = f"{marker}\n{table}\n{marker}"
    text = page_path.read_text("utf-8") if page_path.exists() else ""
    text, match_count = re.subn(f"{re.escape(marker)}.*{re.escape(marker)}", lambda _: block, text, flags=re.DOTALL)
    page_path.parent.mkdir(parents=True, exist_ok=True)
    page_path.write_text(text if match_count else f"{text}\n{block}\n", "utf-8")


def write_image_grid(
    path: Path, rows: Sequence[Sequence[np.ndarray]], column_titles: Sequence[str], row_labels: Sequence[str] = ()
) -> None:
    """Write a grid of (H, W, 3) sRGB images in [0, 1]."""
    aspects = [image.shape[1] / image.shape[0] for image in rows[0]]
    row_height = 11 / sum(aspects)
    figure = Figure((12, row_height * len(rows) + 0.45), layout="constrained")
    grid = figure.subplots(len(rows), len(aspects), squeeze=False, width_ratios=aspects)
    for (row, column), axes in np.ndenumerate(grid):
        axes.imshow(rows[row][column].clip(0, 1))
        axes.set(xticks=[], yticks=[], frame_on=False)
        axes.set_title(column_titles[column] if row == 0 else "", fontsize=9)
        if column == 0 and row_labels:
            axes.set_ylabel(row_labels[row], fontsize=8, rotation=0, ha="right", va="center")
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100, pil_kwargs={"quality": 88} if path.suffix == ".jpg" else None)
