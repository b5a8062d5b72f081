"""Resumable computation: each result is a pickle file that is either complete or absent."""

import dataclasses
import hashlib
import json
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...model_runtime.atomic_write import write_atomically

_KEY_LENGTH = 16


def _serialize_dependency(dependency: Any) -> object:
    if isinstance(dependency, Path):
        with dependency.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    return dataclasses.asdict(dependency)


def compute_cache_key(*dependencies: object) -> str:
    """Return a hash of JSON values, dataclasses and files. A `Path` stands for the content of its file."""
    text = json.dumps(dependencies, default=_serialize_dependency, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_KEY_LENGTH]


def read_cached(path: Path) -> Any:
    return pickle.loads(path.read_bytes())


def load_or_compute[T](path: Path, compute: Callable[[], T]) -> T:
    """Return the value stored at `path`, computing and storing it first if the file is absent."""
    if not path.exists():
        data = pickle.dumps(compute())
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(data)
    return read_cached(path)
