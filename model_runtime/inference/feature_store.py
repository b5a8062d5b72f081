"""A temporary disk cache of backbone features, for a job that visits more images than fit in memory, several times."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import numpy as np

from .model_registry import ModelRegistry

_store_directory: ContextVar[Path | None] = ContextVar("store_directory", default=None)


@contextmanager
def retain_features() -> Iterator[None]:
    """Within the block, this process runs the backbone at most once on each frame."""
    with tempfile.TemporaryDirectory(prefix="deepsky-features-") as directory:
        token = _store_directory.set(Path(directory))
        try:
            yield
        finally:
            _store_directory.reset(token)


def compute_features(frame: np.ndarray, models: ModelRegistry) -> np.ndarray:
    """Return the backbone's features of a network frame. Inside `retain_features`, they have half precision."""
    directory = _store_directory.get()
    if directory is None:
        return models.run_model("backbone", image=frame)["features"]
    digest = hashlib.sha256(frame.tobytes())
    digest.update(repr((frame.shape, models.override_directory)).encode())
    path = directory / f"{digest.hexdigest()}.npy"
    if not path.exists():
        np.save(path, models.run_model("backbone", image=frame)["features"].astype(np.float16))
    return np.load(path).astype(np.float32)
