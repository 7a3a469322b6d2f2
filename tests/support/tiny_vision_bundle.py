"""A QAIRT bundle with an encoder of images, compiled from a tiny Qwen2.5-VL or Qwen3-VL with random weights.

The graphs take and give what those of Qualcomm's exporter do. In particular, Qwen2.5-VL's encoder itself
sorts the patches into windows, and its result back again.
"""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from models.vision_models import PIXELS, write_picture, write_vision_model
from models.vision_oracle import chat, compiled_tower_inputs, expected_inputs
from onnx import TensorProto
from support.tiny_bundle import write_bundle
from support.tiny_bundle_compiler import compile_graphs
from support.tiny_bundle_decoder import (
    MASK,
    UNIT_CIRCLE,
    Decoder,
    array,
    attended,
    gated_mlp,
    linear,
    rms_norm,
    rotated,
    round_weights,
)
from support.tiny_bundle_graph import Graph, Tensor
from support.tiny_bundle_oracle import Sequence
from transformers import AutoModelForImageTextToText
from transformers.vision_utils import get_vision_window_index

ROWS = 16  # of the prefill graphs
CONTEXTS = (80, 160)
GRID = (6, 5)  # tokens across and down: the edges cut three of Qwen2.5-VL's four windows
TOKENS = GRID[0] * GRID[1]
MERGE = 2
PATCHES = TOKENS * MERGE**2
ENCODER_FILE = "vision_encoder.bin"
ROPE_TYPES = {"qwen2_5_vl": "qwen2vl-mrope", "qwen3_vl": "qwen3vl-mrope"}


@dataclass
class TinyVisionBundle:
    folder: Path
    float_folder: Path  # has the processor. The weights in it are not those of `model`.
    model: torch.nn.Module
    size: tuple  # of its images, in pixels
    encoder: Graph
    decoder: Decoder
    graphs: dict = None  # from (rows, context) to a graph of each shard
    rows: int = ROWS
    contexts: tuple = CONTEXTS

    def inputs(self, messages):
        """For `model`."""
        return expected_inputs(self.float_folder, messages, stretched_to=self.size)

    def logits_on_cpu(self, inputs):
        """Of the same graphs on ONNX Runtime's CPU provider, for a prompt with one image."""
        deep_rows = self.encoder.run(compiled_tower_inputs(self.model.model.visual, inputs))
        ids, grid = inputs.input_ids[0].numpy(), inputs.image_grid_thw
        positions, _ = self.model.model.get_rope_index(inputs.input_ids, inputs.mm_token_type_ids, grid)
        is_image = ids == self.model.config.image_token_id
        embeddings = self.decoder.table[ids]
        embeddings[is_image] = deep_rows.pop("image_features")
        sequence, logits = Sequence(self.decoder, self.graphs), []
        for start in range(0, len(ids), self.rows):
            chunk = np.arange(start, start + self.rows).clip(max=len(ids) - 1)  # padded with the last token
            given = {name: np.roll(rows, -is_image[:start].sum(), 0) for name, rows in deep_rows.items()}
            given |= {"inputs_embeds": embeddings[chunk], "visual_pos_masks": is_image[chunk]}
            logits.append(
                sequence.step(ids[start : start + self.rows], self.rows, positions[:, 0, chunk], **given)
            )
        return np.concatenate(logits)


def write_tiny_vision_bundle(folder, family):
    """`family` is one of ROPE_TYPES."""
    float_folder = write_vision_model(folder / "float", family)
    model = _model(float_folder)
    tower = model.model.visual
    size = tuple(count * MERGE * tower.patch_size for count in GRID)
    encoder = Tower(tower)
    decoder = DeepDecoder(model.model.language_model, model.lm_head, len(encoder.deep_layers))
    bundle = TinyVisionBundle(
        folder / "bundle", float_folder, model, size, encoder.graph(measures=True), decoder
    )
    bundle.graphs = {(ROWS, CONTEXTS[-1]): decoder.graphs(ROWS, CONTEXTS[-1], measures=True)}
    _calibrate(bundle, folder)

    bundle.encoder = encoder.graph()
    bundle.graphs = {
        (rows, context): decoder.graphs(rows, context) for rows in (1, ROWS) for context in CONTEXTS
    }
    write_bundle(bundle.folder, decoder, bundle.graphs, decoder.config.eos_token_id)
    (entry,) = compile_graphs([bundle.encoder], bundle.folder / ENCODER_FILE).values()
    _add_vision_to_documents(bundle, family, entry)
    for name in ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja"):
        shutil.copy(float_folder / name, bundle.folder)
    return bundle


