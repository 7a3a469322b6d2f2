"""Context binaries of trivial graphs, from Qualcomm's compiler, as tests/qairt/npu_driver.cpp takes them.

It needs tests/requirements-full.txt. Run as a program, it leaves them and binaries.json in a folder.
"""

import json
import os
import sys
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import onnxruntime_qnn
from onnx.helper import make_node

PROVIDER = onnxruntime_qnn.get_ep_name()


def model(graphs=1, offset=0, width=8, weights=None):
    """Graph N gives yN = aN - bN + offset + N. The first multiplies by `weights` too, if there are any."""
    constants = {"one": np.float32(1), "zero": np.uint8(0)}
    nodes = []
    for n in range(graphs):
        if n > 0:  # The NPU lacks these ops, so the compiler makes a graph of what lies on each side.
            nodes += [make_node("BitwiseNot", [f"y{n - 1}"], [f"a{n}"])]
            nodes += [make_node("BitwiseXor", [f"y{n - 1}", f"b{n - 1}"], [f"b{n}"])]
        nodes += [make_node("DequantizeLinear", [f"{x}{n}", "one", "zero"], [f"{x}{n}f"]) for x in "ab"]
        nodes += [make_node("Sub", [f"a{n}f", f"b{n}f"], [result := f"d{n}"])]
        if n == 0 and weights is not None:
            constants["w"] = weights
            nodes += [
                make_node("QuantizeLinear", [result, "one", "zero"], ["dq"]),
                make_node("DequantizeLinear", ["dq", "one", "zero"], ["df"]),
                make_node("DequantizeLinear", ["w", "one", "zero"], ["wf"]),
                make_node("MatMul", ["df", "wf"], [result := "product"]),
            ]
        constants[f"offset{n}"] = np.uint8(offset + n)
        nodes += [make_node("QuantizeLinear", [result, "one", f"offset{n}"], [f"y{n}"])]

    def tensors(*names):
        return [
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.UINT8, [1, width]) for name in names
        ]

    values = [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = onnx.helper.make_graph(nodes, "graph", tensors("a0", "b0"), tensors(f"y{graphs - 1}"), values)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)], ir_version=10)


def compile_model(wrapper, source, chip=("73", "60"), settings=(), provider=PROVIDER):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name in ("ep.context_enable", *settings):
        options.add_session_config_entry(name, "1")
    options.add_session_config_entry("ep.context_file_path", str(wrapper))
    options.add_provider_for_devices(
        [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider],
        {
            "backend_path": onnxruntime_qnn.get_qnn_htp_path(),
            "offload_graph_io_quantization": "0",
            "htp_arch": chip[0],
            "soc_model": chip[1],
        },
    )
    # From memory, so that the graphs' generated names do not depend on a file's.
    onnxruntime.InferenceSession(source.SerializeToString(), options)

    width = source.graph.input[0].type.tensor_type.shape.dim[1].dim_value
    nodes = [node for node in onnx.load(wrapper).graph.node if node.op_type == "EPContext"]
    (file,) = (a.s.decode() for node in nodes for a in node.attribute if a.name == "ep_cache_context")
    return {
        "file": str(wrapper.parent / file),
        "graphs": [
            {
                "name": node.name,
                "inputs": dict.fromkeys(sorted(node.input), width),
                "outputs": dict.fromkeys(node.output, width),
            }
            for node in nodes
        ],
    }


def compile_all(folder):
    onnxruntime.register_execution_provider_library(PROVIDER, onnxruntime_qnn.get_library_path())
    weights = np.random.default_rng(0).integers(0, 256, (2048, 2048), np.uint8)
    binaries = {
        "single": compile_model(folder / "single.onnx", model()),
        "v81": compile_model(folder / "v81.onnx", model(), chip=("81", "87")),
        "prefixed": compile_model(folder / "prefixed.onnx", onnx.compose.add_prefix(model(), "part_")),
        "plus10": compile_model(folder / "plus10.onnx", model(3, offset=10)),
        "plus50": compile_model(folder / "plus50.onnx", model(3, offset=50)),
        "large": compile_model(folder / "large.onnx", model(3, width=2048, weights=weights)),
    }
    shared = {"width": 64, "weights": weights[:64, :64].copy()}
    sharing = ["ep.share_ep_contexts", "ep.stop_share_ep_contexts"]
    first = compile_model(folder / "shared.onnx", model(1, **shared), settings=sharing[:1])
    second = compile_model(folder / "more.onnx", model(2, **shared), settings=sharing)
    binaries["shared_weights"] = {**first, "graphs": first["graphs"] + second["graphs"]}
    for name in ("ar8_cl16", "token_ar1_cl16"):  # A graph's name begins with its provider's.
        onnxruntime.register_execution_provider_library(name, onnxruntime_qnn.get_library_path())
        binaries[name] = compile_model(folder / f"{name}.onnx", model(3), provider=name)
    return binaries


if __name__ == "__main__":
    place = Path(sys.argv[1])
    (place / "binaries.json").write_text(json.dumps(compile_all(place)))
