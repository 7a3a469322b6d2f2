"""Robot policies, with the methods that LeRobot's control loops call."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping
from ctypes import POINTER, c_bool, c_int32, c_uint64
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from triga import _structs
from triga._native import Error, Owner, String, array, copy_as, function, returned, string
from triga._observations import (
    IMAGES,
    STATE,
    Batch,
    check_state,
    count_rows,
    read_batch,
    to_kind,
    torch_device,
    view_keys,
)
from triga._waiting import PATIENCE_MS, OnProgress, interruptibly
from triga.devices import Device, _devices_in
from triga.options import ModelName, PolicyOptions, _options_struct
from triga.outputs import _ran_on

if TYPE_CHECKING:
    from typing import Unpack

__all__ = [
    "ActionChunk",
    "Camera",
    "Feature",
    "Policy",
    "PolicyConfig",
    "PolicyInfo",
    "PolicyProfile",
    "Processor",
]

T = TypeVar("T")

_OBSERVATION, _CHUNK = POINTER(_structs.Observation), POINTER(POINTER(_structs.ActionChunk))
_load = function("triga_load_policy", String, POINTER(_structs.ModelOptions), POINTER(_structs.Policy))
_close = function("triga_close_policy", _structs.Policy)
_info = function("triga_get_policy_info", _structs.Policy, POINTER(POINTER(_structs.PolicyInfo)))
_predict = function("triga_predict", _structs.Policy, _OBSERVATION, _CHUNK)
_submit = function("triga_submit_observation", _structs.Policy, _OBSERVATION, POINTER(c_uint64))
_next = function("triga_next_chunk", _structs.Policy, c_int32, _CHUNK, POINTER(c_bool))
_reset = function("triga_reset_policy", _structs.Policy)


@dataclass(frozen=True)
class Camera:
    name: str  # "wrist", for observation.images.wrist
    key: str  # in config.json; it differs if training renamed the robot's camera
    width: int  # in training; a view may have any size
    height: int


@dataclass(frozen=True)
class PolicyInfo:
    path: str
    weights: str  # their formats
    family: str  # "smolvla" or "pi0"
    cameras: list[Camera]
    unused_cameras: list[Camera]  # those that seem to have been empty in training
    state_size: int
    action_size: int
    chunk_size: int
    action_steps: int
    noise_size: int  # for each step
    max_task_tokens: int
    devices: list[Device]  # those that run it


@dataclass(frozen=True)
class PolicyProfile:
    """Seconds."""

    prepare_time: float
    vision_time: float
    prefix_time: float
    expert_time: float
    wait_time: float  # in the queue, and for a stage that was busy
    latency: float  # all of these
    prefix_tokens: int


@dataclass(frozen=True, eq=False)
class ActionChunk:
    actions: Any  # [chunk_size, action_size]
    observation: int  # what submit() gave
    dropped: int  # observations since the last chunk that will have none
    profile: PolicyProfile
    ran_on: dict[str, float]


@dataclass(frozen=True)
class Feature:
    type: str  # "VISUAL", "STATE" or "ACTION", which equal LeRobot's FeatureType
    shape: tuple[int, ...]


@dataclass(slots=True)
class PolicyConfig:
    """What control loops read of LeRobot's. Setting `n_action_steps` takes effect at the next prediction."""

    type: str
    input_features: dict[str, Feature]
    output_features: dict[str, Feature]
    chunk_size: int
    n_action_steps: int
    max_action_dim: int  # the width of the noise
    n_obs_steps: int = 1
    device: str = "cpu"  # PyTorch's, for the batch; `device_map` says where the policy runs
    use_amp: bool = False

    @property
    def image_features(self) -> dict[str, Feature]:
        return {key: feature for key, feature in self.input_features.items() if feature.type == "VISUAL"}

    @property
    def robot_state_feature(self) -> Feature:
        return self.input_features[STATE]

    @property
    def action_feature(self) -> Feature:
        return self.output_features["action"]


@dataclass(frozen=True)
class Processor:
    """Stands in for one of LeRobot's processors, whose work the policy does. It changes no value."""

    rename_map: Mapping[str, str] = field(default_factory=dict)
    steps: tuple[()] = field(default=(), init=False, repr=False)  # LeRobot searches them

    def __call__(self, data: T) -> T:
        if not self.rename_map or not isinstance(data, Mapping):
            return data
        renamed: Any = {key: value for key, value in data.items() if key not in self.rename_map}
        renamed |= {new: data[old] for old, new in self.rename_map.items() if old in data}
        return renamed  # type: ignore[no-any-return]

    def reset(self) -> None:
        """It has no state."""


