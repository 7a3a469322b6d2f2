"""From LeRobot's batch to the C API's observations, and from actions back to the batch's kind of array."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.ma import MaskedArray  # now, or the first prediction would wait for it
from numpy.typing import NDArray

from triga import _structs
from triga._native import Error, array, string
from triga._tensors import is_tensor

Batch = Mapping[str, Any]

STATE = "observation.state"
IMAGES = "observation.images."
_IMAGE = "observation.image"  # the key of a lone camera, and the start of every other
_TOKENS = "observation.language.tokens"


def count_rows(batch: Batch) -> int:
    """Refuses a batch that no prediction could take, as far as that shows without reading its values."""
    if not isinstance(batch, Mapping):
        raise TypeError(f"the batch must be a dict, not {type(batch).__name__}")
    if _TOKENS in batch:
        raise Error(
            f"the batch has {_TOKENS}, so it has been through LeRobot's preprocessor, and its state would be "
            "normalised twice. A triga.Policy does the work of both processors: replace both with those from "
            "policy.make_pre_post_processors(), or leave both out."
        )
    for key in (STATE, "task"):
        if batch.get(key) is None:
            raise Error(f"the batch has no {key}. Its keys are: {', '.join(map(str, batch))}.")
    shape = tuple(np.shape(batch[STATE]))
    if not 1 <= len(shape) <= 3 or 0 in shape[:-1]:
        raise Error(f"{STATE} has the shape {list(shape)}, and must be [size] or [batch, size]")
    return shape[0] if len(shape) > 1 else 1


def check_state(batch: Batch, size: int) -> None:
    """As a prediction would, for a batch that is to be answered without one."""
    state = _numbers(batch[STATE], STATE)
    if state.shape[-1] != size:
        raise Error(f"the state has {state.shape[-1]} values, and the policy takes {size}")
    if not np.isfinite(state).all():
        raise Error("the state is not finite")


def view_keys(batch: Batch, cameras: Sequence[str], unused: Sequence[str]) -> list[str]:
    """As in LeRobot, a robot may have more cameras than its policy. The library refuses one of the `unused`,
    which LeRobot would not ignore. If one is lacking, it is given all, so that its error names them."""
    keys = [key for key in batch if _is_view(key)]
    if not keys:
        raise Error(
            f"the batch has no view. The policy takes {', '.join(IMAGES + name for name in cameras)}, and "
            f"the batch's keys are: {', '.join(map(str, batch))}."
        )
    known = {*cameras, *unused}
    wanted = [key for key in keys if {key.removeprefix(IMAGES), key.removeprefix("observation.")} & known]
    return wanted if len(wanted) >= len(cameras) else keys


def read_batch(
    batch: Batch,
    views: Sequence[str],
    noise: Any,
    noise_shape: tuple[int, int],
    seeds: Sequence[int | None],
) -> list[_structs.Observation]:
    """One for each row, of which `seeds` has as many. They point into the batch's arrays where they can."""
    rows = len(seeds)
    states = _by_row(_numbers(batch[STATE], STATE), 1, rows, STATE)
    frames = {key: _by_row(_pixels(batch, key), 3, rows, key) for key in views}
    noises = [None] * rows if noise is None else _noise(noise, rows, noise_shape)

    observations = []
    for row, task in enumerate(_tasks(batch["task"], rows)):
        own_views = [_view(key, frame[row]) for key, frame in frames.items()]
        state = _dense(states[row], np.float32)
        observation = _structs.Observation(
            views=array(_structs.CameraView, own_views, "views"),
            view_count=len(views),
            state=state.ctypes.data,
            state_size=state.size,
            task=string(task, "a task"),
            seed=seeds[row],
        )
        if (given := noises[row]) is not None:
            observation.noise, observation.noise_count = given.ctypes.data, given.size
        observation.owner = own_views, state, given  # keeps the data alive
        observations.append(observation)
    return observations


