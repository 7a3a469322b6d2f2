"""Single kernels, on NumPy arrays and PyTorch tensors.

A result has the kind, the dtype and the PyTorch device of the first array, and no gradient. Kernels take f32.
`device` is one of Triga's aliases or ids: the op runs there, or raises triga.Error.
"""

import ctypes
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from ctypes import POINTER, c_bool, c_float, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from triga._native import String, Struct, array, function, returned, string
from triga._tensors import is_tensor

__all__ = [
    "Array",
    "Quantized",
    "attention",
    "dequantize",
    "gated_activation",
    "last_ran_on",
    "linear",
    "quantize",
    "rms_norm",
    "rope",
]


class Array(Protocol):
    """A NumPy array or a PyTorch tensor of float16, bfloat16, float32 or float64."""

    @property
    def shape(self) -> Any: ...
    @property
    def dtype(self) -> Any: ...


A = TypeVar("A", bound=Array)


@dataclass(frozen=True, eq=False)
class Quantized:
    """A weight as a GGUF file holds it."""

    dtype: str  # such as "q4_0" or "q6_k", in either case
    shape: Sequence[int]  # in values: [rows, columns]
    data: Array | bytes | bytearray | memoryview = field(repr=False)  # its blocks, row by row


def rms_norm(x: A, weight: Array, *, epsilon: float = 1e-6, device: str = "cpu") -> A:
    """x / sqrt(mean(x^2) + epsilon) * weight. x: [..., size]; weight: [size]."""
    arguments = _describe(x, "x"), _describe(weight, "weight"), _number(epsilon, "epsilon")
    return _run(_rms_norm, device, arguments, like=x)


def rope(
    x: A,
    positions: Iterable[int] | Array,
    frequencies: Array,
    *,
    magnitude: float = 1.0,
    interleaved: bool = False,
    device: str = "cpu",
) -> A:
    """Turns pair i of each head by its token's position times frequencies[i], and scales it by `magnitude`.

    The pair is (i, i + pairs), or if `interleaved` (2i, 2i + 1). The rest of a head stays as it is.
    x: [tokens, heads, head_dim]; positions: [tokens]; frequencies: [pairs].
    """
    listed: Any = positions.tolist() if hasattr(positions, "tolist") else positions
    places = array(c_int64, listed, "a position")
    arguments = _describe(x, "x"), places, len(places), _describe(frequencies, "frequencies")
    return _run(_rope, device, (*arguments, _number(magnitude, "magnitude"), interleaved), like=x)


def gated_activation(gate: A, up: Array, *, activation: str = "silu", device: str = "cpu") -> A:
    """activation(gate) * up, which have one shape. `activation` is "silu", "gelu_tanh" or "sigmoid"."""
    arguments = _describe(gate, "gate"), _describe(up, "up"), string(activation, "activation")
    return _run(_gated_activation, device, arguments, like=gate)


def attention(
    q: A,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    window: int = 0,
    kv_dtype: str = "f16",
    device: str = "cpu",
) -> A:
    """Causal softmax(q @ k.T * scale) @ v over one sequence, whose last tokens the queries are.

    q: [queries, heads, head_dim]; k, v: [tokens, kv_heads, head_dim]. Consecutive query heads share a KV
    head. `scale` is by default 1 / sqrt(head_dim). A query sees `window` tokens, its own included, or with 0
    all. k and v are rounded to `kv_dtype`, as in a model's cache: "f16", "f32" or "q8_0".
    """
    options = _AttentionOptions(scale=scale, window=window, kv_dtype=kv_dtype)
    arguments = _describe(q, "q"), _describe(k, "k"), _describe(v, "v"), options
    return _run(_attention, device, arguments, like=q)


def linear(x: A, weight: Array | Quantized, bias: Array | None = None, *, device: str = "cpu") -> A:
    """x @ weight.T + bias, by the weight's format's kernel. x: [..., columns]; weight: [rows, columns]."""
    biases = None if bias is None else _describe(bias, "bias")
    return _run(_linear, device, (_describe(x, "x"), _describe_weight(weight), biases), like=x)


def quantize(weight: Array | Quantized, dtype: str) -> Quantized:
    """To "q4_0", "q8_0", "f16", "bf16" or "f32". Its data has llama.cpp's bytes, as NumPy's uint8."""
    with returned(_Array) as converted:
        _convert(_describe_weight(weight), string(dtype, "dtype"), ctypes.byref(converted))
        made = converted.contents
        return Quantized(str(made.dtype), tuple(made.shape[: made.rank]), _copy_bytes(made))


