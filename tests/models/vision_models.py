"""Tiny vision models with random weights, as folders that transformers also loads. It needs no torch."""

import json
from dataclasses import dataclass, field

import numpy as np
from models.speech_models import BYTES, RandomTensors
from PIL import Image
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

HIDDEN, INNER, HEAD_DIM, LAYERS = 64, 96, 32, 3  # of the text model
WIDTH, PATCH, TILE, DEPTH = 96, 8, 64, 3  # of the encoder
TOKENS = 16  # for a tile of SmolVLM's or Gemma's
END = "<|im_end|>"
TEXT = {
    "hidden_size": HIDDEN,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": HEAD_DIM,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-6,
    "eos_token_id": len(BYTES) + 1,
    "pad_token_id": None,
}
SIGLIP = {
    "hidden_size": WIDTH,
    "intermediate_size": 128,
    "num_hidden_layers": DEPTH,
    "num_attention_heads": 3,
    "image_size": TILE,
    "patch_size": PATCH,
    "layer_norm_eps": 1e-2,  # large enough to show
}
PIXELS = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.3, 0.25, 0.2]}
QWEN_IMAGE = "<|vision_start|><|image_pad|><|vision_end|>"
QWEN_TOKENS = {f"vision_{end}_token_id": f"<|vision_{end}|>" for end in ("start", "end")}
QWEN_TOKENS |= {f"{kind}_token_id": f"<|{kind}_pad|>" for kind in ("image", "video")}


def write_picture(path, width=120, height=70, seed=0):
    """Patches of colour under fine noise. The suffix chooses the format."""
    rng = np.random.default_rng(seed)
    colours = Image.fromarray(rng.integers(40, 216, (5, 7, 3), np.uint8)).resize(
        (width, height), Image.NEAREST
    )
    Image.fromarray((colours + rng.integers(-30, 30, (height, width, 3))).astype(np.uint8)).save(path)
    return path


