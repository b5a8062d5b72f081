"""The torch device and its reduced-precision mode."""

import numpy as np
import torch
from numpy.typing import ArrayLike

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
HAS_BFLOAT16 = torch.cuda.is_bf16_supported() if DEVICE.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


def enable_mixed_precision() -> torch.autocast:
    """Return a context that autocasts to bfloat16 where the hardware supports it natively."""
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=HAS_BFLOAT16)


def to_tensor(values: ArrayLike) -> torch.Tensor:
    """Return a float32 copy of `values` on `DEVICE`."""
    return torch.from_numpy(np.array(values, np.float32)).to(DEVICE)
