"""Qualcomm's compiler and HTP simulator, through ONNX Runtime's QNN provider."""

import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import onnx
import onnxruntime_qnn as qnn
from onnx import compose, helper
from support.tiny_bundle_graph import name_in_binary, ort


@dataclass(frozen=True)
class Chipset:
    name: str
    architecture: int
    soc_model: int


X_ELITE = Chipset("qualcomm-snapdragon-x-elite", 73, 60)
SNAPDRAGON_8_ELITE = Chipset("qualcomm-snapdragon-8-elite", 79, 69)


def compile_graphs(graphs, binary, chipset=X_ELITE):
    """Writes one context binary, and gives the entries of its graphs for the metadata's `model_files`.

    The graphs share no weights, as the simulator cannot load that. So they are compiled as parts of one
    model, in which names are unique. Only the last graph has its own names in the binary; the provider binds
    the tensors of the others by their order, which the entries keep.
    """
    prefixes = [f"graph{index}_" for index in range(len(graphs) - 1)] + [""]
    with tempfile.TemporaryDirectory() as scratch:
        nodes = _compile(_chained(graphs, prefixes), Path(scratch) / "model.onnx", chipset)
        shutil.move(*Path(scratch).glob("*.bin"), binary)
    assert len(nodes) == len(graphs), "the provider does not support every op"
    return {
        node.name: _entry(graph, node, prefix)
        for graph, node, prefix in zip(graphs, nodes, prefixes, strict=True)
    }


def compile_sharing_weights(graphs, binary, chipset=X_ELITE):
    """Likewise, but as real bundles are compiled. The result crashes the simulator's loader."""
    entries = {}
    with tempfile.TemporaryDirectory() as scratch:
        for index, graph in enumerate(graphs):
            sharing = {"ep.share_ep_contexts": 1, "ep.stop_share_ep_contexts": int(graph is graphs[-1])}
            (node,) = _compile(graph.model(), Path(scratch) / f"model{index}.onnx", chipset, sharing)
            entries[node.name] = _entry(graph, node, "")
        shutil.move(*Path(scratch).glob("*.bin"), binary)
    return entries


@functools.cache
def _devices():
    ort.set_default_logger_severity(3)
    ort.register_execution_provider_library(qnn.EP_NAME, qnn.get_library_path())
    return [device for device in ort.get_ep_devices() if device.ep_name == qnn.EP_NAME]


def _session(model, chipset, settings):
    devices = _devices()
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    for name, value in settings.items():
        options.add_session_config_entry(name, str(value))
    provider = {
        "backend_path": qnn.get_qnn_htp_path(),
        "htp_arch": str(chipset.architecture),
        "soc_model": str(chipset.soc_model),
        "offload_graph_io_quantization": "0",
    }
    options.add_provider_for_devices(devices, provider)
    return ort.InferenceSession(model, options, enable_fallback=False)


def _compile(model, file, chipset, settings=None):
    """The EPContext nodes. A graph's name is a hash of `file`, so no two shards have the same."""
    onnx.save(model, file)
    compiled = file.with_name(f"{file.stem}_ctx.onnx")
    _session(file, chipset, {"ep.context_enable": 1, "ep.context_file_path": compiled} | (settings or {}))
    nodes = onnx.load(compiled).graph.node
    left_out = {node.op_type for node in nodes} - {"EPContext", "Loop"}
    assert not left_out, f"the provider leaves {left_out} to the CPU"
    return [node for node in nodes if node.op_type == "EPContext"]


def _chained(graphs, prefixes):
    """A model in which each graph gets its inputs from a Loop that needs the graph before it. The NPU has no
    Loop, so the provider must compile them apart."""
    model = graphs[0].model()
    whole = model.graph
    whole.CopyFrom(helper.make_graph([], "chain", [], []))
    for index, (graph, prefix) in enumerate(zip(graphs, prefixes, strict=True)):
        part = compose.add_prefix(graph.model(), prefix).graph
        sources = [_renamed(value, f"source_{value.name}") for value in part.input]
        trips = helper.make_tensor_value_info(f"trips{index}", onnx.TensorProto.INT64, [])
        awaited = whole.output[-1:]
        results = [value.name for value in part.input] + [f"unused_{value.name}" for value in awaited]
        whole.node.extend([_idle_loop(trips, [*sources, *awaited], results), *part.node])
        whole.input.extend([trips, *sources])
        whole.value_info.extend(part.input)
        whole.initializer.extend(part.initializer)
        whole.output.extend(part.output)
    return model


def _idle_loop(trips, values, results):
    carried = [helper.make_tensor_value_info("goes_on", onnx.TensorProto.BOOL, []), *values]
    body = helper.make_graph(
        [helper.make_node("Identity", [f"old_{value.name}"], [f"new_{value.name}"]) for value in carried],
        "body",
        [_renamed(value, f"old_{value.name}") for value in (trips, *carried)],
        [_renamed(value, f"new_{value.name}") for value in carried],
    )
    return helper.make_node("Loop", [trips.name, "", *(value.name for value in values)], results, body=body)


def _renamed(value, name):
    return helper.make_value_info(name, value.type)


def _entry(graph, node, prefix):
    def in_order(ports, names):
        by_name = {prefix + name_in_binary(name): name for name in ports}
        assert set(names) == set(by_name)
        return {by_name[name]: ports[by_name[name]].metadata() for name in names}

    return {"inputs": in_order(graph.inputs, node.input), "outputs": in_order(graph.outputs, node.output)}


class Simulated:
    """A compiled graph on the HTP simulator, to be run in place of `graph`. `name` and `entry` are from
    compile_graphs."""

    def __init__(self, graph, binary, name, entry, chipset=X_ELITE):
        self.graph = graph
        self.inputs = graph.inputs
        inputs, outputs = (
            [ports[port].value_info(port) for port in entry[side]]
            for side, ports in (("inputs", graph.inputs), ("outputs", graph.outputs))
        )
        node = helper.make_node(
            "EPContext",
            [value.name for value in inputs],
            [value.name for value in outputs],
            name,
            domain="com.microsoft",
            source="Qnn",
            embed_mode=0,
            ep_cache_context=binary.name,
        )
        model = graph.model()
        model.graph.CopyFrom(helper.make_graph([node], "wrapper", inputs, outputs))
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        settings = {"ep.context_file_path": binary.with_suffix(".onnx"), "session.disable_cpu_ep_fallback": 1}
        self._session = _session(model.SerializeToString(), chipset, settings)

    def run(self, feeds):
        return self.graph.run(feeds, self._session)
