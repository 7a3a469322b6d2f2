"""Quantised ONNX graphs in the form that Qualcomm's compiler takes: each op lies between DequantizeLinear and
QuantizeLinear, and the inputs and outputs are integers.

A graph is described twice by the same code: in floats, to measure the range of each tensor, and then with
those ranges.
"""

import functools
import os
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime as ort

OPSET = 23
IR_VERSION = 11
HEADROOM = 1.25  # for inputs other than those that were measured


@dataclass(frozen=True)
class Encoding:
    """real = (stored - zero_point) * scale"""

    dtype: str
    scale: float
    zero_point: int

    @classmethod
    def covering(cls, low, high, dtype="uint16"):
        """One of 8 bits is symmetric, as the NPU wants of a matmul's second operand."""
        low, high = min(low, 0.0), max(high, 0.0)
        if dtype == "uint8":
            return cls(dtype, float(np.float32(max(-low, high) / 127)), 128)
        scale = float(np.float32((high - low) / 65535))
        return cls(dtype, scale, round(-low / scale))

    def encode(self, values):
        steps = np.rint(np.asarray(values, np.float32) / np.float32(self.scale)) + self.zero_point
        return steps.clip(0, np.iinfo(self.dtype).max).astype(self.dtype)

    def decode(self, stored):
        return (stored.astype(np.float32) - self.zero_point) * np.float32(self.scale)


def weight_encoding(values, dtype="uint8"):
    return Encoding.covering(float(values.min()), float(values.max()), dtype)


@dataclass(frozen=True)
class Tensor:
    name: str  # of its stored form in the ONNX graph
    encoding: Encoding | None  # none for integers and floats that stand for themselves


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    shape: tuple
    dtype: str
    encoding: Encoding | None

    def value_info(self, name):
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        return helper.make_tensor_value_info(name_in_binary(name), element, self.shape)

    def metadata(self):
        entry = {"shape": list(self.shape), "dtype": self.dtype}
        if self.encoding:
            scale, zero_point = self.encoding.scale, self.encoding.zero_point
            entry["quantization_parameters"] = {"scale": scale, "zero_point": zero_point}
        return entry


def name_in_binary(name):
    return name.replace("/", "_").replace(".", "_")


