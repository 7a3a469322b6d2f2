"""What tools/package.py makes, and `pip install` of the repository, each used outside the checkout."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hub.mock_hub import MockHub, Reply
from support.programs import BUILD, ROOT, build_setting, run
from support.simulated_npu import board

pytestmark = [pytest.mark.full, pytest.mark.unsanitized]

QUESTION = "What is the capital of France?"
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+)\.so\.\d+")
COMPILED_IN = {"cli11", "fmt", "nlohmann-json", "simdjson"}


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH", "TRIGA_LIBRARY", "TRIGA_PLUGIN_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    stale = folder / f"triga-0.0.1-py3-none-manylinux_2_17_{os.uname().machine}.whl"
    stale.touch()
    output(sys.executable, ROOT / "tools/package.py", BUILD, folder)
    assert not stale.exists()
    yield folder
    shutil.rmtree(folder)


def package(release, kind):
    index = json.loads((release / "index.json").read_text())
    (name,) = (file["name"] for file in index["files"] if file["kind"] == kind)
    return release / name


def check_the_command(program, prefix, kind, smollm):
    answer = output(program, "infer", smollm, "-p", QUESTION, "--temperature", 0, "--max-tokens", 12)
    assert "Paris" in answer
    assert json.loads(output(program, "update", "--skip-update", "--json"))["package"] == kind
    assert {path.stem for path in (prefix / "share/doc/triga/licenses").iterdir()} >= COMPILED_IN


def check_the_plugins(program, prefix):
    """The probe and the bridge both have to run for this."""
    devices = json.loads(output(program, "devices", "--json", env=os.environ | board()))
    assert devices["aliases"]["npu"] == ["HTP0"]
    assert "MIT" in (prefix / "share/doc/triga/licenses/ggml.txt").read_text()
    built = {path.name for path in (BUILD / "lib/triga").iterdir()}
    assert {path.name for path in (prefix / "lib/triga").iterdir()} >= built


def check_a_c_program(prefix, smollm):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "triga", env=environment))
    output(
        "cc", shutil.copy(ROOT / "examples/generate.c", "."), *flags, f"-Wl,-rpath,{prefix}/lib", "-o", "c"
    )
    assert "Paris" in output("./c", smollm, QUESTION)


def check_that_it_stands_alone(prefix):
    licensed = (prefix / "share/doc/triga/carried.txt").read_text()
    for name in ("bin/triga", "lib/libtriga.so", "lib/triga/triga-probe", "lib/triga/libtriga-ggml.so"):
        for library, path in re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", output("ldd", prefix / name), re.M):
            assert SYSTEM.fullmatch(library) or Path(path).resolve().is_relative_to(prefix), library
            assert "-triga" not in library or library.replace("-triga", "") in licensed
    assert "Apache License" in (prefix / "share/doc/triga/licenses/Apache-2.0.txt").read_text()
    assert "Daniel Stenberg" in (prefix / "share/doc/triga/licenses/libcurl4.txt").read_text()


def check_the_python_package(environment, smollm):
    script = f"""import triga
params = triga.SamplingParams(temperature=0, max_tokens=12)
print(triga.LLM({str(smollm)!r}).generate(["The capital of France is"], params)[0].outputs[0].text)
import hashlib, ssl  # on the system's OpenSSL, beside ours"""
    assert "Paris" in output(environment / "bin/python", "-c", script)
    (native,) = environment.glob("lib/*/site-packages/triga/native")
    check_the_command(environment / "bin/triga", native, "wheel", smollm)
    assert [path.name for path in native.glob("lib/libtriga*")] == ["libtriga.so"]
    assert not (native / "include").exists()
    assert (environment / "share/bash-completion/completions/triga").exists()
    return native


def pip_install(environment, *args, **options):
    output(sys.executable, "-m", "venv", "--without-pip", environment)
    output(sys.executable, "-m", "pip", "--python", environment / "bin/python", "install", *args, **options)


def test_the_index_has_every_package_and_its_hash(release):
    index = json.loads((release / "index.json").read_text())
    assert (index["version"], f"triga {index['release']}\n") == (1, run("--version").stdout.decode())
    assert sorted(file["kind"] for file in index["files"]) == ["archive", "deb", "wheel"]
    for file in index["files"]:
        content = (release / file["name"]).read_bytes()
        assert (file["size"], file["sha256"]) == (len(content), hashlib.sha256(content).hexdigest())
        assert file["platform"] == f"linux-{os.uname().machine}"


