import os
from ctypes import POINTER, c_void_p
from dataclasses import dataclass
from typing import Any

from triga import _structs
from triga._native import String, copy_as, function, returned, string
from triga._waiting import OnProgress, interruptibly

_init = function("triga_init", POINTER(_structs.Settings))
_set_qairt_runtime_path = function("triga_set_qairt_runtime_path", String)
_pull = function(
    "triga_pull", String, String, _structs.ProgressCallback, c_void_p, POINTER(POINTER(_structs.StoredModel))
)
_list = function("triga_list_models", POINTER(POINTER(_structs.StoredModels)))
_remove = function("triga_remove_model", String)


@dataclass(frozen=True)
class StoredModel:
    name: str
    state: str  # "ready", "tokenizer-only", "unfinished" or "damaged"
    problem: str
    path: str
    size_bytes: int
    source: str
    commit: str
    pulled_at: str
    runtime: str = ""  # what runs it: "triga", or "qairt" for a bundle; empty if the path is


def set_qairt_runtime_path(path: str | os.PathLike[str]) -> None:
    """Chooses Qualcomm's runtime for QAIRT bundles: an SDK's root, or a flat folder of its libraries.

    It wins over TRIGA_QAIRT_LIB and the installed runtime, and "" restores those. After configure(), or the
    first load of a bundle, it raises an Error of the kind "already_initialised".
    """
    _set_qairt_runtime_path(string(path, "the path"))


def configure(
    *,
    home: str | os.PathLike[str] | None = None,
    plugin_folder: str | os.PathLike[str] | None = None,
    hub_endpoint: str | None = None,
    hub_token: str | None = None,
    hub_home: str | os.PathLike[str] | None = None,
    certificates: str | os.PathLike[str] | None = None,
    offline: bool = False,
) -> None:
    """Stands in for environment variables such as TRIGA_HOME. It replaces an earlier call's settings."""
    _init(
        _structs.Settings(
            home=home,
            plugin_folder=plugin_folder,
            hub_endpoint=hub_endpoint,
            hub_token=hub_token,
            hub_home=hub_home,
            certificates=certificates,
            offline=offline,
        )
    )


def pull(
    name: str, *, local_path: str | os.PathLike[str] = "", on_progress: OnProgress | None = None
) -> StoredModel:
    """Fetches "owner/name[:TAG]" from the hub into the store, or copies `local_path` there."""

    def fetch(report: Any) -> StoredModel:
        with returned(_structs.StoredModel) as result:
            _pull(string(name, "the name"), string(local_path, "local_path"), report, None, result)
            return copy_as(StoredModel, result.contents)

    return interruptibly(fetch, on_progress)


def list_models() -> list[StoredModel]:
    with returned(_structs.StoredModels) as result:
        _list(result)
        stored = result.contents
        return [copy_as(StoredModel, model.contents) for model in stored.models[: stored.model_count]]


def remove_model(name: str) -> None:
    interruptibly(lambda _: _remove(string(name, "the name")))  # it waits for a pull of that model
