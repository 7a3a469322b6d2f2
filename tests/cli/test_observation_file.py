"""The files that `act` reads: the observation, and the noise."""

import io
import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.programs import refusal, run, triga
from support.tiny_policy import write_smolvla

JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=7) | st.dictionaries(st.sampled_from(["wrist", "front", ""]), inner)
    ),
    max_leaves=8,
)
# A position, how many bytes go from there, and what comes in their place.
SPLICES = st.tuples(st.integers(0, 140), st.integers(0, 3), st.binary(max_size=3))


class Robot:
    """A policy, with an observation whose views have relative paths."""

    def __init__(self, folder):
        self.folder = folder
        self.policy = write_smolvla(folder / "policy")
        self.file = self.policy.observation().save(folder / "seen.json")
        self.seen = json.loads(self.file.read_text())
        self.seen["images"] = {name: f"seen-{name}.png" for name in self.seen["images"]}
        self.right = self.actions(self.file, "--seed", 1)

    def command(self, file, *args):
        return ("act", self.policy.folder, "-t", 1, "--observation", file, *args)

    def actions(self, file, *args, **options):
        return triga(*self.command(file, *args), **options)["actions"]

    def write(self, content):
        path = self.folder / "given.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    def acts_or_refuses(self, file, *args, **options):
        done = run(*self.command(file, *args), "--json", **options)
        if done.returncode == 0:
            assert np.isfinite(json.loads(done.stdout)["actions"]).all()
        else:
            assert (done.returncode, done.stdout) == (1, b"")
            assert re.search(rb"^error: ", done.stderr, re.M)
            assert b"json.exception" not in done.stderr


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return Robot(tmp_path_factory.mktemp("robot"))


def spliced(content, splice):
    at, count, new = splice
    return content[:at] + new + content[at + count :]


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def test_views_beside_the_file_come_before_those_in_the_working_folder(robot, tmp_path, monkeypatch):
    robot.policy.observation(1).save(tmp_path / "seen.json")
    monkeypatch.chdir(tmp_path)
    assert robot.actions(robot.write(robot.seen), "--seed", 1) == robot.right


def test_the_working_folder_stands_in_for_all_views_or_none(robot, tmp_path, monkeypatch):
    monkeypatch.chdir(robot.folder)
    assert robot.actions("-", "--seed", 1, stdin=json.dumps(robot.seen).encode()) == robot.right
    file = tmp_path / "elsewhere.json"
    file.write_text(json.dumps(robot.seen))
    assert robot.actions(file, "--seed", 1) == robot.right

    shutil.copy(robot.folder / "seen-wrist.png", tmp_path)
    message = refusal(*robot.command(file))
    assert '"front"' in message
    assert str(tmp_path / "seen-front.png") in message


def test_a_member_that_is_not_read_gives_a_warning(robot):
    done = run(*robot.command(robot.write(robot.seen | {"seed": 3})))
    assert done.returncode == 0
    assert re.search(r'^warning: .*"seed" is ignored', done.stderr.decode(), re.M)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"task": None}, 'no "task"'),
        ({"task": ["a"]}, '"task" is a JSON array'),
        ({"state": None}, 'no "state"'),
        ({"state": 3}, '"state" is 3'),
        ({"state": [[0] * 6]}, "state[0] is a JSON array"),
        ({"state": [0, "1,5"]}, 'state[1] is the string "1,5"'),
        ({"state": [0, None]}, "state[1] is null"),
        ({"state": [True]}, "state[0] is true"),
        ({"images": ["seen-wrist.png"]}, '"images" is a JSON array'),
        ({"images": {"wrist": ""}}, 'image of "wrist"'),
        ({"images": {"wrist": [[0, 0, 0]]}}, 'image of "wrist"'),
        ({"images": {"wrist": "seen-wrist.png\0.jpg"}}, 'image of "wrist"'),
        ({"images": {"wrist": "absent.png"}}, "absent.png"),
        ({"images": {"wrist": "seen.json"}}, 'camera "wrist"'),
        ({"images": {"wrist": "policy"}}, 'camera "wrist"'),
        ({"images": {str(index): "seen-wrist.png" for index in range(65)}}, "65 images"),
    ],
)
def test_a_wrong_member_is_named(change, cause, robot):
    assert cause in refusal(*robot.command(robot.write(robot.seen | change)))


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"[]", "JSON array"), (b'{"task": "\\" NaN", ', "not valid JSON")]
)
def test_a_file_that_is_no_observation_is_named(content, cause, robot):
    message = refusal(*robot.command(robot.write(content)))
    assert "given.json" in message
    assert cause in message
    assert "finite" not in message


