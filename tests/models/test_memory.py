"""Peak memory is the weights, the KV blocks in use, and little more."""

import json
import math
import shutil
import struct
import subprocess
import sys

import pytest
from support.programs import TRIGA

pytestmark = pytest.mark.unsanitized

MIB = 2**20
# A child starts with its parent's peak, so a small process stands between.
PEAK = "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
PEAK += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss * 1024)"


def allowance(weights, kv_bytes):
    return weights + kv_bytes + min(100 * MIB, weights / 10 + 60 * MIB)


def peak_of_a_prompt(model, words, *args):
    command = [TRIGA, "infer", model, "--raw", "-p", "word " * words, "--max-tokens", "2", *args]
    return int(subprocess.check_output([sys.executable, "-c", PEAK, *command]))


def test_a_real_model(smollm):
    kv_bytes = 928 * 30 * 2 * 3 * 64 * 2  # tokens, layers, keys and values, heads, head size, f16
    assert peak_of_a_prompt(smollm, 900) < allowance((smollm / "model.safetensors").stat().st_size, kv_bytes)


def write_wide_model(folder):
    """Two layers of a 7B model's width, all zeros, in a sparse file. Returns the weights' bytes."""
    hidden, inner, vocabulary = 3584, 18944, 49152
    shapes = {"embed_tokens": [vocabulary, hidden], "norm": [hidden]}
    for layer in ("layers.0.", "layers.1."):
        shapes |= {f"{layer}{name}_layernorm": [hidden] for name in ("input", "post_attention")}
        shapes |= {f"{layer}self_attn.{name}_proj": [hidden, hidden] for name in "qkvo"}
        shapes |= {f"{layer}mlp.{name}_proj": [inner, hidden] for name in ("gate", "up")}
        shapes[f"{layer}mlp.down_proj"] = [hidden, inner]
    header, size = {}, 0
    for name, shape in shapes.items():
        offsets = [size, size := size + 2 * math.prod(shape)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.truncate(file.write(struct.pack("<Q", len(text)) + text) + size)
    config = {
        "model_type": "llama",
        "hidden_size": hidden,
        "intermediate_size": inner,
        "vocab_size": vocabulary,
    }
    config |= {"num_hidden_layers": 2, "num_attention_heads": 28, "tie_word_embeddings": True}
    (folder / "config.json").write_text(json.dumps(config))
    return size


def test_a_wide_model_converted_on_many_threads(smollm, tmp_path):
    shutil.copy(smollm / "tokenizer.json", tmp_path)
    weights = write_wide_model(tmp_path) * 18 / 64
    kv_bytes = 544 * 2 * 2 * 3584 * 2
    assert peak_of_a_prompt(tmp_path, 520, "--weight-dtype", "q4_0", "-t", "16") < allowance(
        weights, kv_bytes
    )


def test_the_default_kv_cache_fits_a_limit_on_address_space(smollm):
    script = 'ulimit -v 1500000; exec "$@"'
    command = [TRIGA, "infer", smollm, "-p", "Hi", "--max-tokens", "1", "--max-num-seqs", "16", "-t", "2"]
    assert subprocess.run(["bash", "-c", script, "bash", *command]).returncode == 0