def _model(folder):
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        # So that attention prefers some tokens to others, and adds as much as the token itself.
        model.model.language_model.embed_tokens.weight *= 0.3
        for layer in model.model.language_model.layers:
            getattr(layer.self_attn, "q_norm", layer.self_attn.q_proj).weight *= 2
        for block in model.model.visual.blocks:
            block.attn.qkv.weight[: block.attn.dim] *= 2
        model.lm_head.weight *= 3
        model.lm_head.weight[256:] = 0  # greedy answers are single bytes, and never end
    return round_weights(model)


def _calibrate(bundle, scratch):
    """Its graphs measure the ranges of their tensors."""
    for seed in range(12):
        picture = write_picture(scratch / "sample.png", *bundle.size, seed=100 + seed)
        words = bytes(np.random.default_rng(seed).integers(32, 127, TOKENS).tolist()).decode()
        bundle.logits_on_cpu(bundle.inputs(chat([words[:seed], picture, words[seed:]])))


def _add_vision_to_documents(bundle, family, entry):
    metadata_file, genie_file = bundle.folder / "metadata.json", bundle.folder / "genie_config.json"
    metadata, genie = json.loads(metadata_file.read_text()), json.loads(genie_file.read_text())
    metadata["model_id"] = f"tiny_{family}"
    metadata["model_files"][ENCODER_FILE] = entry
    metadata["genie"]["supports_vision"] = True
    metadata["genie"]["chat_template"] |= {"vision_start": "<|vision_start|>", "vision_end": "<|vision_end|>"}
    metadata["genie"]["vision_preprocessing"] = {
        "image_width": bundle.size[0],
        "image_height": bundle.size[1],
        "patch_size": bundle.model.model.visual.patch_size,
        "temporal_patch_size": 2,
        "spatial_merge_size": MERGE,
        "normalize_mean": PIXELS["image_mean"],
        "normalize_std": PIXELS["image_std"],
    }
    engine = genie["dialog"]["engine"]
    sections = bundle.model.config.text_config.rope_parameters["mrope_section"]
    engine["model"]["positional-encoding"] = {
        "type": "rope",
        "rope-dim": engine["backend"]["QnnHtp"].pop("pos-id-dim"),
        "rope-theta": engine["backend"]["QnnHtp"].pop("rope-theta"),
        "rope-scaling": {"rope-type": ROPE_TYPES[family], "mrope-section": sections},
    }
    metadata_file.write_text(json.dumps(metadata, indent=2))
    genie_file.write_text(json.dumps(genie, indent=2))


class DeepDecoder(Decoder):
    """Its first layers add rows of the encoder's to the image's tokens, which take them in order."""

    def __init__(self, body, head, deep_layers):
        super().__init__(body, head, takes_embeddings=True)
        self.deep_layers = deep_layers

    def after_layer(self, graph, layer, hidden, rows):
        if layer >= self.deep_layers:
            return hidden
        is_image = graph.input("visual_pos_masks", (1, rows), "bool")
        deep = graph.input(f"deepstack_visual_embeds_{layer}", (TOKENS, self.config.hidden_size))

        def on_integers(kind, *inputs, **attributes):
            return Tensor(graph._node(kind, [each.name for each in inputs], **attributes), None)

        # The count of image tokens so far, or 0 for any other, picks a row from behind one of zeros.
        ones = on_integers("Cast", is_image, to=TensorProto.INT32)
        picks = on_integers("Mul", on_integers("CumSum", ones, graph.constant(1, np.int32)), ones)
        padded = graph.move("Pad", deep, graph.constant([1, 0, 0, 0]))
        return graph.op("Add", f"layer{layer}.deep", hidden, graph.move("Gather", padded, picks))


