from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from triga import _structs
from triga._native import Owner, String, array, copy_as, function, returned, string
from triga._waiting import OnProgress, interruptibly
from triga.devices import Device, _devices_in
from triga.media import Media, Source
from triga.options import ModelName, ModelOptions, _options_struct
from triga.outputs import RequestOutput
from triga.prompts import (
    ChatOptions,
    Message,
    Prompt,
    TranscriptionOptions,
    _chats,
    _each,
    _plain,
    _transcriptions,
)
from triga.sampling_params import SamplingParams
from triga.stream import Stream

if TYPE_CHECKING:
    from typing import Unpack

_load = function("triga_load_model", String, POINTER(_structs.ModelOptions), POINTER(_structs.Model))
_close = function("triga_close_model", _structs.Model)
_info = function("triga_get_model_info", _structs.Model, POINTER(POINTER(_structs.ModelInfo)))
_tokenize = function(
    "triga_tokenize", _structs.Model, POINTER(_structs.Prompt), POINTER(POINTER(_structs.Tokens))
)
_detokenize = function(
    "triga_detokenize", _structs.Model, POINTER(c_int32), c_size_t, c_bool, POINTER(POINTER(String))
)
_embed = function(
    "triga_embed",
    _structs.Model,
    POINTER(_structs.Prompt),
    c_size_t,
    _structs.ProgressCallback,
    c_void_p,
    POINTER(POINTER(_structs.Embeddings)),
)


@dataclass(frozen=True)
class ModelInfo:
    path: str
    weights: str  # their formats, such as "q4_0 65%, q6_k 35%"
    vocab_size: int
    embedding_size: int
    max_model_len: int
    max_num_seqs: int
    devices: list[Device]  # those that run it


class LLM(Owner):
    """A loaded model. Threads may share it, and their requests then run together."""

    def __init__(
        self,
        model: ModelName,
        device_map: str = "auto",
        *,
        on_progress: OnProgress | None = None,
        **options: "Unpack[ModelOptions]",
    ) -> None:
        """`model` is a folder, a GGUF file, a name in the store, or a hub name, which is pulled."""
        name = string(model, "the model")
        self._handle = _structs.Model()
        super().__init__(_close, self._handle)

        def load(report: Any) -> None:  # it holds `self`, so a load that outlives Ctrl-C is still closed
            _load(name, _options_struct(device_map, options, report), self._handle)

        interruptibly(load, on_progress)

    def generate(
        self, prompts: Prompt | Sequence[Prompt], sampling_params: SamplingParams | None = None
    ) -> list[RequestOutput]:
        """Continues plain text or token ids, with no chat template."""
        return _finish(self.stream(prompts, sampling_params))

    def chat(
        self,
        messages: Sequence[Message] | Sequence[Sequence[Message]],
        sampling_params: SamplingParams | None = None,
        **options: "Unpack[ChatOptions]",
    ) -> list[RequestOutput]:
        """Answers a conversation, or each of a list of them."""
        return _finish(self.stream_chat(messages, sampling_params, **options))

    def transcribe(
        self,
        audio: Media | Source | Sequence[Media | Source],
        sampling_params: SamplingParams | None = None,
        **options: "Unpack[TranscriptionOptions]",
    ) -> list[RequestOutput]:
        """For a speech model: writes down a recording, or each of a list of them."""
        return _finish(self.stream_transcribe(audio, sampling_params, **options))

    def stream(
        self, prompts: Prompt | Sequence[Prompt], sampling_params: SamplingParams | None = None
    ) -> Stream:
        each = _each(prompts)
        texts = [prompt if isinstance(prompt, str) else None for prompt in each]
        return Stream(self._handle, list(map(_plain, each)), sampling_params, texts, self)

    def stream_chat(
        self,
        messages: Sequence[Message] | Sequence[Sequence[Message]],
        sampling_params: SamplingParams | None = None,
        **options: "Unpack[ChatOptions]",
    ) -> Stream:
        chats = _chats(messages, options)
        return Stream(self._handle, chats, sampling_params, [None] * len(chats), self)

    def stream_transcribe(
        self,
        audio: Media | Source | Sequence[Media | Source],
        sampling_params: SamplingParams | None = None,
        **options: "Unpack[TranscriptionOptions]",
    ) -> Stream:
        prompts = _transcriptions(audio, options)
        return Stream(self._handle, prompts, sampling_params, [None] * len(prompts), self)

    def embed(self, prompts: Prompt | Sequence[Prompt]) -> list[list[float]]:
        """For an embedding model: a vector of length 1 for each prompt."""
        given = array(_structs.Prompt, map(_plain, _each(prompts)), "prompts")

        def embed(report: Any) -> list[list[float]]:
            with returned(_structs.Embeddings) as result:
                _embed(self._handle, given, len(given), report, None, result)
                rows = result.contents
                return [rows.values[row * rows.size : (row + 1) * rows.size] for row in range(rows.count)]

        return interruptibly(embed)

    def tokenize(self, text: str, *, add_bos: bool = True) -> list[int]:
        return self._tokenize(_plain(text, add_bos))

    def tokenize_chat(self, messages: Sequence[Message], **options: "Unpack[ChatOptions]") -> list[int]:
        return self._tokenize(_chats([messages], options)[0])

    def _tokenize(self, prompt: _structs.Prompt) -> list[int]:
        with returned(_structs.Tokens) as result:
            _tokenize(self._handle, prompt, result)
            return list(result.contents.ids[: result.contents.count])

    def detokenize(self, token_ids: Sequence[int], *, skip_special_tokens: bool = False) -> str:
        ids = array(c_int32, token_ids, "a token id")
        with returned(String) as result:
            _detokenize(self._handle, ids, len(ids), skip_special_tokens, result)
            return str(result.contents)

    def info(self) -> ModelInfo:
        with returned(_structs.ModelInfo) as result:
            _info(self._handle, result)
            return copy_as(ModelInfo, result.contents, devices=_devices_in(result.contents))

    def close(self) -> None:
        """Frees the model now, and not when it is dropped. Calls that are using it raise Error."""
        self._finalizer()

    def __enter__(self) -> "LLM":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _finish(stream: Stream) -> list[RequestOutput]:
    with stream:
        for _ in stream:
            pass
        return stream.outputs()
