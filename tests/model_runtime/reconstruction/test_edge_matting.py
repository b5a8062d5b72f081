import numpy as np
import pytest
from deepsky.model_runtime.reconstruction.edge_matting import compute_edge_coverage, find_edge_cells

GRID_SIZE = 24
SCALE = 8


def locate_edge(slope, colour_offset=0.0, near_colour=(0.5, 0.1, 0.1), noise=0.0):
    """Return each inner row's error, in cells, for a grid edge that is `colour_offset` cells left of the image's."""

    def is_near(size, offset):
        rows, columns = (np.indices((size, size)) + 0.5) * GRID_SIZE / size
        return columns < 8 + slope * rows + offset

    size = GRID_SIZE * SCALE
    expected = is_near(size, colour_offset)
    pixels = np.where(expected[..., None], near_colour, 0.2) + np.random.default_rng(0).normal(
        0, noise, (size, size, 3)
    )
    log_depth = np.where(is_near(GRID_SIZE, 0), 1.0, 2.0)
    cells = find_edge_cells(log_depth, np.zeros_like(log_depth, bool))
    edges = compute_edge_coverage(cells, log_depth, pixels.astype(np.float32))
    coverage = np.kron(log_depth == 1, np.ones((SCALE, SCALE)))
    coverage.put(edges.pixels, edges.coverage)
    return (coverage - expected).sum(1)[3 * SCALE : -3 * SCALE] / SCALE


@pytest.mark.parametrize("colour_offset", [-0.4, 0, 0.4])
def test_edge_moves_to_colour_edge_despite_noise(colour_offset):
    assert np.abs(locate_edge(0.3, colour_offset, noise=0.02)).max() < 0.25


def test_edge_without_contrast_has_no_stair_steps():
    errors = locate_edge(0.3, near_colour=(0.2, 0.2, 0.2))
    # The grid's own steps span a whole cell.
    assert np.ptp(errors) < 0.4
    assert -0.35 < errors.mean() < 0


def test_grid_without_edges_has_no_coverage():
    log_depth = np.ones((GRID_SIZE, GRID_SIZE))
    cells = find_edge_cells(log_depth, np.zeros_like(log_depth, bool))
    assert not compute_edge_coverage(cells, log_depth, np.ones((96, 96, 3), np.float32)).pixels.size
