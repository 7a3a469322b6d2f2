"""Tiny speech models with random weights, as folders that transformers also loads. It needs no torch."""

import json

import numpy as np
import soundfile
from safetensors.numpy import save_file
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers

RATE = 16000
ROWS_A_SECOND = 50
LANGUAGES = ["en", "de", "fr", "ja"]
BYTES = sorted(pre_tokenizers.ByteLevel.alphabet())
END = len(BYTES)  # the id of <|endoftext|>
ENCODER = {"d_model": 64, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 96}
TEXT_TEMPLATE = "{% for message in messages %}{{ message.content }}{% endfor %}"


def write_sound(path, seconds, seed=0, rate=RATE):
    """Tones that change ten times a second, over a little noise. The suffix chooses the format."""
    rng, samples = np.random.default_rng(seed), round(seconds * rate)
    pitch = np.repeat(rng.uniform(100, 3000, int(seconds * 10) + 2), rate // 10)[:samples]
    soundfile.write(
        path, 0.4 * np.sin(np.cumsum(pitch) * 2 * np.pi / rate) + rng.normal(0, 0.01, samples), rate
    )
    return path


class RandomTensors(dict):
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def add(self, name, *shape, bias=True):
        """A norm's scale, or a matrix that keeps the size of what it is given."""
        weight = self.rng.normal(size=shape)
        self[f"{name}.weight"] = 1 + weight / 5 if len(shape) == 1 else weight / np.prod(shape[1:]) ** 0.5
        if bias:
            self[f"{name}.bias"] = self.rng.normal(0, 0.1, shape[0])

    def add_layer(self, name, hidden, inner, attentions):
        for attention in attentions:
            self.add(f"{name}.{attention}_layer_norm", hidden)
            for part in ["q", "k", "v", "out"]:
                self.add(f"{name}.{attention}.{part}_proj", hidden, hidden, bias=part != "k")
            self[f"{name}.{attention}.q_proj.weight"] *= 3  # so that a row attends to a few others
        self.add(f"{name}.final_layer_norm", hidden)
        self.add(f"{name}.fc1", inner, hidden)
        self.add(f"{name}.fc2", hidden, inner)

    def add_encoder(self, name, config):
        hidden = config["d_model"]
        self.add(f"{name}.conv1", hidden, config["num_mel_bins"], 3)
        self.add(f"{name}.conv2", hidden, hidden, 3)
        self[f"{name}.conv1.weight"] *= 4
        self.add(f"{name}.embed_positions", config["max_source_positions"], hidden, bias=False)
        for i in range(config["encoder_layers"]):
            self.add_layer(f"{name}.layers.{i}", hidden, config["encoder_ffn_dim"], ["self_attn"])
        self.add(f"{name}.layer_norm", hidden)


def write_folder(folder, tensors, special_tokens, other_tokens=(), **json_files):
    folder.mkdir(parents=True, exist_ok=True)
    stored = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})
    tokenizer = Tokenizer(models.BPE({byte: i for i, byte in enumerate(BYTES)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in special_tokens])
    tokenizer.add_tokens([AddedToken(f"<|{name}|>", normalized=False) for name in other_tokens])
    tokenizer.save(str(folder / "tokenizer.json"))
    for name, content in json_files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def feature_config(seconds, bands):
    return {
        "feature_extractor_type": "WhisperFeatureExtractor",
        "feature_size": bands,
        "sampling_rate": RATE,
        "n_fft": 400,
        "hop_length": 160,
        "chunk_length": seconds,
    }


def write_whisper(folder, seconds=2, multilingual=True, seed=0, ends=True):
    """A Whisper whose window is `seconds` long. It writes a few letters, unless it never `ends`."""
    rows, hidden, positions = seconds * ROWS_A_SECOND, ENCODER["d_model"], 64
    controls = ["translate", "transcribe", "startoflm", "startofprev", "nospeech", "notimestamps"]
    special = ["endoftext", "startoftranscript", *LANGUAGES, *controls]
    ids = {name: END + i for i, name in enumerate(special)}
    times = [f"{row / ROWS_A_SECOND:.2f}" for row in range(rows + 1)]
    shared = {"decoder_start_token_id": ids["startoftranscript"]}
    shared |= {f"{name}_token_id": END for name in ["bos", "eos", "pad"]}
    config = ENCODER | shared
    config |= {
        "model_type": "whisper",
        "vocab_size": END + len(special) + len(times),
        "num_mel_bins": 80,
        "max_source_positions": rows,
        "max_target_positions": positions,
        "decoder_layers": 2,
        "decoder_attention_heads": 4,
        "decoder_ffn_dim": 128,
    }
    generation = shared | {
        "is_multilingual": multilingual,
        "max_length": positions,
        "max_initial_timestamp_index": 10,
        "no_timestamps_token_id": ids["notimestamps"],
        "prev_sot_token_id": ids["startofprev"],
        "begin_suppress_tokens": [BYTES.index("Ġ"), END],
        "suppress_tokens": [i for i, byte in enumerate(BYTES) if not ("a" <= byte <= "z" or byte == "Ġ")]
        + [ids[name] for name in special[1:]],
    }
    if multilingual:
        generation["lang_to_id"] = {f"<|{code}|>": ids[code] for code in LANGUAGES}
        generation["task_to_id"] = {task: ids[task] for task in controls[:2]}

    tensors = RandomTensors(seed)
    tensors.add_encoder("model.encoder", config)
    for i in range(config["decoder_layers"]):
        name = f"model.decoder.layers.{i}"
        tensors.add_layer(name, hidden, config["decoder_ffn_dim"], ["self_attn", "encoder_attn"])
    tensors.add("model.decoder.layer_norm", hidden)
    # Two columns steer the logits. The first grows with the position, and calls for later times and then for
    # the end token. The second is constant, and makes a timestamp less likely than a letter.
    tokens = tensors.rng.normal(0, 0.4, (config["vocab_size"], hidden))
    places = tensors.rng.normal(0, 1, (positions, hidden))
    tokens[:, :2] = 0
    tokens[END] = np.eye(hidden)[0] * 4 if ends else np.eye(hidden)[1] * -100
    tokens[-len(times) :, 0] = np.linspace(-1.5, 1.5, len(times))
    tokens[-len(times) :, 1] = -3
    tokens[ids["nospeech"], 1] = -20
    places[:, 0] = np.arange(positions) / 2 - 6
    tensors["model.decoder.embed_tokens.weight"] = tokens
    tensors["model.decoder.embed_positions.weight"] = places
    tensors["model.decoder.layer_norm.weight"][1] = 0
    tensors["model.decoder.layer_norm.bias"][1] = 1
    return write_folder(
        folder,
        tensors,
        special,
        times,
        config=config,
        generation_config=generation,
        preprocessor_config=feature_config(seconds, 80),
        tokenizer_config={"tokenizer_class": "WhisperTokenizer", "eos_token": "<|endoftext|>"},
    )


def write_qwen2_audio(folder, seconds=2, seed=0):
    """A Qwen2-Audio that takes recordings of up to `seconds`, at 25 tokens a second."""
    special = ["endoftext", "im_start", "im_end", "AUDIO", "audio_bos", "audio_eos"]
    vocabulary, hidden, inner, kv_width = END + len(special), 96, 128, 32
    audio = ENCODER | {"num_mel_bins": 128, "max_source_positions": seconds * ROWS_A_SECOND}
    text = {
        "model_type": "qwen2",
        "vocab_size": vocabulary,
        "hidden_size": hidden,
        "intermediate_size": inner,
        "num_hidden_layers": 2,
        "num_attention_heads": 3,
        "num_key_value_heads": 1,
        "max_position_embeddings": 2048,
        "eos_token_id": END + special.index("im_end"),
    }
    tensors = RandomTensors(seed)
    tensors.add_encoder("audio_tower", audio)
    tensors.add("multi_modal_projector.linear", hidden, audio["d_model"])
    for name in ["model.embed_tokens", "lm_head"]:
        tensors.add(f"language_model.{name}", vocabulary, hidden, bias=False)
    tensors.add("language_model.model.norm", hidden, bias=False)
    layer = {
        "input_layernorm": [hidden],
        "self_attn.q_proj": [hidden, hidden],
        "self_attn.k_proj": [kv_width, hidden],
        "self_attn.v_proj": [kv_width, hidden],
        "self_attn.o_proj": [hidden, hidden],
        "post_attention_layernorm": [hidden],
        "mlp.gate_proj": [inner, hidden],
        "mlp.up_proj": [inner, hidden],
        "mlp.down_proj": [hidden, inner],
    }
    for i in range(text["num_hidden_layers"]):
        for name, shape in layer.items():
            biased = name.endswith(("q_proj", "k_proj", "v_proj"))
            tensors.add(f"language_model.model.layers.{i}.{name}", *shape, bias=biased)
    return write_folder(
        folder,
        tensors,
        special,
        config={
            "model_type": "qwen2_audio",
            "audio_token_index": END + special.index("AUDIO"),
            "audio_config": audio | {"model_type": "qwen2_audio_encoder"},
            "text_config": text,
        },
        preprocessor_config=feature_config(seconds, 128) | {"processor_class": "Qwen2AudioProcessor"},
        tokenizer_config={
            "tokenizer_class": "PreTrainedTokenizerFast",
            "eos_token": "<|im_end|>",
            "chat_template": TEXT_TEMPLATE,  # the processor has one of its own
        },
    )
