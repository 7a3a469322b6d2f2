"""The Windows side under Wine. `./dev test --full` cross-builds it with MinGW into build-windows/."""

import json
import re
import subprocess

import pytest
from support.kernel_objects import shared_symbols
from support.programs import ROOT, helper
from support.wine import own_wine

WINDOWS_BUILD = ROOT / "build-windows"
TOOLS = "x86_64-w64-mingw32-"
ISAS = ["avx2", "avxvnni", "avx512", "avx512bf16"]

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    with own_wine(tmp_path_factory.mktemp("wine")) as env:
        yield env


def passed_tests(command, pattern, folder, env=None):
    """GoogleTest's record of each test that matches. All must pass."""
    options = [f"--gtest_filter={pattern}", "--gtest_output=json:report.json", "--gtest_brief=1"]
    done = subprocess.run([*command, *options], cwd=folder, env=env, capture_output=True, timeout=1800)
    assert done.returncode == 0, (done.stdout + done.stderr).decode(errors="replace")
    report = json.loads((folder / "report.json").read_bytes())
    return [test for group in report["testsuites"] for test in group["testsuite"]]


def on_windows(name):
    return ["wine", WINDOWS_BUILD / "tests/bin" / f"{name}.exe"]


def test_the_platform(wine, tmp_path):
    tests = passed_tests(on_windows("platform_test"), "*", tmp_path, wine)
    assert {"ChildProcess", "DynamicLibrary", "Files", "Win32"} <= {test["classname"] for test in tests}


def test_conformance(wine, tmp_path):
    tests = passed_tests(on_windows("devices_test"), "*", tmp_path, wine)
    assert any("cpu_portable" in test["name"] for test in tests)


def test_it_chooses_the_kernels_that_linux_does(wine, tmp_path):
    case = "KernelChoice.IsTheFastestByDefault"
    (there,) = passed_tests(on_windows("devices_test"), case, tmp_path, wine)
    (here,) = passed_tests([helper("devices_test")], case, tmp_path)
    assert there["chosen"] == here["chosen"]


@pytest.mark.parametrize("isa", ISAS)
def test_kernels_share_no_code_with_other_files(isa):
    """The linker could pick such a function's AVX copy for every caller."""
    assert shared_symbols(WINDOWS_BUILD, isa, nm=TOOLS + "nm") == {f"triga::cpu::{isa}_kernels"}


@pytest.mark.parametrize("isa", ISAS)
def test_kernels_do_not_count_on_an_aligned_stack(isa):
    """MinGW's g++ does not align it for them. This also covers the kernels that this CPU cannot run."""
    (built,) = WINDOWS_BUILD.rglob(f"{isa}.cpp.obj")
    code = subprocess.check_output([TOOLS + "objdump", "-d", "--no-show-raw-insn", built], text=True)
    assert re.search(r"vmovup.*%[yz]mm", code)
    assert not re.findall(r"vmov(?:ap|dqa).*\(.*", code)


def test_the_library_exports_what_a_c_program_imports(tmp_path):
    (base,) = WINDOWS_BUILD.rglob("libtriga_base.a")
    assert re.search(rb"-export:\S*set_log_sink", base.read_bytes())

    (tmp_path / "user.c").write_text(
        "#include <triga/triga.h>\nconst char* complaint(void) { return triga_last_error(); }\n"
    )
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT / 'include'}"]
    subprocess.run([TOOLS + "gcc-posix", *flags, "-c", "user.c"], cwd=tmp_path, check=True)
    assert "U __imp_triga_last_error" in subprocess.check_output(
        [TOOLS + "nm", tmp_path / "user.o"], text=True
    )
