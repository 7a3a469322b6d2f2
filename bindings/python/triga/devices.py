import json
import logging
from collections.abc import Callable
from ctypes import POINTER, c_bool
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from triga import _structs
from triga._native import String, copy_as, function, returned, string
from triga._waiting import OnProgress, interruptibly
from triga.options import ModelName, VerifyOptions, _options_struct

if TYPE_CHECKING:
    from typing import Unpack

_list = function("triga_list_devices", POINTER(POINTER(_structs.Devices)))
_resolve = function("triga_resolve_device", String, POINTER(POINTER(_structs.Devices)))
_verify = function(
    "triga_verify", String, POINTER(_structs.ModelOptions), c_bool, POINTER(POINTER(_structs.Verdict))
)


@dataclass(frozen=True)
class Device:
    id: str  # such as "CPU", "CUDA0" or "HTP0"
    kind: str  # "cpu", "gpu", "npu" or "reference"
    description: str
    driver: str
    power_mode: str  # in effect; empty for a device that has none
    software: bool  # a GPU driver that computes on the CPU


@dataclass(frozen=True)
class Fault:
    device: str
    op: str
    node: str
    kind: str  # "wrong_result", "crash", "hang" or "error"
    detail: str
    error: float
    tolerance: float


@dataclass(frozen=True)
class Verdict:
    ok: bool
    faults: list[Fault]
    report: dict[str, Any]  # as `triga verify --json` prints it


def _devices_in(struct: _structs.Devices | _structs.ModelInfo | _structs.PolicyInfo) -> list[Device]:
    return [copy_as(Device, device.contents) for device in struct.devices[: struct.device_count]]


def _look(call: Callable[[Any], None], _: Any) -> list[Device]:
    with returned(_structs.Devices) as result:
        call(result)
        for problem in result.contents.problems[: result.contents.problem_count]:
            logging.getLogger("triga").warning("%s", str(problem))
        return _devices_in(result.contents)


def list_devices() -> list[Device]:
    """A driver that cannot be used is a warning in the log."""
    return interruptibly(partial(_look, _list))


def resolve_device(name: str) -> list[Device]:
    """What an alias such as "auto" or "npu", an id or a list of ids means on this machine."""
    return interruptibly(partial(_look, partial(_resolve, string(name, "the device"))))


def verify(
    model: ModelName,
    device_map: str = "auto",
    *,
    short: bool = False,
    on_progress: OnProgress | None = None,
    **options: "Unpack[VerifyOptions]",
) -> Verdict:
    """Checks devices against the reference, on this model or policy. Later loads route around the faults."""

    def check(report: Any) -> Verdict:
        with returned(_structs.Verdict) as result:
            given = _options_struct(device_map, options, report, VerifyOptions)
            _verify(string(model, "the model"), given, short, result)
            verdict = result.contents
            faults = [copy_as(Fault, fault.contents) for fault in verdict.faults[: verdict.fault_count]]
            return Verdict(verdict.ok, faults, json.loads(str(verdict.json)))

    return interruptibly(check, on_progress)
