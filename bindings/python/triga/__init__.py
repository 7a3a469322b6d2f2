"""Runs language models on the device in front of you.

llm = triga.LLM("HuggingFaceTB/SmolLM2-135M-Instruct")
llm.chat([{"role": "user", "content": "Why is the sea salty?"}])[0].outputs[0].text
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from triga._native import Error
from triga._native import library as _library
from triga._waiting import Progress
from triga.devices import Device, Fault, Verdict, list_devices, resolve_device, verify
from triga.llm import LLM, ModelInfo
from triga.media import Media
from triga.outputs import CompletionOutput, Logprob, Profile, RequestOutput, Segment, ToolCall
from triga.prompts import TokensPrompt
from triga.sampling_params import SamplingParams
from triga.store import StoredModel, configure, list_models, pull, remove_model, set_qairt_runtime_path
from triga.stream import Stream

if _TYPE_CHECKING:
    from triga import ops as ops
    from triga import policy as policy
    from triga.policy import Policy as Policy
else:

    def __getattr__(name: str) -> object:
        """These are imported when they are first used, as they alone need NumPy."""
        if name in ("ops", "policy"):
            return _import_module(f"triga.{name}")
        if name == "Policy":
            return _import_module("triga.policy").Policy
        raise AttributeError(f"module 'triga' has no attribute {name!r}")


__version__: str = _library.triga_version().decode()

__all__ = [
    "LLM",
    "CompletionOutput",
    "Device",
    "Error",
    "Fault",
    "Logprob",
    "Media",
    "ModelInfo",
    "Profile",
    "Progress",
    "RequestOutput",
    "SamplingParams",
    "Segment",
    "StoredModel",
    "Stream",
    "TokensPrompt",
    "ToolCall",
    "Verdict",
    "configure",
    "list_devices",
    "list_models",
    "pull",
    "remove_model",
    "resolve_device",
    "set_qairt_runtime_path",
    "verify",
]
