import pytest
from deepsky.model_runtime.lighting.distribution_bins import decode_share, encode_share
from hypothesis import example, given
from hypothesis import strategies as st


@given(st.floats(0.02, 0.98))
@example(0.02)
def test_share_label_round_trips(share):
    assert decode_share(encode_share(share)) == pytest.approx(share, abs=0.01)
