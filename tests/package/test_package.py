"""`cmake --install`, and an outside project that uses the result."""

import json
import os
import shutil
import subprocess

import pytest
from support.programs import BUILD, ROOT
from support.simulated_npu import board

pytestmark = pytest.mark.unsanitized


def output(*command):
    return subprocess.check_output(list(map(str, command)), text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, as a package manager would."""
    folder = tmp_path_factory.mktemp("package")
    output("cmake", "--install", BUILD, "--prefix", folder / "staging")
    return (folder / "staging").rename(folder / "triga home")


def test_the_examples_build_against_it_and_run(prefix, smollm, tmp_path):
    source = shutil.copytree(ROOT / "examples", tmp_path / "source")
    output("cmake", "-S", source, "-B", tmp_path, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    assert "Paris" in output(tmp_path / "chat", smollm, "What is the capital of France?")
    assert output(tmp_path / "batch", smollm).count("tokens/s") == 1
    assert output(tmp_path / "tool_call", smollm).startswith("weather {")
    assert "every block is free" in output(tmp_path / "engine_loop", smollm)

    done = subprocess.run([tmp_path / "chat", tmp_path / "absent", "Hi"], capture_output=True, text=True)
    assert (done.returncode, "absent" in done.stderr) == (1, True)  # an Error crosses the library's edge


def test_the_program_runs_from_it(prefix):
    assert output(prefix / "bin/triga", "--version").startswith("triga ")


def test_it_has_the_plugin_for_bundles_and_nothing_of_the_runtimes(prefix):
    if not (BUILD / "lib/triga/libtriga_qairt.so").exists():
        pytest.skip("built without ONNX Runtime's headers")
    (plugin,) = prefix.rglob("libtriga_qairt.so")
    assert output("nm", "-D", "--defined-only", plugin).split()[2:] == ["triga_qairt_plugin"]
    assert "onnxruntime" not in output("ldd", plugin)
    assert [path.name for path in prefix.rglob("*") if "Qnn" in path.name or "onnx" in path.name] == [
        "onnxruntime.txt"
    ]


def test_the_program_finds_its_plugin_and_that_its_ggml(prefix):
    environment = os.environ | board()
    (plugin,) = prefix.rglob("libtriga-ggml.so")
    listed = subprocess.check_output([prefix / "bin/triga", "devices", "--json"], env=environment)
    assert json.loads(listed)["aliases"]["npu"] == ["HTP0"]
    assert str(ROOT) not in output("ldd", plugin)
    assert output("nm", "-D", "--defined-only", plugin).split()[2:] == ["triga_plugin"]
