import json
from collections.abc import Mapping, Sequence
from ctypes import c_int32
from typing import Any, TypedDict

from triga import _structs
from triga._native import array
from triga.media import Media, Source


class TokensPrompt(TypedDict):
    prompt_token_ids: Sequence[int]


Prompt = str | TokensPrompt
Message = Mapping[str, Any]  # as in OpenAI's API, but a part of its content may also be a Media


class ChatOptions(TypedDict, total=False):
    """The members of an OpenAI chat request that shape its prompt."""

    tools: Sequence[Mapping[str, Any]] | None
    tool_choice: str | Mapping[str, Any] | None
    parallel_tool_calls: bool | None
    response_format: Mapping[str, Any] | None
    chat_template_kwargs: Mapping[str, Any] | None


class TranscriptionOptions(TypedDict, total=False):
    language: str | None  # a code such as "en"; by default it is detected
    translate: bool  # into English
    timestamps: bool  # cuts the text into timed segments, as a long recording always is
    prompt: str | None  # text that is taken to come before the recording, for its spelling and style


def _each(prompts: Prompt | Sequence[Prompt]) -> list[Prompt]:
    return list(prompts) if not isinstance(prompts, str | dict) else [prompts]


def _plain(prompt: Prompt, add_bos: bool = True) -> _structs.Prompt:
    if isinstance(prompt, str):
        kind = _structs.PROMPT_TEXT if add_bos else _structs.PROMPT_TEXT_WITHOUT_BOS
        return _structs.Prompt(kind=kind, text=prompt)
    if not isinstance(prompt, dict) or prompt.keys() != {"prompt_token_ids"}:
        raise TypeError(f'a prompt is a str or {{"prompt_token_ids": [...]}}, not {prompt!r:.60}')
    ids = array(c_int32, prompt["prompt_token_ids"], "a token id")
    return _structs.Prompt(kind=_structs.PROMPT_TOKENS, token_ids=ids, token_count=len(ids))


def _chats(
    messages: Sequence[Message] | Sequence[Sequence[Message]], options: ChatOptions
) -> list[_structs.Prompt]:
    if unknown := options.keys() - ChatOptions.__optional_keys__:
        raise TypeError(f"a chat takes no option {min(unknown)!r}")
    is_batch = bool(messages) and all(isinstance(each, list | tuple) for each in messages)
    return [_chat({"messages": each, **options}) for each in (messages if is_batch else [messages])]


def _chat(request: Mapping[str, Any]) -> _structs.Prompt:
    files: list[_structs.Media] = []

    def set_aside(value: object) -> dict[str, str]:
        if not isinstance(value, Media):
            raise TypeError(f"a chat cannot hold a {type(value).__name__}, only JSON's types and triga.Media")
        files.append(value._to_struct())
        return {"type": value.kind}

    text = json.dumps(request, ensure_ascii=False, default=set_aside)
    media = array(_structs.Media, files, "media")
    return _structs.Prompt(kind=_structs.PROMPT_CHAT_JSON, text=text, media=media, media_count=len(media))


def _transcriptions(
    audio: Media | Source | Sequence[Media | Source], options: TranscriptionOptions
) -> list[_structs.Prompt]:
    if unknown := options.keys() - TranscriptionOptions.__optional_keys__:
        raise TypeError(f"a transcription takes no option {min(unknown)!r}")

    def prompt(file: Any) -> _structs.Prompt:
        media = file if isinstance(file, Media) else Media.audio(file)
        speech = _structs.Transcription(audio=media._to_struct(), **options)
        return _structs.Prompt(kind=_structs.PROMPT_TRANSCRIPTION, transcription=speech)

    return [prompt(file) for file in (audio if isinstance(audio, list | tuple) else [audio])]