def dequantize(weight: Quantized) -> NDArray[np.float32]:
    """The values that its blocks stand for."""
    with returned(_Array) as converted:
        _convert(_describe_weight(weight), string("f32"), ctypes.byref(converted))
        return _copy_floats(converted.contents)


def last_ran_on() -> str | None:
    """The id of the device that ran this thread's last op, such as "CPU". None before the first."""
    return getattr(_last, "ran_on", None)


class _Array(Struct):
    _fields_ = [
        ("struct_size", c_size_t),
        ("dtype", String),
        ("shape", POINTER(c_size_t)),
        ("rank", c_size_t),
        ("data", c_void_p),
        ("size_bytes", c_size_t),
    ]


class _Result(Struct):
    _fields_ = [("struct_size", c_size_t), ("array", POINTER(_Array)), ("ran_on", String)]


class _AttentionOptions(Struct):
    _fields_ = [
        ("struct_size", c_size_t),
        ("scale", POINTER(c_float)),
        ("window", c_size_t),
        ("kv_dtype", String),
    ]


def _op(name: str, *argtypes: Any) -> Callable[..., None]:
    return function(f"triga_op_{name}", String, *argtypes, POINTER(POINTER(_Result)))


_ARRAY = POINTER(_Array)
_rms_norm = _op("rms_norm", _ARRAY, _ARRAY, c_float)
_rope = _op("rope", _ARRAY, POINTER(c_int64), c_size_t, _ARRAY, c_float, c_bool)
_gated_activation = _op("gated_activation", _ARRAY, _ARRAY, String)
_attention = _op("attention", _ARRAY, _ARRAY, _ARRAY, POINTER(_AttentionOptions))
_linear = _op("linear", _ARRAY, _ARRAY, _ARRAY)
_convert = function("triga_convert_array", _ARRAY, String, POINTER(_ARRAY))

_DTYPES = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float64": "f32"}
_last = threading.local()


def _run(op: Callable[..., None], device: str, arguments: tuple[Any, ...], like: A) -> A:
    with returned(_Result) as result:
        op(string(device, "device"), *arguments, ctypes.byref(result))
        _last.ran_on = str(result.contents.ran_on)
        values = _copy_floats(result.contents.array.contents)
    if is_tensor(like):
        return cast(A, sys.modules["torch"].from_numpy(values).to(like))
    return cast(A, values.astype(like.dtype, copy=False))


def _number(value: float, name: str) -> float:
    return float(array(c_float, [value], name)[0])


def _on_host(value: Any) -> NDArray[Any]:
    """NumPy has no bfloat16, so a tensor of that gives its bits."""
    if not is_tensor(value):
        return np.asarray(value)
    torch = sys.modules["torch"]
    tensor = value.detach().cpu().resolve_neg()
    return np.asarray((tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy())


def _describe(value: Array, name: str) -> _Array:
    if not (isinstance(value, np.ndarray) or is_tensor(value)) or isinstance(value, np.ma.MaskedArray):
        raise TypeError(f"{name} must be a NumPy array or a PyTorch tensor, not {type(value).__name__}")
    dtype = str(value.dtype).removeprefix("torch.") if is_tensor(value) else value.dtype.name
    if dtype not in _DTYPES:
        raise TypeError(f"{name} is {dtype}, and must be one of: {', '.join(_DTYPES)}")
    values = _on_host(value)
    wanted = np.float32 if dtype == "float64" else values.dtype.newbyteorder("=")
    return _point_to(values.astype(wanted, copy=False), _DTYPES[dtype], values.shape)


def _describe_weight(weight: Array | Quantized) -> _Array:
    if not isinstance(weight, Quantized):
        return _describe(weight, "weight")
    data: Any = weight.data
    if not (isinstance(data, np.ndarray) or is_tensor(data)):
        data = memoryview(data)
    return _point_to(_on_host(data), weight.dtype, weight.shape)


def _point_to(values: NDArray[Any], dtype: str, shape: Iterable[int]) -> _Array:
    dense = np.ascontiguousarray(values)
    sizes = array(c_size_t, shape, "the length of an axis")
    described = _Array(
        dtype=dtype, shape=sizes, rank=len(sizes), data=dense.ctypes.data, size_bytes=dense.nbytes
    )
    described.owner = dense  # keeps the data alive
    return described


def _copy_bytes(source: _Array) -> NDArray[np.uint8]:
    copy = np.empty(source.size_bytes, np.uint8)
    ctypes.memmove(copy.ctypes.data, source.data, source.size_bytes)
    return copy


def _copy_floats(source: _Array) -> NDArray[np.float32]:
    return _copy_bytes(source).view(np.float32).reshape(source.shape[: source.rank])
