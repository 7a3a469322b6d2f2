"""The host's side of a QAIRT bundle in numpy: the cache, the masks and the positions of one sequence."""

import re

import numpy as np

HIDDEN = -100.0  # what the mask adds


class Sequence:
    """graphs: from (rows, context) to a graph of each shard. All values here are real ones."""

    def __init__(self, decoder, graphs):
        self.decoder = decoder
        self.graphs = graphs
        self.cache = {}  # from a name such as past_key_0 to [heads, 1, tokens, head size]
        self.length = 0
        self.sizes_used = []

    def prefill(self, ids):
        """[tokens, vocabulary]"""
        rows = max(rows for rows, _ in self.graphs)
        chunks = []
        while len(ids):
            # Near the end of the context, only the graphs of one row have room for the past.
            count = rows if self._size(rows) else 1
            chunks.append(self.step(ids[:count], count))
            ids = ids[count:]
        return np.concatenate(chunks)

    def decode(self, ids):
        """[tokens, vocabulary]"""
        return np.concatenate([self.step([token], 1) for token in ids])

    def step(self, ids, rows, positions=None, **given):
        """The logits of up to `rows` tokens. `positions` has one for each row; they continue the count unless
        they are given. `given` are further inputs, or replace ours."""
        _, context = size = self._size(rows)
        self.sizes_used.append(size)
        past = context - rows
        padded = np.pad(ids, (0, rows - len(ids)))
        mask = np.full((rows, context), HIDDEN)
        mask[:, : self.length] = 0
        mask[:, past:][np.tri(rows, dtype=bool)] = 0
        cos, sin = self.decoder.rope(self.length + np.arange(rows) if positions is None else positions)
        tensors = {
            "input_ids": padded,
            "inputs_embeds": self.decoder.table[padded],
            "attention_mask": mask,
            "position_ids_cos": cos,
            "position_ids_sin": sin,
        } | given

        for graph in self.graphs[size]:
            names = [match[1] for name in graph.inputs if (match := re.fullmatch(r"(past_\w+)_in", name))]
            for name in names:
                tensors[f"{name}_in"] = np.zeros(graph.inputs[f"{name}_in"].shape, np.float32)
                if self.length:
                    _by_token(name, tensors[f"{name}_in"])[:, :, : self.length] = self.cache[name]
            tensors |= graph.run(tensors)
            for name in names:
                new = _by_token(name, tensors[f"{name}_out"])[:, :, : len(ids)]
                self.cache[name] = np.concatenate([self.cache[name], new], axis=2) if self.length else new
        self.length += len(ids)
        return tensors["logits"][0, : len(ids)]

    def _size(self, rows):
        """The smallest with room for the past."""
        fitting = (size for size in self.graphs if size[0] == rows and size[1] - rows >= self.length)
        return min(fitting, default=None)


def _by_token(name, tensor):
    return tensor.swapaxes(2, 3) if name.startswith("past_key") else tensor