class Tower:
    """`module` is transformers' tower of either family. Its weights must be rounded."""

    def __init__(self, module):
        self.module = module
        self.has_windows = hasattr(module, "window_size")
        self.deep_layers = getattr(module, "deepstack_visual_indexes", [])
        self.width = module.config.hidden_size
        self.heads = module.config.num_heads
        self.head_size = self.width // self.heads
        self.grid = torch.tensor([[1, GRID[1] * MERGE, GRID[0] * MERGE]])
        self.ranges = {}

    def graph(self, measures=False):
        """One that measures must have run before there can be another."""
        graph, module = Graph(self.ranges, measures), self.module
        kernel = array(module.patch_embed.proj.weight).reshape(self.width, -1)
        pixels = graph.input("pixel_values", (PATCHES, kernel.shape[1]))
        cos, sin = (
            graph.reshape(
                graph.input(name, (PATCHES, self.head_size // 2), encoding=UNIT_CIRCLE), 1, 1, PATCHES, -1
            )
            for name in ("position_ids_cos", "position_ids_sin")
        )
        x = graph.linear("embed", pixels, kernel, array(module.patch_embed.proj.bias))
        if self.has_windows:
            window_mask = graph.input("window_attention_mask", (1, PATCHES, PATCHES), encoding=MASK)
            order = get_vision_window_index(self.grid, MERGE, module.window_size, module.patch_size)[
                0
            ].numpy()
            x = graph.move("Gather", graph.reshape(x, TOKENS, -1), graph.constant(order, np.int32))
        else:
            x = graph.op("Add", "placed", x, graph.weight(self._learnt_positions(), "uint16"))
        x = graph.reshape(x, 1, PATCHES, self.width)
        full_mask = graph.input("full_attention_mask", (1, PATCHES, PATCHES), encoding=MASK)

        results = {}
        for layer, block in enumerate(module.blocks):
            name = f"block{layer}"
            mask = (
                window_mask if self.has_windows and layer not in module.fullatt_block_indexes else full_mask
            )
            normed = _norm(graph, f"{name}.norm1", x, block.norm1)
            x = graph.op(
                "Add", f"{name}.residual", x, self._attention(graph, name, normed, block, cos, sin, mask)
            )
            normed = _norm(graph, f"{name}.norm2", x, block.norm2)
            if self.has_windows:
                change = gated_mlp(graph, name, normed, block.mlp)
            else:
                change = _gelu_mlp(graph, name, normed, block.mlp.linear_fc1, block.mlp.linear_fc2)
            x = graph.op("Add", name, x, change)
            if layer in self.deep_layers:
                merger = module.deepstack_merger_list[len(results)]
                results[f"deepstack_visual_embeds_{len(results)}"] = self._merged(
                    graph, f"{name}.deep", x, merger
                )

        features = self._merged(graph, "merger", x, module.merger)
        if self.has_windows:
            features = graph.move("Gather", features, graph.constant(np.argsort(order), np.int32))
        for name, tensor in ({"image_features": features} | results).items():
            graph.output(name, tensor, (TOKENS, module.config.out_hidden_size))
        return graph

    def _learnt_positions(self):
        """What Qwen3-VL adds to the patches: the first block's input for an image of zeros, less the bias."""
        module, seen = self.module, []
        hook = module.blocks[0].register_forward_pre_hook(lambda _, args: seen.append(args[0]))
        with torch.no_grad():
            module(torch.zeros(PATCHES, module.patch_embed.proj.weight[0].numel()), grid_thw=self.grid)
        hook.remove()
        return array(seen[0] - module.patch_embed.proj.bias)

    def _attention(self, graph, name, x, block, cos, sin, mask):
        fused = linear(graph, f"{name}.qkv", x, block.attn.qkv)
        fused = graph.transpose(graph.reshape(fused, 1, PATCHES, 3 * self.heads, self.head_size), 0, 2, 1, 3)
        queries, keys, values = (
            graph.slice(fused, 1, i * self.heads, (i + 1) * self.heads) for i in range(3)
        )
        queries = rotated(graph, f"{name}.q_rope", queries, cos, sin, self.head_size // 2)
        queries = graph.op(
            "Mul", f"{name}.q", queries, graph.weight(np.array([block.attn.scaling]), "uint16")
        )
        keys = rotated(graph, f"{name}.k_rope", keys, cos, sin, self.head_size // 2)
        keys = graph.transpose(graph.requantized(f"{name}.k", keys, "uint8"), 0, 1, 3, 2)
        mixed = attended(graph, name, queries, keys, graph.requantized(f"{name}.v", values, "uint8"), mask)
        mixed = graph.reshape(graph.transpose(mixed, 0, 2, 1, 3), 1, PATCHES, self.width)
        return linear(graph, f"{name}.o", mixed, block.attn.proj)

    def _merged(self, graph, name, x, merger):
        if self.has_windows:
            norm, (up, _, down) = merger.ln_q, merger.mlp
        else:
            norm, up, down = merger.norm, merger.linear_fc1, merger.linear_fc2
        x = _norm(graph, f"{name}.norm", graph.reshape(x, 1, -1, len(norm.weight)), norm)
        return _gelu_mlp(graph, name, graph.reshape(x, TOKENS, -1), up, down)


def _norm(graph, name, x, module):
    if not isinstance(module, torch.nn.LayerNorm):
        return rms_norm(graph, name, x, module)
    centred = graph.op("Sub", f"{name}.centred", x, graph.move("ReduceMean", x, graph.constant([2])))
    scaled = graph.rms_norm(name, centred, array(module.weight), module.eps)
    return graph.op("Add", f"{name}.shifted", scaled, graph.weight(array(module.bias), "uint16"))


def _gelu_mlp(graph, name, x, up, down):
    return linear(
        graph, f"{name}.down", graph.op("Gelu", f"{name}.gelu", linear(graph, f"{name}.up", x, up)), down
    )
