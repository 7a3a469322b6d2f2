"""Writes the descriptions of QAIRT bundles as Qualcomm's exporter does, around binaries that hold nothing."""

import json
import subprocess
from dataclasses import dataclass
from itertools import product

import numpy as np
from support.programs import helper

VOCABULARY, HIDDEN, HEADS, HEAD_DIM = 50, 24, 2, 16
CONTEXTS = (256, 512)
PATCHES, IMAGE_TOKENS = 24, 6
CHAT = {
    "system_prefix": "<s>",
    "system_suffix": "</s>\n",
    "user_prefix": "<u>",
    "user_suffix": "</u>\n",
    "assistant_prefix": "<a>",
    "assistant_suffix": "</a>\n",
}


def tensor(*shape, dtype="uint16"):
    if dtype in ("int32", "bool"):
        return {"shape": list(shape), "dtype": dtype}
    return {
        "shape": list(shape),
        "dtype": dtype,
        "quantization_parameters": {"scale": 0.25, "zero_point": 128},
    }


def state_name(shard):
    return f"/model/layers.{shard}/Add_output_0"


@dataclass
class Layout:
    """By default, the first shard only embeds and the last is only the head."""

    layers: tuple = ((), (0, 1), (2,), ())
    rows: tuple = (128, 1)
    contexts: tuple = CONTEXTS
    family: str = ""  # or "qwen2vl", "qwen3vl"
    pairs: int = HEAD_DIM // 2

    def file(self, shard):
        return f"part{shard + 1}_of_{len(self.layers)}.bin"

    def name(self, shard, rows, context):
        phase = "" if self.family else "token_" if rows == 1 else "prompt_"
        return f"{phase}ar{rows}_cl{context}_{shard + 1}_of_{len(self.layers)}"

    def graph(self, shard, rows, context):
        inputs, outputs = {}, {}
        for layer in self.layers[shard]:
            for side, suffix, tokens in (inputs, "in", context - rows), (outputs, "out", rows):
                side[f"past_key_{layer}_{suffix}"] = tensor(HEADS, 1, HEAD_DIM, tokens, dtype="uint8")
                side[f"past_value_{layer}_{suffix}"] = tensor(HEADS, 1, tokens, HEAD_DIM, dtype="uint8")
        if shard > 0:
            inputs[state_name(shard - 1)] = tensor(1, rows, HIDDEN)
        elif self.family:
            inputs["inputs_embeds"] = tensor(1, rows, HIDDEN)
        else:
            inputs["input_ids"] = tensor(1, rows, dtype="int32")
        if self.layers[shard]:
            inputs["attention_mask"] = tensor(1, 1, rows, context)
            inputs |= {f"position_ids_{kind}": tensor(1, 1, rows, self.pairs) for kind in ("cos", "sin")}
        if shard == 0 and self.family == "qwen3vl":
            inputs["visual_pos_masks"] = tensor(1, rows, dtype="bool")
            inputs |= {f"deepstack_visual_embeds_{i}": tensor(IMAGE_TOKENS, HIDDEN) for i in range(2)}
        if shard == len(self.layers) - 1:
            outputs["logits"] = tensor(1, rows, VOCABULARY)
        else:
            outputs[state_name(shard)] = tensor(1, rows, HIDDEN)
        return {"inputs": inputs, "outputs": outputs}

    def encoder(self):
        inputs = {"pixel_values": tensor(PATCHES, 3 * 2 * 14 * 14)}
        inputs |= {f"position_ids_{kind}": tensor(PATCHES, 4) for kind in ("cos", "sin")}
        inputs |= {f"{kind}_attention_mask": tensor(1, PATCHES, PATCHES) for kind in ("window", "full")}
        deep = [f"deepstack_visual_embeds_{i}" for i in range(2 if self.family == "qwen3vl" else 0)]
        outputs = {name: tensor(IMAGE_TOKENS, HIDDEN) for name in ["image_features", *deep]}
        return {"inputs": inputs, "outputs": outputs}

    def model_files(self, keyed_by):
        shards = range(len(self.layers))
        if keyed_by == "file":
            return {self.file(i): self.graph(i, self.rows[0], self.contexts[0]) for i in shards}
        if keyed_by == "phase":
            return {
                f"{'token' if rows == 1 else 'prompt'}_{i + 1}_of_{len(shards)}": self.graph(
                    i, rows, self.contexts[0]
                )
                for i, rows in product(shards, self.rows)
            }
        every = list(product(shards, self.rows, self.contexts))
        if keyed_by == "name":
            return {self.name(*which): self.graph(*which) for which in every}
        distinct = [which for which in every if self.layers[which[0]] or which[2] == self.contexts[0]]
        return {f"QNN_{i}_0": self.graph(*which) for i, which in enumerate(reversed(distinct))}


