import pickle

import deepsky
from deepsky.model_runtime.blas_threads import limit_blas_threads
from threadpoolctl import threadpool_info, threadpool_limits


def get_min_thread_count():
    return min(library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas")


def test_limit_applies_only_during_the_call():
    with threadpool_limits(2, "blas"):
        assert limit_blas_threads(get_min_thread_count)() == 1
        assert get_min_thread_count() == 2


def test_limited_api_function_stays_picklable():
    assert pickle.loads(pickle.dumps(deepsky.estimate_lighting)) is deepsky.estimate_lighting
