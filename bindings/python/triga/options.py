import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from triga import _structs
from triga._native import String, array, string

ModelName = str | os.PathLike[str]


class _CommonOptions(TypedDict, total=False):
    threads: int
    power_mode: str
    op_filter: str
    offload_layers: int
    min_offload_rows: int
    batch_invariant: bool
    skip_device_check: bool
    weight_dtype: str
    kv_dtype: str
    stage_devices: Mapping[str, str] | None


class ModelOptions(_CommonOptions, total=False):
    """How a model is loaded. docs/python.md has the meanings and the defaults."""

    weight_file: str
    chat_template: str
    max_model_len: int | None
    max_num_seqs: int | None
    max_num_batched_tokens: int | None
    block_size_tokens: int | None
    kv_num_blocks: int | None
    prefix_cache_blocks: int | None
    mmproj: ModelName | None


class PolicyOptions(_CommonOptions, total=False):
    """The same, for a robot policy."""

    statistics: ModelName | None
    backbone: ModelName | None
    cameras: Sequence[str] | None
    queue_size: int | None


class VerifyOptions(ModelOptions, PolicyOptions):
    """Those of the kind of model that is verified."""


def _options_struct(
    device: str, options: Mapping[str, Any], on_progress: Any, kind: type = ModelOptions
) -> _structs.ModelOptions:
    if unknown := options.keys() - kind.__annotations__:
        known = ", ".join(["device_map", *kind.__annotations__])
        noun = "policy" if kind is PolicyOptions else "model"
        raise TypeError(f"a {noun} takes no option {min(unknown)!r}. It takes {known}.")
    stages = [
        _structs.StageDevice(string(stage, "a stage"), string(name, "a stage's device"))
        for stage, name in dict(options.get("stage_devices") or {}).items()
    ]
    if isinstance(cameras := options.get("cameras") or [], str):
        raise TypeError("cameras must be a list of names, not a str")
    arrays = {
        "stage_devices": array(_structs.StageDevice, stages, "stage_devices"),
        "cameras": array(String, cameras, "a camera's name"),
    }
    return _structs.ModelOptions(
        device=device,
        on_progress=on_progress,
        stage_device_count=len(stages),
        camera_count=len(arrays["cameras"]),
        **{**options, **arrays},
    )
