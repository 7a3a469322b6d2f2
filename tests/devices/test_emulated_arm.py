"""The conformance suite on emulated ARM CPUs. `./dev test --full` cross-builds it into build-arm/."""

import json
import subprocess

import pytest
from support.kernel_objects import shared_symbols
from support.programs import ROOT

ARM_BUILD = ROOT / "build-arm"
BEST_TABLES = [("cortex-a53", "neon"), ("cortex-a76", "dotprod"), ("max", "i8mm")]

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]


def passed_tests(cpu, pattern, folder):
    """GoogleTest's record of each test that matches. All must pass."""
    report = folder / "report.json"
    suite = [
        ARM_BUILD / "tests/bin/devices_test",
        f"--gtest_filter={pattern}",
        f"--gtest_output=json:{report}",
    ]
    done = subprocess.run(["qemu-aarch64", "-cpu", cpu, *suite], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return [test for group in json.loads(report.read_text())["testsuites"] for test in group["testsuite"]]


@pytest.mark.parametrize("isa", ["dotprod", "i8mm"])
def test_kernels_share_no_code_with_other_files(isa):
    """The linker could pick such a function's ARMv8.2 copy for every caller."""
    assert shared_symbols(ARM_BUILD, isa, nm="aarch64-linux-gnu-nm") == {f"triga::cpu::{isa}_kernels"}


@pytest.mark.parametrize(("cpu", "isa"), BEST_TABLES)
def test_a_cpu_chooses_its_best_table_and_refuses_better_ones(cpu, isa, tmp_path):
    tests = passed_tests(cpu, "KernelChoice.*", tmp_path)
    assert [test["chosen"] for test in tests if "chosen" in test] == [isa]


@pytest.mark.parametrize(("cpu", "isa"), [("cortex-a53", "portable"), *BEST_TABLES])
def test_conformance(cpu, isa, tmp_path):
    assert passed_tests(cpu, f"*/cpu_{isa}*", tmp_path), "the filter matched nothing"
