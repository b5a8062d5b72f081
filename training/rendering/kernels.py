"""The launches of the per-pixel functions: a CUDA grid, or loops on the CPU."""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from .backend import IS_CUDA
from .integrator import PROBE_SIZE, denoise_pixel, render_pixel, render_probe_pixel
from .traversal import STACK_SIZE, SceneAddresses

_BLOCK_SIZE = 8
_MAX_REGISTER_COUNT = 96
_PROBE_ROW_COUNT, _PROBE_COLUMN_COUNT = PROBE_SIZE


class RenderJob(NamedTuple):
    """The addresses of a batch's frame table and outputs, and its size."""

    frames: int
    buffers: int
    images: int
    probes: int
    frame_count: int
    width: int
    height: int


if IS_CUDA:
    from numba import cuda

    @cuda.jit(fastmath=True, max_registers=_MAX_REGISTER_COUNT)
    def _render_kernel(scene: SceneAddresses, job: RenderJob) -> None:
        x, y, index = cuda.grid(3)
        stack = cuda.local.array(STACK_SIZE, np.int32)
        if x < job.width and y < job.height:
            render_pixel(scene, job.frames, index, x, y, job.width, job.height, job.buffers, stack)

    @cuda.jit(fastmath=True)
    def _finish_kernel(scene: SceneAddresses, job: RenderJob) -> None:
        x, y, index = cuda.grid(3)
        stack = cuda.local.array(STACK_SIZE, np.int32)
        if x < job.width and y < job.height:
            denoise_pixel(job.buffers, index, x, y, job.width, job.height, job.images)
        if x < _PROBE_COLUMN_COUNT and y < _PROBE_ROW_COUNT:
            render_probe_pixel(scene, job.frames, index, x, y, job.probes, stack)


@numba.njit(nogil=True)
def _render_on_cpu(scene: SceneAddresses, job: RenderJob, stack: Any) -> None:
    for index in range(job.frame_count):
        for y in range(job.height):
            for x in range(job.width):
                render_pixel(scene, job.frames, index, x, y, job.width, job.height, job.buffers, stack)
        for y in range(job.height):
            for x in range(job.width):
                denoise_pixel(job.buffers, index, x, y, job.width, job.height, job.images)
        for y in range(_PROBE_ROW_COUNT):
            for x in range(_PROBE_COLUMN_COUNT):
                render_probe_pixel(scene, job.frames, index, x, y, job.probes, stack)


def launch_render(scene: SceneAddresses, job: RenderJob) -> None:
    """Fill the job's outputs. On a GPU this is asynchronous, on the default stream, which torch also uses."""
    if not IS_CUDA:
        _render_on_cpu(scene, job, np.empty(STACK_SIZE, np.int32))
        return
    column_block_count = math.ceil(max(job.width, _PROBE_COLUMN_COUNT) / _BLOCK_SIZE)
    row_block_count = math.ceil(max(job.height, _PROBE_ROW_COUNT) / _BLOCK_SIZE)
    for kernel in (_render_kernel, _finish_kernel):
        kernel[(column_block_count, row_block_count, job.frame_count), (_BLOCK_SIZE, _BLOCK_SIZE)](scene, job)
