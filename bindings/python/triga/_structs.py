"""The structs of triga.h. A test compares their layout with the compiler's."""

from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char_p,
    c_double,
    c_float,
    c_int32,
    c_size_t,
    c_uint64,
    c_void_p,
)
from typing import Any

from triga._native import String, Struct

PROMPT_TEXT, PROMPT_TEXT_WITHOUT_BOS, PROMPT_TOKENS, PROMPT_CHAT, PROMPT_CHAT_JSON = range(5)
PROMPT_TRANSCRIPTION = 5
MEDIA_KINDS = {"image": 0, "audio": 1}


def _sized(**fields: Any) -> list[tuple[str, Any]]:
    return [("struct_size", c_size_t), *fields.items()]


def _list_of(struct: type[Struct]) -> Any:
    return POINTER(POINTER(struct))


class Model(Structure):
    _fields_ = [("id", c_uint64)]


class Stream(Structure):
    _fields_ = [("id", c_uint64)]


class Policy(Structure):
    _fields_ = [("id", c_uint64)]


class Settings(Struct):
    _fields_ = _sized(
        home=String,
        plugin_folder=String,
        hub_endpoint=String,
        hub_token=String,
        hub_home=String,
        certificates=String,
        offline=c_bool,
    )


class Progress(Struct):
    _fields_ = _sized(name=String, done=c_uint64, total=c_uint64)


ProgressCallback = CFUNCTYPE(c_bool, c_void_p, POINTER(Progress))


class StoredModel(Struct):
    _fields_ = _sized(
        name=String,
        state=String,
        problem=String,
        path=String,
        size_bytes=c_uint64,
        source=String,
        commit=String,
        pulled_at=String,
        runtime=String,
    )


class StoredModels(Struct):
    _fields_ = _sized(models=_list_of(StoredModel), model_count=c_size_t)


class Device(Struct):
    _fields_ = _sized(
        id=String, kind=String, description=String, driver=String, power_mode=String, software=c_bool
    )


class Devices(Struct):
    _fields_ = _sized(
        devices=_list_of(Device), device_count=c_size_t, problems=POINTER(String), problem_count=c_size_t
    )


class StageDevice(Structure):
    _fields_ = [("stage", String), ("device", String)]


class ModelOptions(Struct):
    _fields_ = _sized(
        device=String,
        threads=c_size_t,
        power_mode=String,
        op_filter=String,
        offload_layers=POINTER(c_int32),
        min_offload_rows=c_size_t,
        weight_file=String,
        weight_dtype=String,
        kv_dtype=String,
        chat_template=String,
        max_model_len=c_size_t,
        max_num_seqs=c_size_t,
        max_num_batched_tokens=c_size_t,
        block_size_tokens=c_size_t,
        kv_num_blocks=c_size_t,
        prefix_cache_blocks=POINTER(c_size_t),
        on_progress=ProgressCallback,
        progress_context=c_void_p,
        batch_invariant=c_bool,
        skip_device_check=c_bool,
        mmproj=String,
        stage_devices=POINTER(StageDevice),
        stage_device_count=c_size_t,
        statistics=String,
        backbone=String,
        cameras=POINTER(String),
        camera_count=c_size_t,
        queue_size=c_size_t,
    )


class ModelInfo(Struct):
    _fields_ = _sized(
        path=String,
        weights=String,
        vocab_size=c_size_t,
        embedding_size=c_size_t,
        max_model_len=c_size_t,
        max_num_seqs=c_size_t,
        devices=_list_of(Device),
        device_count=c_size_t,
    )


class ToolCall(Struct):
    _fields_ = _sized(id=String, name=String, arguments=String, index=c_size_t)


class Media(Struct):
    _fields_ = _sized(kind=c_int32, path=String, data=c_char_p, size=c_size_t)


class Transcription(Struct):
    _fields_ = _sized(
        audio=POINTER(Media), language=String, prompt=String, translate=c_bool, timestamps=c_bool
    )


class Prompt(Struct):
    _fields_ = _sized(
        kind=c_int32,
        text=String,
        token_ids=POINTER(c_int32),
        token_count=c_size_t,
        conversation=c_void_p,
        transcription=POINTER(Transcription),
        media=POINTER(Media),
        media_count=c_size_t,
    )


class Tokens(Struct):
    _fields_ = _sized(ids=POINTER(c_int32), count=c_size_t)


class LogitBias(Structure):
    _fields_ = [("token_id", c_int32), ("bias", c_float)]