class Policy(Owner):
    """A loaded policy. It takes a batch in the robot's units, and gives float32 actions in them, as NumPy
    arrays or PyTorch tensors like the batch's. Threads may share it, but not `select_action`."""

    def __init__(
        self,
        model: ModelName,
        device_map: str = "auto",
        *,
        seed: int | None = None,
        on_progress: OnProgress | None = None,
        **options: "Unpack[PolicyOptions]",
    ) -> None:
        """`model` is a folder that LeRobot saved, a name in the store, or a hub name, which is pulled.
        With a `seed`, predictions that are given no noise and no seed take seed, seed + 1 and so on."""
        name = string(model, "the policy")
        self._seeds = _count_from(seed)
        self._handle = _structs.Policy()
        super().__init__(_close, self._handle)

        def load(report: Any) -> None:  # it holds `self`, so a load that outlives Ctrl-C is still closed
            _load(name, _options_struct(device_map, options, report, PolicyOptions), self._handle)

        interruptibly(load, on_progress)
        self._shape = self.info()
        self.config = _config_of(self._shape)
        # Of the latest chunk:
        self.profile: PolicyProfile | None = None
        self.ran_on: dict[str, float] = {}
        self._queued: deque[Any] = deque()  # each is [batch, action_size]
        self._submitted_on: Any = None  # PyTorch's device

    @classmethod
    def from_pretrained(
        cls,
        pretrained_name_or_path: ModelName,
        device_map: str = "auto",
        *,
        seed: int | None = None,
        on_progress: OnProgress | None = None,
        **options: "Unpack[PolicyOptions]",
    ) -> "Policy":
        return cls(pretrained_name_or_path, device_map, seed=seed, on_progress=on_progress, **options)

    def info(self) -> PolicyInfo:
        with returned(_structs.PolicyInfo) as result:
            _info(self._handle, result)
            info = result.contents
            cameras, unused = (
                [copy_as(Camera, camera.contents) for camera in some]
                for some in (
                    info.cameras[: info.camera_count],
                    info.unused_cameras[: info.unused_camera_count],
                )
            )
            return copy_as(
                PolicyInfo, info, cameras=cameras, unused_cameras=unused, devices=_devices_in(info)
            )

    def predict_action_chunk(self, batch: Batch, *, noise: Any = None, seed: int | None = None) -> Any:
        """[batch, chunk_size, action_size]. `noise` is [batch, chunk_size, noise_size]. Seeds rise by row."""
        chunks = [self._predict(observation) for observation in self._read(batch, noise, seed)]
        self._note(chunks[-1])
        return to_kind(np.stack([chunk.actions for chunk in chunks]), torch_device(batch))

    def select_action(self, batch: Batch, *, noise: Any = None, seed: int | None = None) -> Any:
        """[batch, action_size]. It gives `config.n_action_steps` of a chunk, and then predicts again."""
        rows = count_rows(batch)
        if self._queued:
            check_state(batch, self._shape.state_size)
        else:
            steps, most = self.config.n_action_steps, self._shape.chunk_size
            if not 1 <= steps <= most:
                raise Error(f"config.n_action_steps is {steps}, and must be from 1 to {most}")
            actions = self.predict_action_chunk(batch, noise=noise, seed=seed)
            self._queued.extend([actions[:, step] for step in range(steps)])
        if (queued := len(self._queued[0])) != rows:
            raise Error(
                f"the batch has {rows} rows, and the queued actions have {queued}. Call reset() first."
            )
        return self._queued.popleft()

    def reset(self) -> None:
        """For the start of an episode: forgets the queued actions, and all that was submitted."""
        self.drop_queued_actions()
        _reset(self._handle)

    def drop_queued_actions(self) -> None:
        self._queued.clear()

    def count_queued_actions(self) -> int:
        return len(self._queued)

    def submit(self, batch: Batch, *, noise: Any = None, seed: int | None = None) -> int:
        """Queues one observation, and gives its number at once. A full queue drops its oldest."""
        if (rows := count_rows(batch)) != 1:
            raise Error(f"submit takes one observation, and the batch has {rows}")
        (observation,) = self._read(batch, noise, seed)
        self._submitted_on = torch_device(batch)
        number = c_uint64()
        _submit(self._handle, observation, number)
        return number.value

    def next(self, timeout: float | None = None) -> ActionChunk | None:
        """The oldest chunk of a submitted observation, or None. It waits up to `timeout` seconds or, with
        none, for as long as one is under way."""
        if timeout is not None and not timeout >= 0:
            raise Error(f"the timeout is {timeout}, and must be 0 or more seconds, or None")
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        idle, wait_ms = c_bool(), 0
        with returned(_structs.ActionChunk) as result:
            while True:
                _next(self._handle, wait_ms, result, idle)
                if result:
                    return self._note(_chunk(result.contents, self._submitted_on))
                wait_ms = math.ceil(min((deadline - time.monotonic()) * 1000, PATIENCE_MS))
                if wait_ms <= 0 or (idle and timeout is None):
                    return None

    def make_pre_post_processors(
        self, rename_map: Mapping[str, str] | None = None
    ) -> tuple[Processor, Processor]:
        """In place of both of LeRobot's. `rename_map` is from the robot's keys to those in
        config.json. As in LeRobot, it replaces the map that was saved with the policy."""
        if not rename_map:
            return Processor(), Processor()
        # The library takes the names from before the saved map.
        saved = {camera.key: IMAGES + camera.name for camera in self._shape.cameras}
        unnamed = {key: name for key, name in saved.items() if key not in rename_map}
        return Processor(unnamed | {old: saved.get(new, new) for old, new in rename_map.items()}), Processor()

    def as_pretrained_policy(self) -> Any:
        """This policy as a PreTrainedPolicy, on which LeRobot's evaluation insists. It imports LeRobot."""
        return import_module("triga._pretrained").TrigaPolicy(self)

    def eval(self) -> "Policy":
        return self

    def to(self, device: object) -> "Policy":
        """Moves nothing: `device_map` has placed the policy, and actions go to the batch's device."""
        return self

    def supports_rtc(self) -> bool:
        return False

    def supports_text_generation(self) -> bool:
        return False

    def close(self) -> None:
        """Frees the policy now, and not when it is dropped. Calls that are using it raise Error."""
        self._finalizer()
        self.drop_queued_actions()

    def __enter__(self) -> "Policy":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, batch: Batch, noise: Any, seed: int | None) -> list[_structs.Observation]:
        source = self._seeds if noise is None and seed is None else _count_from(seed)
        seeds = [None if source is None else next(source) % 2**64 for _ in range(count_rows(batch))]
        shape = self._shape
        cameras, unused = ([camera.name for camera in some] for some in (shape.cameras, shape.unused_cameras))
        return read_batch(
            batch, view_keys(batch, cameras, unused), noise, (shape.chunk_size, shape.noise_size), seeds
        )

    def _predict(self, observation: _structs.Observation) -> ActionChunk:
        def predict(_: Any) -> ActionChunk:  # it holds the frames, which are read even after Ctrl-C
            with returned(_structs.ActionChunk) as result:
                _predict(self._handle, observation, result)
                return _chunk(result.contents, None)

        return interruptibly(predict)

    def _note(self, chunk: ActionChunk) -> ActionChunk:
        self.profile, self.ran_on = chunk.profile, chunk.ran_on
        return chunk


def _count_from(seed: int | None) -> Iterator[int] | None:
    return None if seed is None else itertools.count(array(c_uint64, [seed], "the seed")[0])


def _chunk(chunk: _structs.ActionChunk, device: Any) -> ActionChunk:
    values = chunk.actions[: chunk.chunk_size * chunk.action_size]
    actions = to_kind(np.array(values, np.float32).reshape(chunk.chunk_size, -1), device)
    profile = copy_as(PolicyProfile, chunk.profile.contents)
    return copy_as(ActionChunk, chunk, actions=actions, profile=profile, ran_on=_ran_on(chunk))


def _config_of(info: PolicyInfo) -> PolicyConfig:
    views = {
        IMAGES + camera.name: Feature("VISUAL", (3, camera.height, camera.width)) for camera in info.cameras
    }
    return PolicyConfig(
        type=info.family,
        input_features={STATE: Feature("STATE", (info.state_size,)), **views},
        output_features={"action": Feature("ACTION", (info.action_size,))},
        chunk_size=info.chunk_size,
        n_action_steps=info.action_steps,
        max_action_dim=info.noise_size,
    )
