import os
from collections.abc import Mapping
from typing import Any, TypedDict

from triga import _structs
from triga._native import array, string

ModelName = str | os.PathLike[str]


class ModelOptions(TypedDict, total=False):
    """How a model is loaded. docs/python.md has the meanings and the defaults."""

    threads: int
    power_mode: str
    op_filter: str
    offload_layers: int
    min_offload_rows: int
    batch_invariant: bool
    skip_device_check: bool
    weight_file: str
    weight_dtype: str
    kv_dtype: str
    chat_template: str
    max_model_len: int | None
    max_num_seqs: int | None
    max_num_batched_tokens: int | None
    block_size_tokens: int | None
    kv_num_blocks: int | None
    prefix_cache_blocks: int | None
    mmproj: ModelName | None
    stage_devices: Mapping[str, str] | None


def _options_struct(device: str, options: ModelOptions, on_progress: Any) -> _structs.ModelOptions:
    if unknown := options.keys() - ModelOptions.__optional_keys__:
        known = ", ".join(["device_map", *ModelOptions.__annotations__])
        raise TypeError(f"a model takes no option {min(unknown)!r}. It takes {known}.")
    stages = [
        _structs.StageDevice(string(stage, "a stage"), string(name, "a stage's device"))
        for stage, name in dict(options.get("stage_devices") or {}).items()
    ]
    fields = {**options, "stage_devices": array(_structs.StageDevice, stages, "stage_devices")}
    return _structs.ModelOptions(
        device=device, on_progress=on_progress, stage_device_count=len(stages), **fields
    )