class SamplingParams(Struct):
    _fields_ = _sized(
        max_tokens=c_size_t,
        temperature=POINTER(c_float),
        top_k=POINTER(c_int32),
        top_p=POINTER(c_float),
        min_p=POINTER(c_float),
        repetition_penalty=POINTER(c_float),
        presence_penalty=c_float,
        frequency_penalty=c_float,
        seed=POINTER(c_uint64),
        logprobs=POINTER(c_size_t),
        json_schema=String,
        stop=POINTER(String),
        stop_count=c_size_t,
        stop_token_ids=POINTER(c_int32),
        stop_token_count=c_size_t,
        logit_bias=POINTER(LogitBias),
        logit_bias_count=c_size_t,
        ignore_eos=c_bool,
        keep_special_tokens=c_bool,
    )


class Logprob(Structure):
    _fields_ = [("token_id", c_int32), ("logprob", c_float)]


class DeviceShare(Structure):
    _fields_ = [("id", String), ("share", c_double)]


class Segment(Structure):
    _fields_ = [("start", c_double), ("end", c_double), ("text", String)]


class Profile(Struct):
    _fields_ = _sized(
        ttft=c_double,
        media_time=c_double,
        prompt_time=c_double,
        prompt_tokens=c_size_t,
        cached_tokens=c_size_t,
        prefill_speed=c_double,
        decode_time=c_double,
        generated_tokens=c_size_t,
        decoding_speed=c_double,
        audio_duration=c_double,
    )


class Output(Struct):
    _fields_ = _sized(
        prompt_index=c_size_t,
        text=String,
        reasoning=String,
        tool_calls=_list_of(ToolCall),
        tool_call_count=c_size_t,
        token_ids=POINTER(c_int32),
        token_count=c_size_t,
        logprobs=POINTER(Logprob),
        logprobs_per_token=c_size_t,
        finish_reason=String,
        error=c_int32,
        error_message=String,
        profile=POINTER(Profile),
        ran_on=POINTER(DeviceShare),
        ran_on_count=c_size_t,
        prompt_token_ids=POINTER(c_int32),
        prompt_token_count=c_size_t,
        segments=POINTER(Segment),
        segment_count=c_size_t,
        language=String,
    )


class Outputs(Struct):
    _fields_ = _sized(outputs=_list_of(Output), output_count=c_size_t)


class Embeddings(Struct):
    _fields_ = _sized(values=POINTER(c_float), count=c_size_t, size=c_size_t)


class Camera(Struct):
    _fields_ = _sized(name=String, key=String, width=c_size_t, height=c_size_t)


class PolicyInfo(Struct):
    _fields_ = _sized(
        path=String,
        weights=String,
        family=String,
        cameras=_list_of(Camera),
        camera_count=c_size_t,
        unused_cameras=_list_of(Camera),
        unused_camera_count=c_size_t,
        state_size=c_size_t,
        action_size=c_size_t,
        chunk_size=c_size_t,
        action_steps=c_size_t,
        noise_size=c_size_t,
        max_task_tokens=c_size_t,
        devices=_list_of(Device),
        device_count=c_size_t,
    )


class CameraView(Struct):
    _fields_ = _sized(
        camera=String,
        width=c_size_t,
        height=c_size_t,
        bytes=c_void_p,
        floats=c_void_p,
        value_count=c_size_t,
        channels_first=c_bool,
    )


class Observation(Struct):
    _fields_ = _sized(
        views=POINTER(CameraView),
        view_count=c_size_t,
        state=c_void_p,
        state_size=c_size_t,
        task=String,
        seed=POINTER(c_uint64),
        noise=c_void_p,
        noise_count=c_size_t,
    )


class PolicyProfile(Struct):
    _fields_ = _sized(
        prepare_time=c_double,
        vision_time=c_double,
        prefix_time=c_double,
        expert_time=c_double,
        wait_time=c_double,
        latency=c_double,
        prefix_tokens=c_size_t,
    )


class ActionChunk(Struct):
    _fields_ = _sized(
        actions=POINTER(c_float),
        chunk_size=c_size_t,
        action_size=c_size_t,
        observation=c_uint64,
        dropped=c_size_t,
        profile=POINTER(PolicyProfile),
        ran_on=POINTER(DeviceShare),
        ran_on_count=c_size_t,
    )


class Fault(Struct):
    _fields_ = _sized(
        device=String, op=String, node=String, kind=String, detail=String, error=c_double, tolerance=c_double
    )


class Verdict(Struct):
    _fields_ = _sized(faults=_list_of(Fault), fault_count=c_size_t, json=String, ok=c_bool)