class Graph:
    """`ranges` maps the names of tensors to (low, high). A graph that `measures` computes in floats, and
    each run widens them. Graphs that share the ranges have the same encodings."""

    def __init__(self, ranges, measures=False):
        self.ranges = ranges
        self.measures = measures
        self.inputs = {}
        self.outputs = {}
        self._nodes = []
        self._constants = []
        self._measured = {}  # from an ONNX name to its key in `ranges`

    def input(self, name, shape, dtype="uint16", encoding=None, measured_as=None):
        """One of uint8 or uint16 is quantised: by `encoding`, or else by the range of `measured_as`, which is
        its own name unless it is given."""
        stored = name_in_binary(name)
        if dtype in ("uint8", "uint16"):
            encoding = self._encoding(stored, measured_as or name, dtype, encoding)
            dtype = encoding.dtype if encoding else "float32"
        self.inputs[name] = Port(tuple(shape), dtype, encoding)
        return Tensor(stored, encoding)

    def output(self, name, tensor, shape):
        """`tensor` must be the result of an op."""
        stored = name_in_binary(name)
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [stored if each == tensor.name else each for each in names]
        if tensor.name in self._measured:
            self._measured[stored] = self._measured.pop(tensor.name)
        dtype = tensor.encoding.dtype if tensor.encoding else "float32"
        self.outputs[name] = Port(tuple(shape), dtype, tensor.encoding)
        return Tensor(stored, tensor.encoding)

    def constant(self, values, dtype=np.int64):
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return Tensor(name, None)

    def weight(self, values, dtype="uint8"):
        if self.measures:
            return self.constant(values, np.float32)
        encoding = weight_encoding(values, dtype)
        return Tensor(self.constant(encoding.encode(values), dtype).name, encoding)

    def op(self, kind, name, *inputs, dtype="uint16", encoding=None, **attributes):
        """Its result is quantised by `encoding`, or else by the range of `name`."""
        result = self._node(kind, [self._real(each) for each in inputs], **attributes)
        encoding = self._encoding(result, name, dtype, encoding)
        return Tensor(self._scaled("QuantizeLinear", result, encoding), encoding)

    def requantized(self, name, tensor, dtype):
        real = self._node("Identity", [tensor.name]) if self.measures else self._real(tensor)
        encoding = self._encoding(real, name, dtype, None)
        return Tensor(self._scaled("QuantizeLinear", real, encoding), encoding)

    def move(self, kind, *inputs, **attributes):
        """An op that only moves values, which keep the encoding of its first input."""
        return self.op(kind, None, *inputs, encoding=inputs[0].encoding, **attributes)

    def reshape(self, tensor, *shape):
        return self.move("Reshape", tensor, self.constant(shape))

    def transpose(self, tensor, *order):
        return self.move("Transpose", tensor, perm=order)

    def slice(self, tensor, axis, start, end):
        return self.move("Slice", tensor, *(self.constant([each]) for each in (start, end, axis)))

    def linear(self, name, tensor, weight, bias=None):
        """weight: [outputs, inputs], as PyTorch has it"""
        if bias is None:
            return self.op("MatMul", name, tensor, self.weight(weight.T))
        return self.op(
            "Add", name, self.linear(f"{name}.product", tensor, weight), self.weight(bias, "uint16")
        )

    def rms_norm(self, name, tensor, weight, epsilon):
        return self.op("RMSNormalization", name, tensor, self.weight(weight, "uint16"), epsilon=epsilon)

    def model(self):
        inputs = [port.value_info(name) for name, port in self.inputs.items()]
        outputs = [port.value_info(name) for name, port in self.outputs.items()]
        named = {each.name for each in outputs}
        outputs += [onnx.ValueInfoProto(name=name) for name in self._measured if name not in named]
        graph = helper.make_graph(self._nodes, "graph", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)

    @functools.cached_property
    def cpu_session(self):
        """On ONNX Runtime's CPU provider, op by op as it is written."""
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        return ort.InferenceSession(self.model().SerializeToString(), options, ["CPUExecutionProvider"])

    def run(self, feeds, session=None):
        """It takes its inputs from `feeds`. Those and its results are real values."""
        session = session or self.cpu_session
        stored = {}
        for name, port in self.inputs.items():
            values = (
                port.encoding.encode(feeds[name]) if port.encoding else np.asarray(feeds[name], port.dtype)
            )
            stored[name_in_binary(name)] = values.reshape(port.shape)
        names = [each.name for each in session.get_outputs()]
        results = dict(zip(names, session.run(names, stored), strict=True))
        for name, key in self._measured.items():
            low, high = self.ranges.get(key, (0.0, 0.0))
            self.ranges[key] = min(low, float(results[name].min())), max(high, float(results[name].max()))
        return {
            name: port.encoding.decode(values) if port.encoding else values
            for name, port in self.outputs.items()
            for values in [results[name_in_binary(name)]]
        }

    def _encoding(self, stored, key, dtype, given):
        if not self.measures:
            return given or Encoding.covering(*(HEADROOM * end for end in self.ranges[key]), dtype)
        if key and not given:
            self._measured[stored] = key
        return None

    def _node(self, kind, inputs, **attributes):
        result = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [result], f"{result}_node", **attributes))
        return result

    def _scaled(self, kind, name, encoding):
        if encoding is None:
            return name
        scale = self.constant(encoding.scale, np.float32)
        return self._node(kind, [name, scale.name, self.constant(encoding.zero_point, encoding.dtype).name])

    def _real(self, tensor):
        return self._scaled("DequantizeLinear", tensor.name, tensor.encoding)
