"""Builds the Java binding against an installation, and runs java/ and its example."""

import os
import re
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from bindings.stage import BOARDS, QUESTION, npu, staged, succeed
from support.programs import BUILD, ROOT

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

BINDING, TESTS = ROOT / "bindings/java", ROOT / "tests/bindings/java"
JUNIT = Path("/usr/share/java/junit4.jar")
STRICT = ("--release", 8, "-encoding", "UTF-8", "-Xlint:all,-options,-path", "-Werror")


@dataclass
class Java:
    libraries: Path
    jar: Path
    classes: Path

    def run(self, *args, env=None, jars=None):
        path = os.pathsep.join(map(str, jars or [self.jar, self.classes, JUNIT]))
        options = (
            "-Xcheck:jni",
            f"-Djava.library.path={self.libraries}",
            "-Dfile.encoding=UTF-8",
            "-cp",
            path,
        )
        done = succeed("java", *options, *args, env=env)
        assert not re.search(rb"WARNING( in native method|: JNI)", done.stdout), done.stdout.decode()
        return done

    def test(self, *names, env, options=(), jars=None):
        done = self.run(*options, "org.junit.runner.JUnitCore", *names, env=env, jars=jars)
        assert re.search(rb"OK \([1-9]", done.stdout)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    prefix, build, classes = folder / "prefix", folder / "build", folder / "classes"
    succeed("cmake", "--install", BUILD, "--prefix", prefix)
    succeed(
        "cmake",
        "-S",
        BINDING,
        "-B",
        build,
        "-G",
        "Ninja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DTRIGA_WERROR=ON",
    )
    succeed("cmake", "--build", build, "--parallel", os.cpu_count())
    succeed("cmake", "--install", build, "--prefix", prefix)
    moved = prefix.rename(folder / "moved")
    (library,) = moved.rglob("libtriga_jni.so")
    jar = moved / "share/java/triga.jar"
    users = (TESTS, BINDING / "examples", ROOT / "bench/bindings/java")
    sources = [source for user in users for source in user.glob("*.java")]
    succeed("javac", *STRICT, "-cp", f"{jar}{os.pathsep}{JUNIT}", "-d", classes, *sources)
    return Java(library.parent, jar, classes)


@pytest.fixture(scope="module")
def stage(tmp_path_factory, smollm):
    with staged(tmp_path_factory.mktemp("stage"), smollm) as variables:
        yield variables


def jdk():
    return Path(shutil.which("javac")).resolve().parents[1]


@pytest.mark.parametrize(
    "name", ["GenerateTest", "MediaTest", "MisuseTest", "ProcessTest", "RuntimePathTest"]
)
def test_on_the_cpu(name, java, stage):
    java.test(name, env=stage)


@pytest.mark.parametrize("name", BOARDS)
def test_on_the_simulated_npu(name, java, stage):
    java.test(f"Npu${name}", env=stage | npu(name))


def test_nothing_leaks(java, stage, tmp_path):
    library, headers = tmp_path / "libheap.so", jdk() / "include"
    succeed(
        "g++", "-shared", "-fPIC", f"-I{headers}", f"-I{headers}/linux", TESTS / "heap.cpp", "-o", library
    )
    options = ("-Xint", "-XX:+UseSerialGC", "-XX:-UseTLAB", "-XX:MarkSweepDeadRatio=0")
    java.test("LeakTest", env=stage | {"TEST_HEAP_LIBRARY": str(library)}, options=options)


@pytest.mark.parametrize("how", ["return", "exit"])
def test_a_program_may_end_while_its_model_answers(how, java, stage):
    assert java.run("Abandon", stage["TEST_TINY"], how).stdout == b""


def test_the_example_answers(java, stage, smollm):
    assert java.run("StreamAnswer", smollm, QUESTION).stdout.decode() == stage["TEST_ANSWER"] + "\n"


def test_an_app_needs_no_environment_and_no_locale(java, stage, tmp_path):
    path = f"{java.jar}{os.pathsep}{java.classes}"
    command = [jdk() / "bin/java", f"-Djava.library.path={java.libraries}", "-cp", path, "BareApp"]
    done = subprocess.run([*command, tmp_path, stage["TEST_TINY"]], env={}, capture_output=True, timeout=300)
    assert (done.returncode, done.stdout.decode()) == (0, "ø\N{ROCKET} 2"), done.stderr
    assert list((tmp_path / "störe\N{ROCKET}").rglob("config.json"))


def java_8_api(path):
    """The signatures that `javac --release 8` uses, marked as Java 8's, as ProGuard 6 reads no later."""
    with zipfile.ZipFile(jdk() / "lib/ct.sym") as signatures, zipfile.ZipFile(path, "w") as jar:
        for name in signatures.namelist():
            if found := re.fullmatch(r"\w*8\w*/java\.(?:base|logging)/(.*)\.sig", name):
                content = signatures.read(name)
                jar.writestr(f"{found[1]}.class", content[:6] + (52).to_bytes(2, "big") + content[8:])
    return path


def test_the_jars_rules_keep_what_jni_finds_by_name(java, stage, tmp_path):
    rules = zipfile.ZipFile(java.jar).extract("META-INF/proguard/triga.pro", tmp_path)
    shrunk = tmp_path / "shrunk.jar"
    succeed(
        *("proguard", "-injars", java.jar, "-injars", java.classes, "-outjars", shrunk),
        *("-libraryjars", JUNIT, "-libraryjars", java_8_api(tmp_path / "api.jar"), "-include", rules),
        *("-keep", "class * extends Support { public *; }", "-keep", "class Support { public *; }"),
        *("-keepattributes", "*Annotation*"),
    )
    java.test("GenerateTest", "MediaTest", "ProcessTest", env=stage, jars=[shrunk, JUNIT])


def test_the_enums_are_numbered_as_the_header_is():
    header = (ROOT / "include/triga/triga.h").read_text()

    def numbered(prefix):
        return {name: int(number) for name, number in re.findall(rf"TRIGA_{prefix}_(\w+) = (\d+)", header)}

    statuses = re.findall(r"^  ([A-Z_]+)[,;]", (BINDING / "src/triga/Status.java").read_text(), re.MULTILINE)
    errors = {"UNKNOWN": 0} | numbered("ERROR")
    assert {name: number for number, name in enumerate(statuses)} == errors
    for owner in ("Prompt", "Media"):
        kinds = re.search(r"enum Kind \{ (.*) \}", (BINDING / f"src/triga/{owner}.java").read_text())[1]
        assert {name: number for number, name in enumerate(kinds.split(", "))} == numbered(owner.upper())
