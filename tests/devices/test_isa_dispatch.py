"""One binary must start on every CPU of its architecture."""

import json
import platform
import subprocess

import pytest
from support.kernel_objects import shared_symbols
from support.programs import BUILD, TRIGA, helper, refusal, triga

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 instruction sets")


@pytest.mark.unsanitized
@pytest.mark.parametrize("isa", ["avx2", "avxvnni", "avx512", "avx512bf16"])
def test_kernels_share_no_code_with_other_files(isa):
    """The linker could pick such a function's AVX copy for every caller."""
    assert shared_symbols(BUILD, isa) == {f"triga::cpu::{isa}_kernels"}


def test_the_environment_chooses_the_kernels():
    assert "portable" in triga("devices", env={"TRIGA_CPU_ISA": "portable"})["devices"][0]["description"]
    assert "i8mm" in refusal("devices", env={"TRIGA_CPU_ISA": "i8mm"})


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("cpu", "isa", "missing"), [("Nehalem", "portable", "avx2"), ("Haswell", "avx2", "avx512")]
)
def test_an_older_cpu(cpu, isa, missing, smollm):
    def emulate(*command, env=None):
        return subprocess.run(["qemu-x86_64", "-cpu", cpu, *command], capture_output=True, text=True, env=env)

    done = emulate(TRIGA, "score", smollm, "-p", "Once upon", "--weight-dtype", "q8_0", "--json")
    assert done.returncode == 0, done.stderr
    assert f"{isa} kernels" in json.loads(done.stdout)["device"]

    done = emulate(helper("devices_test"), f"--gtest_filter=*/cpu_{isa}*")
    assert done.returncode == 0, done.stdout

    done = emulate(TRIGA, "devices", env={"TRIGA_CPU_ISA": missing, "PATH": "/usr/bin"})
    assert done.returncode == 1
    assert missing in done.stderr
