"""The Numba target, and typed memory access through raw addresses.

Kernels take the addresses of contiguous torch tensors, so that one source serves host and device memory. Numba's
arrays cannot express the aligned 16-byte loads that BVH traversal is bound by on a GPU.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir

from ..core.device import DEVICE

IS_CUDA = DEVICE.type == "cuda"
type Float4 = tuple[Any, Any, Any, Any]

if IS_CUDA:
    from numba import cuda
    from numba.cuda import types
    from numba.cuda.extending import intrinsic

    _compile = cuda.jit(device=True, fastmath=True)
else:
    from numba import types  # type: ignore[no-redef]
    from numba.extending import intrinsic  # type: ignore[no-redef]

    _compile = numba.njit(fastmath=True, error_model="numpy", _nrt=False)

_FLOAT4 = ir.VectorType(ir.FloatType(), 4)
_INT32 = ir.IntType(32)


def device_function[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` for the selected target."""
    return _compile(function)


def _get_element_pointer(builder: ir.IRBuilder, address: ir.Value, index: ir.Value, element: ir.Type) -> ir.Value:
    return builder.gep(builder.inttoptr(address, element.as_pointer()), [index])


@intrinsic
def load_float4(_typing_context: Any, _address: Any, _index: Any) -> Any:
    """Read element `index` of an array of 16-byte aligned float32 quadruples."""
    result_type = types.UniTuple(types.float32, 4)

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        vector = builder.load(_get_element_pointer(builder, arguments[0], arguments[1], _FLOAT4), align=16)
        lanes = [builder.extract_element(vector, _INT32(lane)) for lane in range(4)]
        return context.make_tuple(builder, result_type, lanes)

    return result_type(types.int64, types.int64), generate


@intrinsic
def load_int32(_typing_context: Any, _address: Any, _index: Any) -> Any:
    """Read element `index` of an int32 array."""

    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        return builder.load(_get_element_pointer(builder, arguments[0], arguments[1], _INT32), align=4)

    return types.int32(types.int64, types.int64), generate


@intrinsic
def store_float4(_typing_context: Any, _address: Any, _index: Any, _values: Any) -> Any:
    """Write element `index` of an array of 16-byte aligned float32 quadruples."""

    def generate(context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        vector = ir.Constant(_FLOAT4, ir.Undefined)
        for lane in range(4):
            vector = builder.insert_element(vector, builder.extract_value(arguments[2], lane), _INT32(lane))
        builder.store(vector, _get_element_pointer(builder, arguments[0], arguments[1], _FLOAT4), align=16)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.UniTuple(types.float32, 4)), generate


@intrinsic
def reinterpret_as_int32(_typing_context: Any, _value: Any) -> Any:
    """Return the bits of a float32 as an int32."""

    def generate(_context: Any, builder: ir.IRBuilder, _signature: Any, arguments: Any) -> ir.Value:
        return builder.bitcast(arguments[0], _INT32)

    return types.int32(types.float32), generate
