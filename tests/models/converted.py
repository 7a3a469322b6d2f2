"""Writes a transformers model as a GGUF, in the form that llama.cpp's converter gives it."""

import gguf
import numpy as np
from formats.model_files import write_gguf

ARCHITECTURES = {
    "mistral": "llama",
    "gemma3_text": "gemma3",
    "qwen3_moe": "qwen3moe",
    "qwen3_vl_text": "qwen3vl",
    "qwen3_vl_moe_text": "qwen3vlmoe",
    "qwen3_5_text": "qwen35",
}


def common_keys(model):
    config, rope = model.config, model.config.rope_parameters
    rope = rope.get("full_attention", rope)
    head_dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    return {
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
        "attention.key_length": head_dim,
        "attention.layer_norm_rms_epsilon": getattr(config, "rms_norm_eps", None) or config.norm_eps,
        "rope.freq_base": float(rope["rope_theta"]),
        "rope.dimension_count": int(head_dim * rope.get("partial_rotary_factor", 1)),
        "rope.scaling.factor": rope["factor"] if rope["rope_type"] == "linear" else None,
    }


def llama(model, tensors):
    """Makes neighbours of the rows that RoPE turns together."""
    head_dim = model.model.layers[0].self_attn.head_dim
    for name, tensor in tensors.items():
        if ".q_proj." in name or ".k_proj." in name:
            halves = tensor.reshape(-1, 2, head_dim // 2, *tensor.shape[1:])
            tensors[name] = halves.swapaxes(1, 2).reshape(tensor.shape)
    return {}


def smollm3(model, tensors):
    return llama(model, tensors) | {"attention.rope_pattern": list(map(bool, model.config.no_rope_layers))}


def granite(model, tensors):
    return llama(model, tensors) | {
        "attention.scale": model.config.attention_multiplier,
        "embedding_scale": model.config.embedding_multiplier,
        "residual_scale": model.config.residual_multiplier,
        "logit_scale": model.config.logits_scaling,
    }


def phi3(model, tensors):
    rope = model.config.rope_parameters
    for kind in ("short", "long") if rope["rope_type"] == "longrope" else ():
        tensors[f"rope_factors_{kind}.weight"] = np.array(rope[f"{kind}_factor"], np.float32)
    return {
        "attention.sliding_window": model.config.sliding_window or 0,
        "rope.scaling.original_context_length": model.config.original_max_position_embeddings,
        "rope.scaling.attn_factor": float(model.model.rotary_emb.attention_scaling),
    }


def add_one_to_norms(tensors):
    for name, tensor in tensors.items():
        if name.endswith("norm.weight") and "linear_attn" not in name:
            tensors[name] = tensor + 1


def gemma3_text(model, tensors):
    add_one_to_norms(tensors)
    return {
        "attention.sliding_window": model.config.sliding_window,
        "rope.freq_base_swa": float(model.config.rope_parameters["sliding_attention"]["rope_theta"]),
    }


def qwen3_moe(model, tensors):
    for name in [name for name in tensors if ".experts." in name]:
        experts, _, kind = name.rpartition(".")
        parts = ["gate_proj", "up_proj"] if kind == "gate_up_proj" else [kind]
        for part, stack in zip(parts, np.split(tensors.pop(name), len(parts), axis=1), strict=True):
            tensors[f"{experts}.{part}.weight"] = stack
    return {
        "expert_count": model.config.num_experts,
        "expert_used_count": model.config.num_experts_per_tok,
        "expert_feed_forward_length": model.config.moe_intermediate_size,
    }


def lfm2(model, tensors):
    config = model.config
    tensors |= {name: tensor.squeeze() for name, tensor in tensors.items()}
    return {
        "attention.head_count_kv": [config.num_key_value_heads * (t != "conv") for t in config.layer_types],
        "feed_forward_length": model.model.layers[0].feed_forward.w1.out_features,
        "shortconv.l_cache": config.conv_L_cache,
    }


def qwen3_vl_text(model, tensors):
    return {"rope.dimension_sections": [*model.config.rope_parameters.get("mrope_section", [11, 11, 10]), 0]}


def qwen3_vl_moe_text(model, tensors):
    return qwen3_moe(model, tensors) | qwen3_vl_text(model, tensors)


def qwen3_5_text(model, tensors):
    config = model.config
    key_heads, heads = config.linear_num_key_heads, config.linear_num_value_heads
    values = heads * config.linear_value_head_dim
    # The value heads of one key head are consecutive in a folder. Here they take turns.
    head_order = np.arange(heads).reshape(key_heads, -1).T.ravel()
    value_order = np.arange(values).reshape(heads, -1)[head_order].ravel()
    before_values = 2 * key_heads * config.linear_key_head_dim
    qkv_order = np.r_[:before_values, before_values + value_order]
    orders = dict.fromkeys(["in_proj_a", "in_proj_b", "A_log", "dt_bias"], head_order)
    orders |= {"in_proj_qkv": qkv_order, "conv1d": qkv_order, "in_proj_z": value_order}
    orders |= {"out_proj": np.s_[:, value_order], "norm": np.s_[:]}

    add_one_to_norms(tensors)
    for name in [name for name in tensors if ".linear_attn." in name]:
        module = name.split(".")[4]
        tensor = tensors.pop(name).squeeze()[orders[module]]
        tensors[name.replace("dt_bias", "dt_proj.bias")] = -np.exp(tensor) if module == "A_log" else tensor
    return {
        "ssm.conv_kernel": config.linear_conv_kernel_dim,
        "ssm.state_size": config.linear_key_head_dim,
        "ssm.group_count": key_heads,
        "ssm.time_step_rank": heads,
        "ssm.inner_size": values,
        "attention.recurrent_layers": [kind == "linear_attention" for kind in config.layer_types],
    } | qwen3_vl_text(model, tensors)


CONVERSIONS = {"mistral": llama} | {
    convert.__name__: convert
    for convert in (
        llama,
        smollm3,
        granite,
        phi3,
        gemma3_text,
        qwen3_moe,
        lfm2,
        qwen3_5_text,
        qwen3_vl_text,
        qwen3_vl_moe_text,
    )
}


def converted(model):
    """Gives write_gguf's tensors, architecture and keys. The gguf package names the tensors."""
    family = model.config.model_type
    tensors = {name: tensor.detach().numpy() for name, tensor in model.named_parameters()}
    keys = common_keys(model) | CONVERSIONS[family](model, tensors)
    architecture = ARCHITECTURES.get(family, family)
    (kind,) = (kind for kind, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(kind, model.config.num_hidden_layers)
    renamed = {names.get_name(name, (".weight", ".bias")): tensor for name, tensor in tensors.items()}
    return {name: np.ascontiguousarray(tensor) for name, tensor in renamed.items()}, architecture, keys


def write_converted(model, path):
    return write_gguf(path, *converted(model))