def chat_template(image):
    return (
        "{% for m in messages %}<|im_start|>{{ m.role }}\n"
        "{% if m.content is string %}{{ m.content }}{% else %}{% for part in m.content %}"
        f"{{{{ '{image}' if part.type == 'image' else part.text }}}}"
        "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )


class VisionTensors(RandomTensors):
    def add_decoder(self, name, norms=(), head_norms=True, recurrent=(), gated=False, experts=0):
        for i in range(LAYERS):
            layer = f"{name}.layers.{i}"
            for norm in ("input_layernorm", "post_attention_layernorm", *norms):
                self.add(f"{layer}.{norm}", HIDDEN, bias=False)
            if i in recurrent:
                self.add_delta_rule(f"{layer}.linear_attn")
            else:
                self.add_attention(f"{layer}.self_attn", head_norms, gated)
            if experts:
                self.add(f"{layer}.mlp.gate", experts, HIDDEN, bias=False)
                self[f"{layer}.mlp.experts.gate_up_proj"] = self.rng.normal(
                    0, 0.1, (experts, 2 * INNER, HIDDEN)
                )
                self[f"{layer}.mlp.experts.down_proj"] = self.rng.normal(0, 0.1, (experts, HIDDEN, INNER))
            else:
                self.add_matrices(f"{layer}.mlp", HIDDEN, gate_proj=INNER, up_proj=INNER)
                self.add_matrices(f"{layer}.mlp", INNER, down_proj=HIDDEN)
        self.add(f"{name}.norm", HIDDEN, bias=False)

    def add_matrices(self, name, columns, **rows):
        for part, count in rows.items():
            self.add(f"{name}.{part}", count, columns, bias=False)

    def add_attention(self, name, head_norms, gated):
        queries, keys = 4 * HEAD_DIM, 2 * HEAD_DIM
        self.add_matrices(name, HIDDEN, q_proj=queries * (1 + gated), k_proj=keys, v_proj=keys)
        self.add_matrices(name, queries, o_proj=HIDDEN)
        for part in "qk" if head_norms else "":
            self.add(f"{name}.{part}_norm", HEAD_DIM, bias=False)

    def add_delta_rule(self, name):
        values = 2 * HEAD_DIM
        self.add_matrices(name, HIDDEN, in_proj_qkv=3 * values, in_proj_z=values, in_proj_a=2, in_proj_b=2)
        self.add_matrices(name, values, out_proj=HIDDEN)
        self.add(f"{name}.conv1d", 3 * values, 1, 4, bias=False)
        self.add(f"{name}.norm", HEAD_DIM, bias=False)
        self[f"{name}.A_log"], self[f"{name}.dt_bias"] = self.rng.normal(-3, 0.5, 2), self.rng.normal(size=2)

    def add_siglip(self, name):
        self.add(f"{name}.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
        self[f"{name}.embeddings.position_embedding.weight"] = self.rng.normal(
            size=((TILE // PATCH) ** 2, WIDTH)
        )
        for i in range(DEPTH):
            layer = f"{name}.encoder.layers.{i}"
            for part in ("q", "k", "v", "out"):
                self.add(f"{layer}.self_attn.{part}_proj", WIDTH, WIDTH)
            self.add_rest_of_block(layer, "layer_norm", "fc")
        self.add(f"{name}.post_layernorm", WIDTH)

    def add_rest_of_block(self, name, norm, linear):
        self.add(f"{name}.{norm}1", WIDTH)
        self.add(f"{name}.{norm}2", WIDTH)
        self.add(f"{name}.mlp.{linear}1", SIGLIP["intermediate_size"], WIDTH)
        self.add(f"{name}.mlp.{linear}2", WIDTH, SIGLIP["intermediate_size"])

    def add_merger(self, name, normed):
        self.add(f"{name}.norm", normed)
        self.add(f"{name}.linear_fc1", 4 * WIDTH, 4 * WIDTH)
        self.add(f"{name}.linear_fc2", HIDDEN, 4 * WIDTH)


@dataclass
class Parts:
    """What a family puts in its folder, besides its tensors."""

    decoder: str  # the name of the text model's tensors
    image: str  # what the chat template writes
    tokens: dict  # by the key that config.json has the id under, or by a number
    config: dict
    image_processor: dict
    processor: dict
    tokenizer: dict = field(default_factory=dict)


def smolvlm(family, tensors):
    name = {"idefics3": "Idefics3", "smolvlm": "SmolVLM"}[family]
    tensors.add_decoder("model.text_model", head_norms=False)
    tensors.add_siglip("model.vision_model")
    tensors.add("model.connector.modality_projection.proj", HIDDEN, 4 * WIDTH, bias=False)
    tiles = [f"<row_{row}_col_{column}>" for row in (1, 2) for column in (1, 2)]
    around = ["<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *tiles]
    return Parts(
        decoder="model.text_model",
        image="<image>",
        tokens={"image_token_id": "<image>"} | dict(enumerate(around)),
        config={
            "architectures": [f"{name}ForConditionalGeneration"],
            "scale_factor": 2,
            "text_config": TEXT
            | {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "rope_theta": 1e4},
            "vision_config": SIGLIP | {"model_type": f"{family}_vision"},
        },
        image_processor={
            "image_processor_type": f"{name}ImageProcessor",
            "size": {"longest_edge": 2 * TILE},
            "max_image_size": {"longest_edge": TILE},
        },
        processor={"processor_class": f"{name}Processor", "image_seq_len": TOKENS},
    )


def gemma3(family, tensors):
    tensors.add_decoder(
        "language_model.model", norms=("pre_feedforward_layernorm", "post_feedforward_layernorm")
    )
    tensors.add_siglip("vision_tower.vision_model")
    tensors.add("multi_modal_projector.mm_soft_emb_norm", WIDTH, bias=False)
    tensors["multi_modal_projector.mm_input_projection_weight"] = tensors.rng.normal(0, 0.05, (WIDTH, HIDDEN))
    named = {
        "boi_token": "<start_of_image>",
        "eoi_token": "<end_of_image>",
        "image_token": "<image_soft_token>",
    }
    text = {
        "model_type": "gemma3_text",
        "query_pre_attn_scalar": HEAD_DIM,
        "sliding_window": TOKENS - 4,
        "sliding_window_pattern": 2,
    }
    return Parts(
        decoder="language_model.model",
        image="<start_of_image>",
        tokens={0: "<pad>"} | {f"{key}_index": token for key, token in named.items()},
        config={
            "architectures": ["Gemma3ForConditionalGeneration"],
            "mm_tokens_per_image": TOKENS,
            "text_config": TEXT | text,
            "vision_config": SIGLIP | {"model_type": "siglip_vision_model", "vision_use_head": False},
        },
        image_processor={
            "image_processor_type": "Gemma3ImageProcessor",
            "size": {"height": TILE, "width": TILE},
        },
        processor={"processor_class": "Gemma3Processor", "image_seq_length": TOKENS},
        tokenizer={"extra_special_tokens": named},
    )


def qwen3(family, tensors):
    rope = {
        "rope_type": "default",
        "rope_theta": 100.0,
        "mrope_section": [7, 5, 4],
        "mrope_interleaved": True,
    }
    text, deep = {"model_type": f"{family}_text", "rope_parameters": rope}, [0, 1]
    if family == "qwen3_5":
        tensors.add_decoder("model.language_model", recurrent=(0, 2), gated=True)
        rope |= {"partial_rotary_factor": 0.5, "mrope_section": [3, 3, 2]}
        text |= {"layer_types": ["linear_attention", "full_attention", "linear_attention"]}
        text |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
        text |= {"linear_key_head_dim": HEAD_DIM, "linear_value_head_dim": HEAD_DIM}
        deep = []
    elif family == "qwen3_vl_moe":
        tensors.add_decoder("model.language_model", experts=4)
        text |= {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": INNER}
        text |= {"tie_word_embeddings": False}
    else:
        tensors.add_decoder("model.language_model")
        deep = [0, 1, 2]  # so that the text model's last layer takes rows too

    tensors.add("model.visual.patch_embed.proj", WIDTH, 3, 2, PATCH, PATCH)
    tensors["model.visual.pos_embed.weight"] = tensors.rng.normal(size=(36, WIDTH))
    for i in range(DEPTH):
        tensors.add(f"model.visual.blocks.{i}.attn.qkv", 3 * WIDTH, WIDTH)
        tensors.add(f"model.visual.blocks.{i}.attn.proj", WIDTH, WIDTH)
        tensors.add_rest_of_block(f"model.visual.blocks.{i}", "norm", "linear_fc")
    tensors.add_merger("model.visual.merger", WIDTH)
    for i in range(len(deep)):
        tensors.add_merger(f"model.visual.deepstack_merger_list.{i}", 4 * WIDTH)

    vision = {"hidden_size": WIDTH, "intermediate_size": SIGLIP["intermediate_size"], "depth": DEPTH}
    vision |= {"num_heads": 3, "patch_size": PATCH, "spatial_merge_size": 2, "out_hidden_size": HIDDEN}
    vision |= {"num_position_embeddings": 36, "deepstack_visual_indexes": deep}
    name = {"qwen3_vl": "Qwen3VL", "qwen3_vl_moe": "Qwen3VLMoe", "qwen3_5": "Qwen3_5"}[family]
    return Parts(
        decoder="model.language_model",
        image=QWEN_IMAGE,
        tokens=QWEN_TOKENS,
        config={
            "architectures": [f"{name}ForConditionalGeneration"],
            "text_config": TEXT | text,
            "vision_config": vision,
        },
        image_processor={
            "image_processor_type": "Qwen2VLImageProcessorFast",
            "size": {"shortest_edge": 4 * 16 * 16, "longest_edge": 48 * 16 * 16},
            "patch_size": PATCH,
        },
        processor={"processor_class": "Qwen3VLProcessor"},
    )


def qwen2_5(family, tensors):
    """Its patches and windows have their real sizes, which a bundle takes for granted."""
    patch, inner = 14, SIGLIP["intermediate_size"]
    for i in range(LAYERS):
        layer = f"model.language_model.layers.{i}"
        for norm in ("input_layernorm", "post_attention_layernorm"):
            tensors.add(f"{layer}.{norm}", HIDDEN, bias=False)
        for part, rows in {"q": HIDDEN, "k": HIDDEN // 2, "v": HIDDEN // 2}.items():
            tensors.add(f"{layer}.self_attn.{part}_proj", rows, HIDDEN)
        tensors.add_matrices(f"{layer}.self_attn", HIDDEN, o_proj=HIDDEN)
        tensors.add_matrices(f"{layer}.mlp", HIDDEN, gate_proj=INNER, up_proj=INNER)
        tensors.add_matrices(f"{layer}.mlp", INNER, down_proj=HIDDEN)
    tensors.add("model.language_model.norm", HIDDEN, bias=False)

    tensors.add("model.visual.patch_embed.proj", WIDTH, 3, 2, patch, patch, bias=False)
    for i in range(DEPTH):
        block = f"model.visual.blocks.{i}"
        tensors.add(f"{block}.attn.qkv", 3 * WIDTH, WIDTH)
        tensors.add(f"{block}.attn.proj", WIDTH, WIDTH)
        for norm in ("norm1", "norm2"):
            tensors.add(f"{block}.{norm}", WIDTH, bias=False)
        for part in ("gate", "up"):
            tensors.add(f"{block}.mlp.{part}_proj", inner, WIDTH)
        tensors.add(f"{block}.mlp.down_proj", WIDTH, inner)
    tensors.add("model.visual.merger.ln_q", WIDTH, bias=False)
    tensors.add("model.visual.merger.mlp.0", 4 * WIDTH, 4 * WIDTH)
    tensors.add("model.visual.merger.mlp.2", HIDDEN, 4 * WIDTH)

    rope = {"rope_type": "default", "rope_theta": 10.0, "mrope_section": [2, 3, 3]}
    text = {"model_type": f"{family}_text", "head_dim": HIDDEN // 4, "rope_parameters": rope}
    vision = {"hidden_size": WIDTH, "intermediate_size": inner, "depth": DEPTH, "num_heads": 3}
    vision |= {"patch_size": patch, "out_hidden_size": HIDDEN, "fullatt_block_indexes": [1]}
    return Parts(
        decoder="model.language_model",
        image=QWEN_IMAGE,
        tokens=QWEN_TOKENS,
        config={
            "architectures": ["Qwen2_5_VLForConditionalGeneration"],
            "text_config": TEXT | text,
            "vision_config": vision,
        },
        image_processor={"image_processor_type": "Qwen2VLImageProcessorFast", "patch_size": patch},
        processor={"processor_class": "Qwen2_5_VLProcessor"},
    )


FAMILIES = {
    "idefics3": smolvlm,
    "smolvlm": smolvlm,
    "gemma3": gemma3,
    "qwen3_vl": qwen3,
    "qwen3_vl_moe": qwen3,
    "qwen3_5": qwen3,
}
ONLY_AS_BUNDLES = {"qwen2_5_vl": qwen2_5}


def write_tokenizer(path, special_tokens):
    """Each byte is a token, and so are two line ends, which the text around an image may join with."""
    line_end = pre_tokenizers.ByteLevel(add_prefix_space=False).pre_tokenize_str("\n")[0][0]
    vocabulary = {token: i for i, token in enumerate([*BYTES, 2 * line_end])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [(line_end, line_end)]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END, "<|im_start|>", *special_tokens])
    tokenizer.save(str(path))
    return tokenizer


def write_vision_model(folder, family="idefics3", seed=0, **image_processor):
    """`family` is in one of the two lists. `image_processor` has changes to preprocessor_config.json.

    SmolVLM makes up to five tiles of an image, and Gemma one. Qwen makes about 4 to 48 tokens of it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    tensors = VisionTensors(seed)
    parts = (FAMILIES | ONLY_AS_BUNDLES)[family](family, tensors)
    tokenizer = write_tokenizer(folder / "tokenizer.json", parts.tokens.values())
    vocabulary = tokenizer.get_vocab_size()
    if family == "gemma3":  # which scales them, and ties its head to them
        tensors.add(f"{parts.decoder}.embed_tokens", vocabulary, HIDDEN, bias=False)
    else:
        tensors[f"{parts.decoder}.embed_tokens.weight"] = tensors.rng.normal(size=(vocabulary, HIDDEN))
        tensors.add("lm_head", vocabulary, HIDDEN, bias=False)
    stored = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}
    save_file(stored, folder / "model.safetensors", {"format": "pt"})

    config = parts.config | {"model_type": family, "tie_word_embeddings": family == "gemma3"}
    config |= {
        key: tokenizer.token_to_id(token) for key, token in parts.tokens.items() if isinstance(key, str)
    }
    config["text_config"]["vocab_size"] = vocabulary
    files = {
        "config": config,
        "preprocessor_config": PIXELS | parts.image_processor | image_processor,
        "processor_config": parts.processor,
        "tokenizer_config": {"tokenizer_class": "TokenizersBackend", "eos_token": END} | parts.tokenizer,
    }
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content, indent=2))
    (folder / "chat_template.jinja").write_text(chat_template(parts.image))
    return folder
