"""Lints the Go binding, and runs the tests in go/ and its example."""

import pytest
from bindings.stage import BOARDS, PATH_WITH_GO, QUESTION, need_go, npu, staged, succeed
from support.programs import BUILD, ROOT

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

BINDING, TESTS, BENCH = (
    ROOT / folder for folder in ("bindings/go", "tests/bindings/go", "bench/bindings/go")
)
OFFLINE = {"PATH": PATH_WITH_GO, "GOPROXY": "off", "GOTOOLCHAIN": "local", "GOWORK": "off"}
CGO = OFFLINE | {"CGO_ENABLED": "1", "CC": "gcc", "GOFLAGS": "-buildvcs=false"}
AGAINST_THE_BUILD = CGO | {
    "GOFLAGS": "-buildvcs=false -tags=nopkgconfig",
    "CGO_CFLAGS": f"-O2 -I{ROOT / 'include'}",
    "CGO_LDFLAGS": f"-L{BUILD} -Wl,-rpath,{BUILD}",
}


@pytest.fixture(scope="module", autouse=True)
def toolchain():
    need_go()


def go(module, *args, env=AGAINST_THE_BUILD):
    return succeed("go", *args, cwd=module, env=env)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, smollm):
    with staged(tmp_path_factory.mktemp("stage"), smollm) as variables:
        yield variables


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """With the race detector, and the strictest check of cgo's pointer rules."""
    program = tmp_path_factory.mktemp("go") / "tests"
    go(TESTS, "test", "-c", "-race", "-o", program, env=AGAINST_THE_BUILD | {"GOEXPERIMENT": "cgocheck2"})
    return program


@pytest.mark.parametrize("module", [BINDING, TESTS, BENCH], ids=["binding", "tests", "bench"])
def test_it_is_formatted_and_vetted(module):
    assert succeed("gofmt", "-d", module, env=OFFLINE).stdout == b""
    go(module, "vet", "./...")


def test_on_the_cpu(suite, stage):
    assert b"--- PASS: TestTheRealModel" in succeed(suite, "-test.v", env=stage).stdout


def test_the_runtimes_path(suite, stage):
    done = succeed(suite, "-test.v", "-test.run=^TestRuntimePath$", env=stage | {"TEST_ALONE": "1"})
    assert b"--- PASS: TestRuntimePath" in done.stdout


@pytest.mark.parametrize("name", BOARDS)
def test_on_the_simulated_npu(name, suite, stage):
    done = succeed(suite, "-test.v", f"-test.run=^Test{name}$", env=stage | npu(name))
    assert f"--- PASS: Test{name}" in done.stdout.decode()


def test_the_example_builds_against_an_installation_and_answers(stage, smollm, tmp_path):
    succeed("cmake", "--install", BUILD, "--prefix", tmp_path)
    (description,) = tmp_path.rglob("triga.pc")
    # Go caches pkg-config's answer, under a key that has the flags but not its path.
    found = CGO | {"PKG_CONFIG_PATH": str(description.parent), "CGO_CPPFLAGS": f"-DINSTALLED_IN={tmp_path}"}
    go(BINDING, "build", "-o", tmp_path / "stream", "./examples/stream", env=found)
    done = succeed(
        tmp_path / "stream", smollm, QUESTION, env={"LD_LIBRARY_PATH": str(description.parents[1])}
    )
    assert done.stdout.decode() == stage["TEST_ANSWER"] + "\n"
