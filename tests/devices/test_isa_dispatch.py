"""One binary must start on every CPU of its architecture."""

import json
import platform
import subprocess

import pytest
from support.programs import BUILD, TRIGA, helper, refusal, triga

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 instruction sets")


@pytest.mark.unsanitized
@pytest.mark.parametrize("isa", ["avx2", "avx512"])
def test_kernels_share_no_code_with_other_files(isa):
    """The linker could pick such a function's AVX copy for every caller."""
    (built,) = (BUILD / "src/devices/cpu").rglob(f"{isa}.cpp.o")
    listing = subprocess.check_output(["nm", "-C", "--defined-only", "--extern-only", built], text=True)
    symbols = {line.split(maxsplit=2)[2] for line in listing.splitlines()}
    assert symbols - {"DW.ref.__gxx_personality_v0"} == {f"triga::cpu::{isa}_kernels"}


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
