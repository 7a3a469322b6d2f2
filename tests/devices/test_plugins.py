"""Finding and loading plug-ins and ggml's back ends. What cannot be used is listed as a problem."""

import os
import shutil
import subprocess

import pytest
from support.programs import BUILD, triga
from support.simulated_npu import LIBRARY, board, events

PLUGINS = BUILD / "lib" / "triga"


def shared_object(path, source):
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-x", "c++", "-", "-o", path], input=source.encode(), check=True
    )
    return path


def accelerators(**env):
    listed = triga("devices", env=env)
    found = {device["id"]: device for device in listed["devices"] if device["kind"] in ("gpu", "npu")}
    return found, "\n".join(listed["problems"])


@pytest.fixture
def plugin_folder(tmp_path):
    """With the probe, and no plug-in."""
    shutil.copy(PLUGINS / "triga-probe", tmp_path)
    return tmp_path


def plugin_source(abi, version):
    return f"""struct Plugin {{ unsigned abi; const char* version; }};
               extern "C" Plugin* triga_plugin() {{ static Plugin p{{{abi}, "{version}"}}; return &p; }}"""


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (plugin_source(999, "0.1.0"), "plug-in ABI 999"),
        (plugin_source(1, "0.0.1"), "for Triga version 0.0.1"),
        ("int unrelated;", "is not a plug-in"),
        (None, "cannot load"),
    ],
    ids=["ABI", "version", "no entry", "no library"],
)
def test_a_wrong_plugin_is_refused(source, cause, plugin_folder):
    file = plugin_folder / "libtriga-other.so"
    shared_object(file, source) if source else file.write_text("not a library")
    found, problems = accelerators(TRIGA_PLUGIN_DIR=plugin_folder)
    assert not found
    assert cause in problems
    assert str(file) in problems


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('extern "C" const char* ggml_version() { return "0.1.2"; }', "ggml version 0.1.2"),
        ('extern "C" void* ggml_backend_init() { return nullptr; }', "found no driver"),
        ('extern "C" void* ggml_backend_other_reg() { static int api = 77; return &api; }', "API version 77"),
        ('extern "C" int absent(); int call() { return absent(); }', "undefined symbol: absent"),
        ("int unrelated;", "is not a back end"),
    ],
    ids=["other ggml", "no driver", "other API", "missing library", "no entry"],
)
def test_a_wrong_back_end_is_refused_and_the_next_is_loaded(source, cause, tmp_path):
    shared_object(tmp_path / "libggml-other.so", source)
    found, problems = accelerators(GGML_BACKEND_PATH=f"{tmp_path}:{board()['GGML_BACKEND_PATH']}")
    assert list(found) == ["HTP0"]
    assert cause in problems


def test_a_back_end_whose_file_name_has_another_version_is_refused(tmp_path):
    real = shutil.copy(board()["GGML_BACKEND_PATH"], tmp_path / "libggml-npu.so.0.1.2")
    (tmp_path / "libggml-npu.so").symlink_to(real)
    found, problems = accelerators(GGML_BACKEND_PATH=tmp_path)
    assert not found
    assert "ggml version 0.1.2" in problems


def test_back_ends_beside_the_plugin_are_found_unless_left_out(plugin_folder):
    shutil.copy(board()["GGML_BACKEND_PATH"], plugin_folder / "libggml-npu.so")
    shutil.copy(PLUGINS / "libtriga-ggml.so", plugin_folder)
    (plugin_folder / "libggml-htp-v73.so").write_text("for the DSP, and never loaded here")
    found, problems = accelerators(TRIGA_PLUGIN_DIR=plugin_folder, TRIGA_GGML_BACKENDS="npu,htp-v73")
    assert (list(found), problems) == (["HTP0"], "")
    assert accelerators(TRIGA_PLUGIN_DIR=plugin_folder, TRIGA_GGML_BACKENDS="other") == ({}, "")


def test_a_changed_file_changes_the_library_or_the_driver(tmp_path):
    library = shutil.copy(board()["GGML_BACKEND_PATH"], tmp_path / LIBRARY.name)
    skel = tmp_path / "libggml-htp-v73.so"
    skel.write_text("first")

    def identity():
        found, _ = accelerators(GGML_BACKEND_PATH=library, ADSP_LIBRARY_PATH=tmp_path)
        return found["HTP0"]["driver"], found["HTP0"]["library"]

    first = identity()
    assert identity() == first
    skel.write_text("the second")
    second = identity()
    assert (second[0] != first[0], second[1]) == (True, first[1])
    os.utime(library, (0, 0))
    third = identity()
    assert (third[0], third[1] != second[1]) == (second[0], True)


def test_the_users_own_settings_stand(tmp_path):
    log = tmp_path / "events"
    settings = {
        "ADSP_LIBRARY_PATH": "/mine",
        "GGML_HEXAGON_POWER_MODE": "balanced",
        "GGML_HEXAGON_DEVICES": 2,
    }
    found, _ = accelerators(**board(log=log), **settings)
    assert list(found) == ["HTP0", "HTP1"]
    registered = events(log, "register")[0]
    assert registered["power_mode"] == "balanced"
    folders = registered["adsp_library_path"].split(";")
    assert (folders[0], folders[-1]) == ("/mine", str(PLUGINS))