VISION_LAYOUTS = {family: Layout(layers=((0, 1), (2,)), family=family) for family in ("qwen2vl", "qwen3vl")}


class Draft:
    """A bundle's files, to change before they are written. A dict is written as JSON."""

    def __init__(self, layout=None, keyed_by="file"):
        layout = layout or Layout()
        shards = [layout.file(i) for i in range(len(layout.layers))]
        self.graphs = layout.model_files(keyed_by)
        self.genie = {"chat_template": dict(CHAT), "context_lengths": list(layout.contexts)}
        self.metadata = {
            "model_id": "qwen3_4b",
            "precision": "w4a16",
            "model_files": self.graphs,
            "genie": self.genie,
            "chipset_attributes": {"name": "qualcomm-snapdragon-x-elite", "htp_version": 73, "soc_model": 60},
        }
        self.backend = {"pos-id-dim": HEAD_DIM // 2, "rope-theta": 1000000}
        self.model = {"binary": {"ctx-bins": shards}}
        self.dialog = {
            "type": "basic",
            "context": {
                "size": max(layout.contexts),
                "n-vocab": VOCABULARY,
                "bos-token": None,
                "eos-token": 7,
            },
            "sampler": {"seed": 42, "temp": 0.5, "top-k": 40, "top-p": 0.75},
            "tokenizer": {"path": "tokenizer.json"},
            "engine": {
                "backend": {
                    "type": "QnnHtp",
                    "QnnHtp": self.backend,
                    "extensions": "htp_backend_ext_config.json",
                },
                "model": self.model,
            },
        }
        core = {"core_id": 0, "perf_profile": "burst", "rpc_control_latency": 100}
        self.device = {"soc_model": 60, "dsp_arch": "v73", "cores": [core]}
        self.files = dict.fromkeys(shards, b"graphs") | {
            "metadata.json": self.metadata,
            "genie_config.json": {"dialog": self.dialog},
            "htp_backend_ext_config.json": {"devices": [self.device]},
            "tokenizer.json": b"{}",
        }
        if layout.family:
            self.add_vision(layout)

    def add_vision(self, layout):
        self.graphs["vision_encoder.bin"] = layout.encoder()
        self.genie["vision_preprocessing"] = {
            "image_width": 84,
            "image_height": 56,
            "patch_size": 14,
            "temporal_patch_size": 2,
            "spatial_merge_size": 2,
            "normalize_mean": [0.25, 0.5, 0.75],
            "normalize_std": [1.0, 2.0, 4.0],
        }
        self.scale_rope({"rope-type": f"{layout.family}-mrope", "mrope-section": [4, 2, 2]})
        self.dialog["embedding"] = {
            "lut-path": "embedding_weights.raw",
            "size": HIDDEN,
            "datatype": "float32",
        }
        self.files["embedding_weights.raw"] = np.ones((VOCABULARY, HIDDEN), "<f4").tobytes()
        self.files["vision_encoder.bin"] = b"graph"

    def scale_rope(self, scaling):
        self.backend.clear()
        encoding = {"type": "rope", "rope-dim": HEAD_DIM // 2, "rope-theta": 500000, "rope-scaling": scaling}
        self.model["positional-encoding"] = encoding

    def change(self, changes):
        """A key is a path from one of the attributes, in words. None removes what is there."""
        for path, value in changes.items():
            root, *steps, last = path.split()
            node = getattr(self, root)
            for step in steps:
                node = node[step]
            if value is None:
                del node[last]
            else:
                node[last] = value
        return self

    def write(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(
                content if isinstance(content, bytes) else json.dumps(content).encode()
            )
        return folder


def run_bundle_probe(*args):
    return subprocess.run([helper("bundle_reader_probe"), *args], capture_output=True, text=True, timeout=60)


def read_bundle(*args):
    done = run_bundle_probe(*args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def bundle_refusal(*args):
    done = run_bundle_probe(*args)
    assert done.returncode == 1, (done.returncode, done.stderr)
    return done.stderr
