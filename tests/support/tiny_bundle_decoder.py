"""A decoder of Qwen's or Llama's kind as the graphs of a QAIRT bundle: a shard for each layer."""

import numpy as np
import torch
from support.tiny_bundle_graph import Encoding, Graph, weight_encoding

MASK = Encoding.covering(-100, 0)
UNIT_CIRCLE = Encoding.covering(-1, 1)
PROBABILITY = Encoding("uint16", 2.0**-16, 0)


def round_weights(model):
    """Moves each matrix to what 8 bits hold, so that the float model and its graphs have the same weights."""
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.dim() > 1:
                encoding = weight_encoding(parameter.numpy())
                parameter.copy_(torch.from_numpy(encoding.decode(encoding.encode(parameter.numpy()))))
    return model


def array(parameter):
    return None if parameter is None else parameter.detach().numpy()


def linear(graph, name, x, module):
    return graph.linear(name, x, array(module.weight), array(module.bias))


def rms_norm(graph, name, x, module):
    return graph.rms_norm(name, x, array(module.weight), module.variance_epsilon)


def gated_mlp(graph, name, x, module):
    gate = linear(graph, f"{name}.gate", x, module.gate_proj)
    silu = graph.op("Mul", f"{name}.silu", gate, graph.op("Sigmoid", None, gate, encoding=PROBABILITY))
    gated = graph.op("Mul", f"{name}.gated", silu, linear(graph, f"{name}.up", x, module.up_proj))
    return linear(graph, f"{name}.down", gated, module.down_proj)


def rotated(graph, name, x, cos, sin, pairs):
    """x: [1, heads, rows, 2 * pairs]; cos and sin: [1, 1, rows, pairs]"""
    first, second = graph.slice(x, 3, 0, pairs), graph.slice(x, 3, pairs, 2 * pairs)

    def half(kind, a, b):
        return graph.op(kind, name, graph.op("Mul", name, a, cos), graph.op("Mul", name, b, sin))

    return graph.move("Concat", half("Sub", first, second), half("Add", second, first), axis=3)


def attended(graph, name, queries, keys, values, mask):
    """queries: [..., rows, head size], scaled already; keys: [..., head size, tokens]"""
    scores = graph.op("MatMul", f"{name}.scores", queries, keys)
    masked = graph.op("Add", f"{name}.masked", scores, mask)
    shares = graph.op("Softmax", None, masked, encoding=PROBABILITY, axis=-1)
    return graph.op("MatMul", f"{name}.mixed", shares, values)


def hidden_name(layer):
    """As an export from PyTorch names it."""
    return f"/model/layers.{layer}/Add_1_output_0"


class Decoder:
    """`body` is transformers' model without its `head`. Its weights must be rounded."""

    def __init__(self, body, head, takes_embeddings=False):
        self.body = body
        self.head = head
        self.takes_embeddings = takes_embeddings
        self.config = body.config
        self.head_size = body.layers[0].self_attn.head_dim
        self.table = array(body.embed_tokens.weight)
        self.ranges = {}

    def graphs(self, rows, context, measures=False):
        """One for each shard. Some that measure must have run before there can be others."""
        return [
            self._shard(Graph(self.ranges, measures), layer, rows, context)
            for layer in range(len(self.body.layers))
        ]

    def rope(self, positions):
        """cos and sin, each [rows, pairs], from transformers. positions: [rows], or mRoPE's [3, rows]"""
        tables = self.body.rotary_emb(torch.zeros(1), torch.tensor(np.asarray(positions))[..., None, :])
        return [table[0, :, : self.head_size // 2].numpy() for table in tables]

    def after_layer(self, graph, layer, hidden, rows):
        """For a subclass to add to `hidden`, which is [1, rows, hidden size]."""
        return hidden

    def _shard(self, graph, layer, rows, context):
        shape = (1, rows, self.config.hidden_size)
        if layer > 0:
            x = graph.input(hidden_name(layer - 1), shape)
        elif self.takes_embeddings:
            x = graph.input("inputs_embeds", shape)
        else:
            ids = graph.input("input_ids", (1, rows), "int32")
            x = graph.move("Gather", graph.weight(self.table, "uint16"), ids)

        block, name = self.body.layers[layer], f"layer{layer}"
        normed = rms_norm(graph, f"{name}.norm1", x, block.input_layernorm)
        x = graph.op("Add", f"{name}.residual", x, self._attention(graph, layer, normed, rows, context))
        normed = rms_norm(graph, f"{name}.norm2", x, block.post_attention_layernorm)
        x = graph.op("Add", hidden_name(layer), x, gated_mlp(graph, name, normed, block.mlp))
        x = self.after_layer(graph, layer, x, rows)

        if layer + 1 < len(self.body.layers):
            graph.output(hidden_name(layer), x, shape)
        else:
            logits = linear(graph, "logits", rms_norm(graph, "norm", x, self.body.norm), self.head)
            graph.output("logits", logits, (1, rows, self.config.vocab_size))
        return graph

    def _attention(self, graph, layer, x, rows, context):
        module, name = self.body.layers[layer].self_attn, f"layer{layer}"
        heads, groups, size = self.config.num_attention_heads, self.config.num_key_value_heads, self.head_size
        key, value, past = f"past_key_{layer}", f"past_value_{layer}", context - rows
        mask = graph.input("attention_mask", (1, 1, rows, context), encoding=MASK)
        cos = graph.input("position_ids_cos", (1, 1, rows, size // 2), encoding=UNIT_CIRCLE)
        sin = graph.input("position_ids_sin", (1, 1, rows, size // 2), encoding=UNIT_CIRCLE)
        past_keys = graph.input(f"{key}_in", (groups, 1, size, past), "uint8", measured_as=key)
        past_values = graph.input(f"{value}_in", (groups, 1, past, size), "uint8", measured_as=value)

        def projected(which, count):
            """[1, count, rows, size]"""
            y = linear(graph, f"{name}.{which}", x, getattr(module, f"{which}_proj"))
            y = graph.reshape(y, 1, rows, count, size)
            # The simulator gives wrong values if the norm lies between the transpose and RoPE's slices.
            if norm := getattr(module, f"{which}_norm", None):
                y = rms_norm(graph, f"{name}.{which}_norm", y, norm)
            y = graph.transpose(y, 0, 2, 1, 3)
            return y if which == "v" else rotated(graph, f"{name}.{which}_rope", y, cos, sin, size // 2)

        def narrowed(kind, y):
            return graph.reshape(graph.requantized(kind, y, "uint8"), groups, 1, rows, size)

        keys = graph.transpose(narrowed(key, projected("k", groups)), 0, 1, 3, 2)
        keys = graph.output(f"{key}_out", keys, (groups, 1, size, rows))
        values = graph.output(
            f"{value}_out", narrowed(value, projected("v", groups)), (groups, 1, rows, size)
        )
        scale = graph.weight(np.array([module.scaling]), "uint16")
        queries = graph.op("Mul", f"{name}.queries", projected("q", heads), scale)
        mixed = attended(
            graph,
            name,
            graph.reshape(queries, groups, heads // groups, rows, size),
            graph.move("Concat", past_keys, keys, axis=3),
            graph.move("Concat", past_values, values, axis=2),
            mask,
        )
        mixed = graph.transpose(graph.reshape(mixed, 1, heads, rows, size), 0, 2, 1, 3)
        return linear(graph, f"{name}.o", graph.reshape(mixed, 1, rows, heads * size), module.o_proj)
