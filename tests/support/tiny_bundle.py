"""A QAIRT bundle in Qualcomm's layout, compiled from a tiny Qwen3 with random weights.

    PYTHONPATH=tests python -m support.tiny_bundle FOLDER

writes FOLDER/bundle, and FOLDER/float with the same model as transformers saves it.
"""

import argparse
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from models.random_models import random_model
from server.tiny_models import END, TEMPLATE
from support.tiny_bundle_compiler import (
    SNAPDRAGON_8_ELITE,
    X_ELITE,
    Simulated,
    compile_graphs,
    compile_sharing_weights,
)
from support.tiny_bundle_decoder import Decoder, round_weights
from support.tiny_bundle_oracle import Sequence
from text.tokenizer.styles import byte_level

ROWS = 8  # of the prefill graphs
CONTEXTS = (48, 96)
SIZES = [(rows, context) for rows in (1, ROWS) for context in CONTEXTS]
TABLE_FILE = "embedding_weights.raw"
SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": CONTEXTS[-1],
    # Not the default, so that a reader must find it. It is low enough for most pairs to turn.
    "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
}


@dataclass
class TinyBundle:
    folder: Path
    float_folder: Path
    model: torch.nn.Module
    decoder: Decoder
    graphs: dict  # from (rows, context) to a graph of each shard

    def sequence(self):
        """An empty one, on ONNX Runtime's CPU provider."""
        return Sequence(self.decoder, self.graphs)

    def simulated_sequence(self):
        """An empty one, on the compiled graphs."""
        entries = iter(json.loads((self.folder / "metadata.json").read_text())["model_files"].items())
        graphs = {size: [] for size in self.graphs}
        for shard, binary in enumerate(sorted(self.folder.glob("*.bin"))):
            for size in graphs:
                graphs[size].append(Simulated(self.graphs[size][shard], binary, *next(entries)))
        return Sequence(self.decoder, graphs)


def write_tiny_bundle(folder, takes_embeddings=False, seed=0, chipset=X_ELITE, compiler=compile_graphs):
    tokenizer = byte_level(use_regex=True)
    model = _model(tokenizer, seed)
    float_folder, bundle = folder / "float", folder / "bundle"
    model.save_pretrained(float_folder)
    tokenizer.save(str(float_folder / "tokenizer.json"))
    # Jinja drops the last line end, without which a prompt is not the start of the next turn's.
    (float_folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE + "\n"}))

    decoder = Decoder(model.model, model.lm_head, takes_embeddings)
    calibrate(decoder)
    graphs = {size: decoder.graphs(*size) for size in SIZES}
    write_bundle(bundle, decoder, graphs, model.config.eos_token_id, chipset, compiler)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(float_folder / name, bundle)
    return TinyBundle(bundle, float_folder, model, decoder, graphs)


def _model(tokenizer, seed):
    end = tokenizer.token_to_id(END)
    model = random_model("qwen3", **SHAPE, vocab_size=tokenizer.get_vocab_size(), eos_token_id=end)
    with torch.no_grad():
        model.model.embed_tokens.weight.normal_(generator=torch.Generator().manual_seed(seed))
        model.model.embed_tokens.weight *= 0.3  # so that attention adds as much as the token itself
        for layer in model.model.layers:
            layer.self_attn.q_norm.weight *= 2  # so that it prefers some tokens to others
        model.lm_head.weight *= 3
        model.lm_head.weight[end] = 0  # greedy answers never end
    return round_weights(model)


def calibrate(decoder, context=CONTEXTS[-1]):
    """Measures the ranges of its tensors on random tokens."""
    graphs = {(context, context + 1): decoder.graphs(context, context + 1, measures=True)}
    for ids in np.random.default_rng(0).integers(0, decoder.config.vocab_size, (16, context)):
        Sequence(decoder, graphs).prefill(ids)


def write_bundle(folder, decoder, graphs, eos_token, chipset=X_ELITE, compiler=compile_graphs):
    """All but the tokenizer's files. `graphs` is as TinyBundle has it."""
    folder.mkdir(parents=True, exist_ok=True)
    shards = list(zip(*graphs.values(), strict=True))
    files = [f"tiny_part_{index + 1}_of_{len(shards)}.bin" for index in range(len(shards))]
    entries = {}
    for file, shard in zip(files, shards, strict=True):
        entries |= compiler(shard, folder / file, chipset)
    contexts = sorted({context for _, context in graphs})
    if decoder.takes_embeddings:
        decoder.table.tofile(folder / TABLE_FILE)

    core = {"core_id": 0, "perf_profile": "burst", "rpc_control_latency": 100}
    device = {"soc_model": chipset.soc_model, "dsp_arch": f"v{chipset.architecture}", "cores": [core]}
    documents = {
        "metadata.json": _metadata(entries, contexts, chipset),
        "genie_config.json": _genie_config(decoder, files, contexts[-1], eos_token),
        "htp_backend_ext_config.json": {"devices": [device], "memory": {"mem_type": "shared_buffer"}},
    }
    for name, document in documents.items():
        (folder / name).write_text(json.dumps(document, indent=2))


def _metadata(entries, contexts, chipset):
    turns = {}
    for role in ("system", "user", "assistant"):
        turns |= {f"{role}_prefix": f"<|im_start|>{role}\n", f"{role}_suffix": f"{END}\n"}
    return {
        "model_id": "tiny_qwen3",
        "runtime": "genie",
        "precision": "w8a16",
        "model_files": entries,
        "genie": {"chat_template": turns, "context_lengths": contexts},
        "chipset_attributes": {
            "name": chipset.name,
            "htp_version": chipset.architecture,
            "soc_model": chipset.soc_model,
        },
    }


def _genie_config(decoder, files, context, eos_token):
    config = decoder.config
    htp = {
        "kv-dim": decoder.head_size,
        "pos-id-dim": decoder.head_size // 2,
        "rope-theta": int(config.rope_parameters["rope_theta"]),
    }
    dialog = {
        "version": 1,
        "type": "basic",
        "context": {"size": context, "n-vocab": config.vocab_size, "bos-token": -1, "eos-token": eos_token},
        "sampler": {"seed": 42, "temp": 0.8, "top-k": 40, "top-p": 0.95},
        "tokenizer": {"path": "tokenizer.json"},
        "engine": {
            "backend": {"type": "QnnHtp", "QnnHtp": htp, "extensions": "htp_backend_ext_config.json"},
            "model": {"type": "binary", "binary": {"ctx-bins": files}},
        },
    }
    if decoder.takes_embeddings:
        size = config.hidden_size
        dialog["embedding"] = {"type": "lut", "lut-path": TABLE_FILE, "size": size, "datatype": "float32"}
    return {"dialog": dialog}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--embeddings", action="store_true", help="the host holds the embedding table")
    parser.add_argument("--v79", action="store_true", help="for a Snapdragon 8 Elite, not an X Elite")
    parser.add_argument("--share-weights", action="store_true", help="the simulator cannot load this")
    options = parser.parse_args()
    write_tiny_bundle(
        options.folder,
        takes_embeddings=options.embeddings,
        chipset=SNAPDRAGON_8_ELITE if options.v79 else X_ELITE,
        compiler=compile_sharing_weights if options.share_weights else compile_graphs,
    )


if __name__ == "__main__":
    main()
