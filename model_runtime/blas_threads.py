"""Keeping NumPy's BLAS on one thread. Its idle threads spin after each call, and take a core from the networks."""

from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import numpy  # noqa: F401 (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
T = TypeVar("T")

_get_controller = cache(ThreadpoolController)


def limit_blas_threads(function: Callable[P, T]) -> Callable[P, T]:
    """Return `function` with BLAS on one thread during each call. The caller's own setting is restored after it."""

    @wraps(function)
    def call_function(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _get_controller().limit(limits=1, user_api="blas"):
            return function(*arguments, **keywords)

    return call_function
