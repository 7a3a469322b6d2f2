"""What comes back from a model. Times are seconds, and speeds are tokens a second."""

from dataclasses import dataclass, field
from typing import Any

from triga import _structs
from triga._native import Error, copy_as, status_name


@dataclass(frozen=True)
class ToolCall:
    """In a step, a piece: a call's first has its id and name, and each has more of its arguments."""

    index: int
    id: str
    name: str
    arguments: str  # JSON


@dataclass(frozen=True)
class Logprob:
    logprob: float
    rank: int | None  # from 1; None for a chosen token that is not among the likeliest


@dataclass(frozen=True)
class Segment:
    start: float  # from the recording's start
    end: float
    text: str


@dataclass(frozen=True)
class Profile:
    ttft: float
    media_time: float
    prompt_time: float
    prompt_tokens: int
    cached_tokens: int
    prefill_speed: float
    decode_time: float
    generated_tokens: int
    decoding_speed: float
    audio_duration: float = 0  # of a recording that is transcribed


@dataclass(frozen=True)
class CompletionOutput:
    """An answer, or what one step of a stream added to it."""

    prompt_index: int
    text: str
    reasoning: str
    tool_calls: list[ToolCall]
    token_ids: list[int]
    logprobs: list[dict[int, Logprob]] | None  # for each token, by token id
    finish_reason: str | None  # "stop", "length", "tool_calls", "abort" or "error"
    error: Error | None
    segments: list[Segment] = field(default_factory=list)  # of a transcription with times
    language: str | None = None  # of a transcription


@dataclass(frozen=True)
class RequestOutput:
    prompt: str | None  # None unless it is plain text
    prompt_token_ids: list[int]
    outputs: list[CompletionOutput]  # one
    profile: Profile
    ran_on: dict[str, float]  # each device's id, and the share of the model's nodes that it ran


def _logprobs(output: _structs.Output) -> list[dict[int, Logprob]]:
    width = output.logprobs_per_token
    rows = (output.logprobs[token * width : (token + 1) * width] for token in range(output.token_count))
    return [
        {entry.token_id: Logprob(entry.logprob, rank or None) for rank, entry in enumerate(row)}
        for row in rows
    ]


def _completion_output(output: _structs.Output) -> CompletionOutput:
    calls: list[Any] = output.tool_calls[: output.tool_call_count]
    return CompletionOutput(
        prompt_index=output.prompt_index,
        text=str(output.text),
        reasoning=str(output.reasoning),
        tool_calls=[copy_as(ToolCall, call.contents) for call in calls],
        token_ids=output.token_ids[: output.token_count],
        logprobs=_logprobs(output) if output.logprobs_per_token else None,
        finish_reason=str(output.finish_reason) or None,
        error=Error(str(output.error_message), status_name(output.error)) if output.error else None,
        segments=[copy_as(Segment, segment) for segment in output.segments[: output.segment_count]],
        language=str(output.language) or None,
    )


def _ran_on(result: _structs.Output | _structs.ActionChunk) -> dict[str, float]:
    return {str(device.id): device.share for device in result.ran_on[: result.ran_on_count]}


def _request_output(prompt: str | None, output: _structs.Output) -> RequestOutput:
    return RequestOutput(
        prompt=prompt,
        prompt_token_ids=output.prompt_token_ids[: output.prompt_token_count],
        outputs=[_completion_output(output)],
        profile=copy_as(Profile, output.profile.contents),
        ran_on=_ran_on(output),
    )
