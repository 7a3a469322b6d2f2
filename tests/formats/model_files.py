"""Writes small models with each format's own library, and opens them through checkpoint_probe."""

import json
import subprocess

import gguf
import numpy as np
from safetensors.numpy import save_file
from support.programs import helper

EMBEDDING = "model.embed_tokens.weight"
HEAD = "lm_head.weight"

CONFIG = {
    "model_type": "llama",
    "vocab_size": 8,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
}
GGUF_KEYS = {
    "embedding_length": 32,
    "feed_forward_length": 48,
    "block_count": 2,
    "attention.head_count": 4,
    "attention.head_count_kv": 2,
    "context_length": 512,
    "attention.layer_norm_rms_epsilon": 1e-5,
}


def random_tensors(*names, shape=(8, 32)):
    generator = np.random.default_rng(0)
    return {name: generator.standard_normal(shape, dtype=np.float32) for name in names}


def write_json(path, value):
    path.write_text(json.dumps(value, indent=2))


def write_folder(folder, tensors=None, **changes):
    """`changes` are to CONFIG."""
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", CONFIG | changes)
    save_file(tensors or random_tensors(EMBEDDING, HEAD), folder / "model.safetensors")
    return folder


def write_gguf(path, tensors=None, architecture="llama", keys=None, alignment=None, **writer_options):
    """`keys` are changes to GGUF_KEYS, where None removes one. A tensor is an array or (bytes, type)."""
    writer = gguf.GGUFWriter(path, architecture, **writer_options)
    if alignment:
        writer.add_custom_alignment(alignment)
    for key, value in (GGUF_KEYS | (keys or {})).items():
        if value is not None:
            name = key if key.startswith(("general.", "prism.", "tokenizer.")) else f"{architecture}.{key}"
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    for name, tensor in (random_tensors("token_embd.weight") if tensors is None else tensors).items():
        data, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def run_probe(*args):
    return subprocess.run([helper("checkpoint_probe"), *args], capture_output=True, text=True, timeout=60)


def checkpoint(*args):
    done = run_probe(*args)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*args):
    done = run_probe(*args)
    assert done.returncode == 1, (done.returncode, done.stderr)
    return done.stderr


def values(tensor):
    return np.array(tensor["values"], np.float32).reshape(tensor["shape"])