def test_the_archive(release, smollm, tmp_path):
    output("tar", "-xf", package(release, "archive"))
    (unpacked,) = tmp_path.iterdir()
    prefix = unpacked.rename(tmp_path / "moved here")
    check_the_command(prefix / "bin/triga", prefix, "archive", smollm)
    check_a_c_program(prefix, smollm)
    check_the_plugins(prefix / "bin/triga", prefix)
    check_that_it_stands_alone(prefix)
    assert (prefix / "share/zsh/site-functions/_triga").read_bytes() == run("completion", "zsh").stdout

    (tmp_path / "CMakeLists.txt").write_text("""cmake_minimum_required(VERSION 3.25)
project(app LANGUAGES C)
find_package(triga REQUIRED)
add_executable(app generate.c)
target_link_libraries(app PRIVATE triga::triga)""")
    output("cmake", "-B", "app", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", "app")
    assert "Paris" in output("app/app", smollm, QUESTION)


def test_the_deb(release, smollm, tmp_path):
    deb = package(release, "deb")
    needed = set(re.findall(r"(?:^|, )([^\s,]+)", output("dpkg-deb", "--field", deb, "Depends")))
    assert needed >= {
        "libc6",
        "libstdc++6",
        "libcurl4",
        "libedit2",
        "libpcre2-8-0",
        "libwebp7",
        "libsndfile1",
    }
    assert not [name for name in needed if re.search("vulkan|hip|cuda|triga", name)]
    assert "Inst triga " in output("apt-get", "install", "--simulate", deb)
    listing = output("dpkg-deb", "--contents", deb)
    assert all(" root/root " in line and " ./usr/" in line for line in listing.splitlines())
    for file in ("bash-completion/completions/triga", "zsh/vendor-completions/_triga", "triga.fish"):
        assert file in listing

    # Into a root of its own, where dpkg knows of no dependency. apt has just found them all.
    root = tmp_path / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={root}", f"--log={tmp_path}/log", "--force-not-root,depends,bad-path"]
    output(*dpkg, "--install", deb)
    assert output(*dpkg, "--verify", "triga") == ""
    assert "ldconfig" in (root / "var/lib/dpkg/info/triga.triggers").read_text()
    prefix = root / "usr"
    check_the_command(prefix / "bin/triga", prefix, "deb", smollm)
    check_a_c_program(prefix, smollm)
    check_the_plugins(prefix / "bin/triga", prefix)
    output(*dpkg, "--purge", "triga")
    assert not prefix.exists()


def test_the_wheel(release, smollm, tmp_path):
    wheel = package(release, "wheel")
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name]
    pip_install(tmp_path / "venv", "--no-index", wheel)
    native = check_the_python_package(tmp_path / "venv", smollm)
    check_the_plugins(tmp_path / "venv/bin/triga", native)
    check_that_it_stands_alone(native)
    script = "import triga; print(triga.resolve_device('npu')[0].id)"  # the library finds them too
    assert output(tmp_path / "venv/bin/python", "-c", script, env=os.environ | board()) == "HTP0\n"


def test_no_package_is_made_without_a_licence(tmp_path):
    settings = tmp_path / "settings.cmake"
    settings.write_text(f'include("{BUILD}/CPackConfig.cmake")\nset(CPACK_TRIGA_MISSING_LICENSES ggml)\n')
    done = subprocess.run(["cpack", "--config", settings], capture_output=True, text=True)
    assert (done.returncode, "licences" in done.stderr, list(tmp_path.glob("*.tar.gz"))) == (1, True, [])


def test_pip_builds_the_repository_with_an_index_and_no_server(release, smollm, tmp_path):
    """It builds what is committed. With BUILD's compiler and warnings, ccache has nearly all of it."""

    class Index(MockHub):
        def reply_to(self, target, headers):
            index = json.loads((release / "index.json").read_text())
            return Reply(body=json.dumps(index | {"release": "99.0.0"}).encode())

    with Index() as index:
        settings = {
            "TRIGA_UPDATE_INDEX": f"{index.url}/index.json",
            "TRIGA_SERVER": "OFF",
            "CMAKE_DISABLE_FIND_PACKAGE_Boost": "ON",
            "TRIGA_CUDA": "OFF",
            "TRIGA_HIP": "OFF",
            **{name: build_setting(name) for name in ("CMAKE_CXX_COMPILER", "TRIGA_WERROR")},
        }
        options = [f"--config-settings=cmake.define.{name}={value}" for name, value in settings.items()]
        # pip clones into TMPDIR. Paths below CCACHE_BASEDIR become relative, and so the same as BUILD's.
        environment = os.environ | {"TMPDIR": str(tmp_path), "CCACHE_BASEDIR": str(tmp_path)}
        pip_install(tmp_path / "venv", *options, f"git+{ROOT.as_uri()}", env=environment)

        program = tmp_path / "venv/bin/triga"
        update = json.loads(output(program, "update", "--json"))
        assert update["latest"] == "99.0.0"
        assert update["url"] == f"{index.url}/{package(release, 'wheel').name}"
        done = subprocess.run([program, "serve", "--port", "0"], capture_output=True, text=True, timeout=60)
        assert done.returncode == 1
        assert "99.0.0 is out" in done.stderr
        assert "TRIGA_SERVER" in done.stderr
        check_the_python_package(tmp_path / "venv", smollm)
