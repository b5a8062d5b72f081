import numpy as np
from fixtures.reference_scene import CYCLES_RENDER_PATH, render_with_cycles


def test_stored_reference_render_matches_cycles(tmp_path):
    expected = np.load(CYCLES_RENDER_PATH)
    assert np.abs(render_with_cycles(tmp_path) - expected).mean() < 0.01 * expected.mean()