@settings(max_examples=12)
@given(
    order=st.permutations(["task", "state", "images"]),
    indent=st.sampled_from([None, 2, "\t"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig"]),
    number=st.sampled_from(["{!r}", "{:.9g}", "{:.8E}"]),
)
def test_every_spelling_gives_the_same_actions(robot, order, indent, newline, encoding, number):
    text = json.dumps({key: (robot.seen | {"state": "STATE"})[key] for key in order}, indent=indent)
    text = text.replace('"STATE"', f"[{','.join(map(number.format, robot.seen['state']))}]")
    assert (
        robot.actions(robot.write(text.replace("\n", newline).encode(encoding)), "--seed", 1) == robot.right
    )


@settings(max_examples=50)
@given(key=st.sampled_from(["task", "state", "images"]), value=JSON_VALUES)
def test_any_member_gives_actions_or_an_error(robot, key, value):
    robot.acts_or_refuses(robot.write(robot.seen | {key: value}))


@settings(max_examples=40)
@given(splice=SPLICES)
def test_a_damaged_observation_gives_actions_or_an_error(robot, splice):
    robot.acts_or_refuses(robot.write(spliced(json.dumps(robot.seen).encode(), splice)))


def test_noise_is_read_from_every_version_of_the_format(robot):
    def actions(content):
        return robot.actions(robot.file, "--noise", "-", stdin=content)

    noise = robot.policy.noise()
    np.save(robot.folder / "noise.npy", noise)
    right = robot.actions(robot.file, "--noise", robot.folder / "noise.npy")
    for content in (npy(noise, (2, 0)), npy(noise, (3, 0)), npy(noise[None])):
        assert actions(content) == right
    assert np.abs(np.subtract(actions(npy(robot.policy.noise(1))), right)).max() > 0.1


@pytest.mark.parametrize(
    ("content_of", "cause"),
    [
        (lambda noise: npy(noise.astype("<f8")), '"<f8", and must be float32'),
        (lambda noise: npy(noise.astype(">f4")), '">f4"'),
        (lambda noise: npy(noise.astype("<i4")), '"<i4"'),
        (lambda noise: npy(noise.astype(object)), '"|O"'),
        (lambda noise: npy(noise.view([("x", "<f4")])), "of a record"),
        (lambda noise: npy(np.asfortranarray(noise)), "Fortran"),
        (lambda noise: npy(noise.T.copy()), "shape [32, 10], and this policy takes [10, 32]"),
        (lambda noise: npy(noise[:, :7].copy()), "shape [10, 7]"),
        (lambda noise: npy(noise[:0]), "shape [0, 32]"),
        (lambda noise: npy(noise.ravel()), "must be a matrix"),
        (lambda noise: npy(noise.reshape(2, 5, 32)), "must be a matrix"),
        (lambda noise: npy(np.where(noise == noise[3, 4], np.nan, noise)), "nan at [3, 4]"),
        (lambda noise: npy(noise)[:-1], "1279 bytes"),
        (lambda noise: npy(noise) + bytes(4), "1284 bytes"),
        (lambda noise: npy(noise)[:40], "ends within its header"),
        (lambda noise: npy(noise).replace(b"shape", b"shope"), "damaged header"),
        (lambda noise: npy(noise).replace(b"(10, 32), }" + b" " * 17, b"(%d, 32), }" % (2**62 + 10)), "1280"),
        (lambda noise: noise.tobytes(), "no .npy file"),
    ],
)
def test_wrong_noise_is_refused(content_of, cause, robot):
    content = content_of(robot.policy.noise())
    assert cause in refusal(*robot.command(robot.file, "--noise", "-"), stdin=content)


@settings(max_examples=40)
@given(splice=SPLICES)
def test_damaged_noise_gives_actions_or_an_error(robot, splice):
    robot.acts_or_refuses(robot.file, "--noise", "-", stdin=spliced(npy(robot.policy.noise()), splice))