def torch_device(batch: Batch) -> Any:
    """That of its state, or else of a view. None if it has no tensors."""
    values = [batch[STATE], *(value for key, value in batch.items() if _is_view(key))]
    return next((value.device for value in values if is_tensor(value)), None)


def to_kind(actions: NDArray[np.float32], device: Any) -> Any:
    return actions if device is None else sys.modules["torch"].from_numpy(actions).to(device)


def _is_view(key: object) -> bool:
    return isinstance(key, str) and key.startswith(_IMAGE) and not key.endswith(("_is_pad", "_padding_mask"))


def _numbers(value: Any, name: str) -> NDArray[Any]:
    if is_tensor(value):
        value = value.detach().cpu().resolve_neg()
        value = (value.float() if str(value.dtype) == "torch.bfloat16" else value).numpy()
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf" or isinstance(value, MaskedArray):
        raise TypeError(f"{name} must be an array of numbers, not {type(value).__name__} of {numbers.dtype}")
    return numbers


def _pixels(batch: Batch, key: str) -> NDArray[Any]:
    pixels = _numbers(batch[key], key)
    if pixels.dtype != np.uint8 and pixels.dtype.kind != "f":
        raise TypeError(f"{key} is {pixels.dtype}, and must be uint8, or floats from 0 to 1")
    if (mask := f"{key}_padding_mask") in batch and not _numbers(batch[mask], mask).all():
        raise Error(
            f"{mask} hides a view. To do without a camera, load the policy with cameras=[the others]."
        )
    return pixels


def _by_row(values: NDArray[Any], rank: int, rows: int, name: str) -> NDArray[Any]:
    """[rows, and `rank` more axes]. Of a history, which LeRobot puts after the batch axis, the latest."""
    shape = list(values.shape)
    if values.ndim == rank:
        values = values[None]
    elif values.ndim == rank + 2 and shape[1] != 0:
        values = values[:, -1]
    if values.ndim != rank + 1:
        raise Error(f"{name} has the shape {shape}, and must have {rank} axes, or a batch axis before those")
    if len(values) != rows:
        raise Error(
            f"{name} has the shape {shape}, which is a batch of {len(values)}, and {STATE} has {rows}"
        )
    return values


def _noise(noise: Any, rows: int, shape: tuple[int, int]) -> Sequence[NDArray[Any]]:
    values = _by_row(_numbers(noise, "noise"), 2, rows, "noise")
    if values.shape[1:] != shape:
        raise Error(f"noise has the shape {list(values.shape)}, and must be {[rows, *shape]}")
    return [_dense(row, np.float32) for row in values]


def _tasks(task: Any, rows: int) -> Sequence[Any]:
    tasks = list(task) if isinstance(task, list | tuple) else [task]
    if len(tasks) not in (1, rows):
        raise Error(f"the batch has {len(tasks)} tasks, and {STATE} is a batch of {rows}")
    return tasks * (rows // len(tasks))


def _dense(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    with np.errstate(over="ignore"):  # the library refuses the infinity
        return np.require(values, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def _view(key: str, frame: NDArray[Any]) -> _structs.CameraView:
    is_bytes = frame.dtype == np.uint8
    if 3 not in (frame.shape[0], frame.shape[2]):
        raise Error(
            f"{key} is {list(frame.shape)}, and must be RGB: [3, height, width] or [height, width, 3]"
        )
    # If the shape could be either, it is as LeRobot has it: floats have their channels first.
    if frame.shape[0] == 3 and (frame.shape[2] != 3 or not is_bytes):
        frame = frame.transpose(1, 2, 0)
    height, width, _ = frame.shape
    # The order in memory decides, so a frame that was only permuted is not copied.
    planes = frame.transpose(2, 0, 1)
    channels_first = bool(planes.flags.c_contiguous)
    dense = _dense(planes if channels_first else frame, np.uint8 if is_bytes else np.float32)
    view = _structs.CameraView(
        camera=key,
        width=width,
        height=height,
        value_count=dense.size,
        channels_first=channels_first,
        **{"bytes" if is_bytes else "floats": dense.ctypes.data},
    )
    view.owner = dense
    return view
