"""Choosing and loading Qualcomm's runtime. Quick tests use a stand-in for it, and full ones its simulator."""

import copy
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from support.programs import BUILD, ROOT, helper
from support.qairt_runtime import runtime_folder

FAKE = BUILD / "tests/lib/libfake_qnn.so"
PLUGIN = BUILD / "lib/triga/libtriga_qairt.so"
ARGUMENT = "--qairt-lib or triga_set_qairt_runtime_path"
TRIAL = "info: this bundle is new to this runtime"
UNREAD = {"file": "/nowhere/part.bin", "graphs": [{"name": "g", "inputs": {"a": 1}, "outputs": {"y": 1}}]}
STATE = {}  # the step that describes the process

pytestmark = pytest.mark.skipif(not PLUGIN.exists(), reason="built without ONNX Runtime's headers")


class Outcome(NamedTuple):
    results: list
    log: str

    @property
    def error(self):
        return self.results[-1]["error"]

    @property
    def warnings(self):
        return [line for line in self.log.splitlines() if line.startswith("warning: ")]


def drive(*steps, program=None, **variables):
    done = subprocess.run(
        [program or helper("npu_driver")],
        input=json.dumps(steps),
        env={**os.environ, "FAKE_QNN": "2.26.0", **{name: str(value) for name, value in variables.items()}},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return Outcome(json.loads(done.stdout), done.stderr)


def load(*binaries, slot="npu", **settings):
    return {"open": slot, "binaries": binaries or [UNREAD], **settings}


def run(graph=0, slot="npu", **options):
    """Graph N of a binary with the offset K gives 7 + K + N."""
    return {"run": slot, "graph": graph, "inputs": {f"a{graph}": 9, f"b{graph}": 2}, **options}


def outputs(results):
    return [result["output"] for result in results if "output" in result]


def flat(folder):
    folder.mkdir(parents=True)
    for name in ("libQnnHtp.so", "libQnnSystem.so"):
        shutil.copyfile(FAKE, folder / name)
    return folder


def host_folder(sdk):
    return (
        sdk / "lib" / ("x86_64-linux-clang" if os.uname().machine == "x86_64" else "aarch64-oe-linux-gcc11.2")
    )


def store():
    return Path(os.environ["TRIGA_HOME"])


class TestChoice:
    @pytest.mark.parametrize(
        ("paths", "variable", "source"),
        [
            (["given"], "variable", "given"),
            ([], "variable", "variable"),
            (["given", ""], "variable", "variable"),
            (["given", ""], "", "installed"),
            ([], "", "installed"),
        ],
    )
    def test_precedence(self, tmp_path, monkeypatch, paths, variable, source):
        monkeypatch.chdir(tmp_path)
        origin, folder = {
            "given": (f'{ARGUMENT} ("given")', flat(tmp_path / "given")),
            "variable": ('TRIGA_QAIRT_LIB ("variable")', flat(tmp_path / "variable")),
            "installed": ("the installation", flat(store() / "qairt/onnxruntime_qnn")),
        }[source]
        outcome = drive(*({"path": path} for path in paths), load(), TRIGA_QAIRT_LIB=variable)
        assert f"info: QAIRT runtime from {origin}: host libraries in {folder}\n" in outcome.log
        assert f"{folder}/libQnnHtp.so has QNN C API" in outcome.error

    def test_a_wheel_finds_the_packages_beside_it(self, tmp_path):
        flat(store() / "qairt/onnxruntime_qnn")
        beside = flat(tmp_path / "site-packages/onnxruntime_qnn")
        programs = tmp_path / "site-packages/triga/native/bin"
        programs.mkdir(parents=True)
        program = shutil.copy(helper("npu_driver"), programs)
        outcome = drive(load(), program=program, TRIGA_PLUGIN_DIR=PLUGIN.parent)
        assert f"from the installation: host libraries in {beside}\n" in outcome.log

    def test_it_is_locked_once_a_bundle_loads(self, tmp_path):
        first, second = flat(tmp_path / "first"), flat(tmp_path / "second")
        outcome = drive({"path": str(first)}, load(), {"path": str(second)}, load())
        assert outcome.results[::2] == [True, False]
        assert str(first) in outcome.error

    @pytest.mark.parametrize("given", ["root", "host folder"])
    def test_an_sdk_gives_every_skel_folder(self, tmp_path, given):
        host = flat(host_folder(tmp_path))
        flat(tmp_path / "lib/aarch64-android")
        skels = [tmp_path / f"lib/hexagon-v{version}/unsigned" for version in (81, 73, 68)]
        for folder in (*skels, tmp_path / "lib/hexagon-v66"):
            folder.mkdir(parents=True)
        path = tmp_path if given == "root" else host
        outcome = drive(load(), TRIGA_QAIRT_LIB=f"{path}/", ADSP_LIBRARY_PATH="/mine;/vendor/dsp")
        assert f"host libraries in {host}\n" in outcome.log
        folders = [*skels, *([] if given == "root" else [host]), "/mine", "/vendor/dsp"]
        assert f"ADSP_LIBRARY_PATH is {';'.join(map(str, folders))}\n" in outcome.log

    def test_a_flat_folder_is_its_own_skel_folder(self, tmp_path):
        folder = flat(tmp_path / "flat")
        assert f"ADSP_LIBRARY_PATH is {folder}\n" in drive(load(), TRIGA_QAIRT_LIB=folder).log


class TestUnusableRuntime:
    @pytest.mark.parametrize("kind", ["absent", "empty", "file"])
    def test_a_given_path_is_binding(self, tmp_path, kind):
        flat(store() / "qairt/onnxruntime_qnn")
        path = tmp_path / kind
        {"absent": path.exists, "empty": path.mkdir, "file": path.touch}[kind]()
        error = drive({"path": str(path)}, load(), TRIGA_QAIRT_LIB=flat(tmp_path / "good")).error
        assert f'from {ARGUMENT} ("{path}"): there is no libQnnHtp.so' in error
        assert f"Searched: {path}, {host_folder(path)}" in error

    def test_half_a_runtime(self, tmp_path):
        folder = flat(tmp_path / "flat")
        (folder / "libQnnSystem.so").unlink()
        error = drive(load(), TRIGA_QAIRT_LIB=folder).error
        assert f'TRIGA_QAIRT_LIB ("{folder}"): there is no libQnnSystem.so' in error

    def test_with_none_installed_it_gives_the_command(self):
        error = drive(load()).error
        assert "from the installation: there is no libQnnHtp.so" in error
        assert (
            f'pip install --no-deps --upgrade --target "{store()}/qairt" onnxruntime onnxruntime-qnn' in error
        )

    @pytest.mark.parametrize("version", ["2.26.9", "1.30.0", "3.27.0"])
    def test_another_api_is_refused_with_both_versions(self, tmp_path, version):
        error = drive(load(), TRIGA_QAIRT_LIB=flat(tmp_path / "flat"), FAKE_QNN=version).error
        assert "TRIGA_QAIRT_LIB" in error
        assert f"has QNN C API {version}, and Triga needs 2.27" in error

    def test_the_oldest_api_passes_and_then_needs_onnx_runtime(self, tmp_path):
        folder = flat(tmp_path / "flat")
        error = drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN="2.27.0").error
        assert f"there is no libonnxruntime.so. Searched: {folder}, " in error
        assert f"{store()}/qairt/onnxruntime/capi" in error

    def test_the_given_folders_onnx_runtime_comes_before_the_installed(self, tmp_path):
        folder, installed = flat(tmp_path / "flat"), flat(store() / "qairt/onnxruntime_qnn")
        for place in (folder, installed):
            shutil.copyfile(FAKE, place / "libonnxruntime.so.1.30.0")
        shutil.copyfile(FAKE, installed / "libonnxruntime_providers_qnn.so")
        error = drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN="2.40.0").error
        assert f"{folder}/libonnxruntime.so.1.30.0 is not ONNX Runtime" in error

    def test_a_library_that_is_none(self, tmp_path):
        folder = flat(tmp_path / "flat")
        assert (
            "libQnnHtp.so offers no QNN interface" in drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN="").error
        )
        (folder / "libQnnHtp.so").write_text("text")
        assert (
            f'("{folder}"): cannot load {folder}/libQnnHtp.so' in drive(load(), TRIGA_QAIRT_LIB=folder).error
        )

    @pytest.mark.parametrize(
        ("fault", "words", "patience"), [("crash", "crashed", 100), ("hang", "hung", 0.2)]
    )
    def test_a_fault_as_it_starts_is_an_error(self, tmp_path, fault, words, patience):
        folder = flat(tmp_path / "flat")
        error = drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN=fault, TRIGA_PROBE_TIMEOUT=patience).error
        assert f'the QAIRT runtime {words} while it started from TRIGA_QAIRT_LIB ("{folder}")' in error
        assert not list(store().rglob("*.json"))

    @pytest.mark.parametrize(
        ("plugin", "words"), [(None, "it has no libtriga_qairt.so"), (FAKE, "is not a plug-in of Triga's")]
    )
    def test_without_the_plugin(self, tmp_path, plugin, words):
        shutil.copy(PLUGIN.with_name("triga-probe"), tmp_path)
        if plugin:
            shutil.copyfile(plugin, tmp_path / PLUGIN.name)
        folder = flat(tmp_path / "flat")
        assert (
            words in drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN="2.40.0", TRIGA_PLUGIN_DIR=tmp_path).error
        )

    def test_a_plugin_of_another_release(self, tmp_path):
        shutil.copy(PLUGIN.with_name("triga-probe"), tmp_path)
        shutil.copyfile(FAKE.with_name("libstale_qairt_plugin.so"), tmp_path / PLUGIN.name)
        folder = flat(tmp_path / "flat")
        error = drive(load(), TRIGA_QAIRT_LIB=folder, FAKE_QNN="2.40.0", TRIGA_PLUGIN_DIR=tmp_path).error
        assert "libtriga_qairt.so is refused: it is for Triga version 0.0.1" in error


class TestPowerAndCores:
    @pytest.fixture(autouse=True)
    def runtime(self, tmp_path, monkeypatch):
        monkeypatch.setenv("TRIGA_QAIRT_LIB", str(flat(tmp_path / "flat")))

    @pytest.mark.parametrize(
        ("caller", "bundle", "chosen"),
        [
            ("balanced", "power_saver", "balanced, from the caller"),
            ("balanced", "turbo", "balanced, from the caller"),
            ("", "power_saver", "power_saver, from the bundle"),
            ("default", "SUSTAINED_HIGH_PERFORMANCE", "sustained_high_performance, from the bundle"),
            ("", "extreme_power_saver", "low_power_saver, from the bundle"),
            ("", "default", "burst, by default"),
            ("", "", "burst, by default"),
        ],
    )
    def test_the_mode(self, caller, bundle, chosen):
        outcome = drive(load(power_mode=caller, perf_profile=bundle))
        assert f"info: NPU power mode: {chosen}\n" in outcome.log
        assert not outcome.warnings

    def test_an_unknown_profile_is_a_warning(self):
        outcome = drive(load(perf_profile="turbo"))
        assert "power mode: burst, by default" in outcome.log
        assert ['"turbo"' in warning for warning in outcome.warnings] == [True]

    @pytest.mark.parametrize(("cores", "requested"), [(0, 1), (1, 1), (4, 4)])
    def test_cores(self, cores, requested):
        outcome = drive(load(cores=cores))
        assert f"info: NPU cores: {requested} requested, 1 effective" in outcome.log
        assert ["cannot set the count" in warning for warning in outcome.warnings] == [True] * (cores > 1)


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("binaries")
    subprocess.run([sys.executable, ROOT / "tests/support/context_binaries.py", folder], check=True)
    return json.loads((folder / "binaries.json").read_text())


@pytest.fixture
def binaries(compiled, monkeypatch):
    monkeypatch.setenv("TRIGA_QAIRT_LIB", str(runtime_folder()))
    return copy.deepcopy(compiled)


def copied(binary, file):
    shutil.copyfile(binary["file"], file)
    return {**binary, "file": str(file)}


def first_graphs(binary, count):
    return {**binary, "graphs": binary["graphs"][:count]}


@pytest.mark.full
class TestSimulator:
    def test_it_says_what_it_is_and_runs_each_graph(self, binaries):
        opened = load(binaries["single"], binaries["plus10"], cores=2)
        outcome = drive(opened, run(), *(run(graph, binary=1) for graph in range(3)), STATE)
        assert outcome.results[0] == {"id": "HTP-simulator", "software": True, "power_mode": "burst"}
        assert "info: HTP-simulator: Qualcomm's HTP simulator" in outcome.log
        assert outputs(outcome.results) == [7, 17, 18, 19]
        assert outcome.results[-1]["adsp"] == str(runtime_folder())
        assert len(outcome.warnings) == 1
        assert outcome.log.count("Load from cached QNN Context completed") == 2

    def test_the_provider_gets_the_power_mode_and_the_latency(self, binaries):
        log = drive(
            load(binaries["single"], power_mode="low_balanced", perf_profile="burst", latency=123)
        ).log
        assert "ONNX Runtime: Updating htp performance mode to: low_balanced" in log
        assert "ONNX Runtime: Updating rpc control latency to: 123us" in log

    def test_the_installed_runtime_and_an_sdk_that_borrows_its_onnx_runtime(self, binaries, tmp_path):
        (store() / "qairt").symlink_to(runtime_folder().parent)
        assert outputs(drive(load(binaries["single"]), run(), TRIGA_QAIRT_LIB="").results) == [7]

        host = host_folder(tmp_path)
        host.mkdir(parents=True)
        for file in (
            *runtime_folder().glob("libQnn*"),
            *runtime_folder().parent.glob("onnxruntime_qnn.libs/*"),
        ):
            (host / file.name).symlink_to(file)
        outcome = drive(load(binaries["plus10"]), run(), TRIGA_QAIRT_LIB=tmp_path)
        assert outputs(outcome.results) == [17]
        assert f"Using backend path: {host}/libQnnHtp.so" in outcome.log

    def test_a_shard_may_be_a_link_with_any_name(self, binaries, tmp_path):
        link = tmp_path / "part..é 1.bin"
        link.symlink_to(binaries["plus10"]["file"])
        assert outputs(drive(load({**binaries["plus10"], "file": str(link)}), run(2)).results) == [19]

    def test_bundles_with_equal_names_keep_their_graphs(self, binaries):
        low, high = binaries["plus10"], binaries["plus50"]
        assert low["graphs"] == high["graphs"]
        both = [load(low, slot="low"), load(high, slot="high"), run(2, "low"), run(2, "high")]
        again = [{"close": "low"}, run(1, "high"), load(high, low), run(1), run(1, binary=1)]
        assert outputs(drive(*both, *again).results) == [19, 59, 58, 58, 18]

    def test_also_when_they_load_at_once(self, binaries):
        threads = [
            [load(binaries[name], slot=name), run(1, name), run(2, name), {"close": name}] * 5
            for name in ("plus10", "plus50")
        ]
        (results,) = drive({"at_once": threads}).results
        assert list(map(outputs, results)) == [[18, 19] * 5, [58, 59] * 5]

    @pytest.mark.parametrize("asked", [1, 2])
    def test_a_graph_that_nobody_asked_for_goes_to_nobody(self, binaries, tmp_path, asked):
        some = first_graphs(binaries["plus10"], asked)
        backwards = {**binaries["plus50"], "graphs": binaries["plus50"]["graphs"][::-1]}
        last = {**run(2), "graph": 0}
        steps = [load(some), run(asked - 1), {"close": "npu"}, load(some, slot="kept"), load(backwards), last]
        steps += [load(first_graphs(copied(binaries["plus50"], tmp_path / "copy.bin"), 2)), run(1)]
        for tried in (True, False):
            outcome = drive(*steps)
            assert outputs(outcome.results) == [16 + asked, 59, 58]
            assert (TRIAL in outcome.log) == tried

    def test_specs_of_one_name_are_one_graph(self, binaries):
        binary = binaries["plus10"]
        binary["graphs"] = [binary["graphs"][index] for index in (0, 1, 0, 2, 1)]
        steps = [{**run(graph), "graph": index} for index, graph in enumerate((0, 1, 0, 2, 1))]
        assert outputs(drive(load(binary), *steps).results) == [17, 18, 17, 19, 18]
        binary["graphs"][4] = {**binary["graphs"][4], "outputs": {"y1": 16}}
        assert "in two forms" in drive(load(binary)).error

    @pytest.mark.parametrize(
        ("name", "expected"), [("ar8_cl16", "prompt_ar8_cl16"), ("token_ar1_cl16", "ar1_cl16")]
    )
    def test_graphs_are_found_under_their_other_spelling(self, binaries, name, expected):
        binary = first_graphs(binaries[name], 2)
        for graph in binary["graphs"]:
            assert graph["name"].startswith(name)
            graph["name"] = graph["name"].replace(name, expected, 1)
        for tried in (True, False):
            outcome = drive(load(binary), run(0), run(1))
            assert (outputs(outcome.results), TRIAL in outcome.log) == ([7, 8], tried)

    def test_inputs_may_be_listed_in_any_order(self, binaries):
        for order in (["a1", "b1"], ["b1", "a1"]):
            binaries["plus10"]["graphs"][1]["inputs"] = dict.fromkeys(order, 8)
            assert outputs(drive(load(binaries["plus10"]), run(1)).results) == [18]

    def test_names_under_a_prefix_must_be_in_the_binarys_order(self, binaries):
        binary, results = binaries["prefixed"], []
        for order in (["a0", "b0"], ["b0", "a0"]):
            binary["graphs"][0].update(inputs=dict.fromkeys(order, 8), outputs={"y0": 8})
            results += drive(load(binary), run()).results
        assert outputs(results) == [7]
        assert any("where the bundle's metadata has" in result.get("error", "") for result in results)

    def test_a_load_that_fails_halfway_leaves_nothing(self, binaries):
        """Its note is made to say that it passes, so that it fails in the process itself."""
        wrong = copy.deepcopy(binaries["plus10"])
        wrong["graphs"].insert(1, {**wrong["graphs"][1], "name": "absent"})
        backwards = {**binaries["plus50"], "graphs": binaries["plus50"]["graphs"][:0:-1]}
        outcome = drive({**load(wrong), "untried": True}, load(backwards), {**run(2), "graph": 0})
        assert 'no graph named "absent"' in outcome.results[0]["error"]
        assert outputs(outcome.results) == [59]

    def test_unloading_gives_the_memory_back(self, binaries):
        rounds = [load(binaries["large"]), {"close": "npu"}] * 24
        results = drive(*rounds, MALLOC_MMAP_THRESHOLD_=65536).results
        assert all(result["id"] for result in results[::2])
        closed = results[1::2]
        assert closed[-1]["resident"] - closed[3]["resident"] < os.path.getsize(binaries["large"]["file"])
        assert closed[-1]["threads"] == 1


@pytest.mark.full
class TestFirstLoad:
    def test_a_pass_is_remembered_until_something_changes(self, binaries, tmp_path):
        binary = copied(binaries["plus10"], tmp_path / "part.bin")

        def is_tried(step):
            outcome = drive(step, run(1))
            assert outputs(outcome.results)
            return TRIAL in outcome.log

        assert is_tried(load(binary))
        assert not is_tried(load(binary, power_mode="balanced"))
        assert is_tried(load(copied(binaries["plus50"], binary["file"])))
        assert is_tried(load(first_graphs(binary, 2)))
        (note,) = (store() / "devices/bundles").iterdir()
        good = json.loads(note.read_text())
        assert (good["format"], good["graph_names"]) == (1, [[graph["name"] for graph in binary["graphs"]]])
        for bad in ({**good, "format": 2}, {**good, "graph_names": []}, {**good, "graph_names": 3}, []):
            note.write_text(json.dumps(bad))
            assert is_tried(load(first_graphs(binary, 2)))
        note.write_text("{")
        assert is_tried(load(first_graphs(binary, 2)))
        assert json.loads(note.read_text()) == good

    def test_another_runtime_tries_it_again(self, binaries, tmp_path):
        assert TRIAL in drive(load(binaries["single"])).log
        other = tmp_path / "onnxruntime_qnn"
        shutil.copytree(runtime_folder(), other, copy_function=os.symlink)
        for name in ("onnxruntime", "onnxruntime_qnn.libs"):
            (tmp_path / name).symlink_to(runtime_folder().with_name(name))
        assert TRIAL not in drive(load(binaries["single"]), TRIGA_QAIRT_LIB=other).log
        (other / "libQnnSystem.so").unlink()
        shutil.copy(runtime_folder() / "libQnnSystem.so", other)
        assert TRIAL in drive(load(binaries["single"]), TRIGA_QAIRT_LIB=other).log

    def test_a_note_that_cannot_be_written_is_no_error(self, binaries):
        (store() / "devices").touch()
        assert outputs(drive(load(binaries["single"]), run()).results) == [7]

    @pytest.mark.parametrize("kept", [0, 100, 3000, -100, "noise"])
    def test_a_damaged_shard_is_named(self, binaries, tmp_path, kept):
        file = tmp_path / "second.bin"
        damaged = copied(binaries["plus10"], file)
        file.write_bytes(bytes(range(256)) * 99 if kept == "noise" else file.read_bytes()[:kept])
        assert f"{file} is cut off or damaged" in drive(load(binaries["single"], damaged)).error

    def test_a_crash_in_the_loader_is_named(self, binaries):
        """The provider aborts when a graph is given too few inputs, and under other names."""
        wrong = binaries["plus10"]
        wrong["graphs"][1]["inputs"] = {"x": 8}
        outcome = drive(load(binaries["single"], wrong), load(binaries["single"]), run())
        error = outcome.results[0]["error"]
        assert f"the QAIRT runtime crashed while it loaded {wrong['file']}: SIGABRT" in error
        assert outputs(outcome.results) == [7]

    def test_shared_weights_are_beyond_the_simulator(self, binaries):
        """Its loader refuses some such binaries, and crashes on others."""
        shared = binaries["shared_weights"]
        error = drive(load(binaries["single"], shared)).error
        assert f"the NPU refuses {shared['file']}" in error or f"while it loaded {shared['file']}" in error

    @pytest.mark.parametrize(
        ("graph", "change", "words"),
        [
            (0, {"name": "other"}, 'has no graph named "other"'),
            (2, {"name": "other"}, 'has no graph named "other"'),
            (1, {"inputs": {"x": 8, "z": 8}}, '1" where the bundle\'s metadata has "x"'),
            (1, {"outputs": {"x": 8}}, 'has the output "y1"'),
            (1, {"inputs": {"a1": 8, "b1": 16}}, 'has 8 bytes in "b1", and the bundle\'s metadata says 16'),
            (2, {"outputs": {"y2": 4}}, 'has 8 bytes in "y2", and the bundle\'s metadata says 4'),
            (1, {"inputs": {"a1": 8, "b1": 8, "c": 8}}, 'has no input "c"'),
            (1, {"inputs": {"a1": 8}}, "does not have the tensors"),
            (1, {"outputs": {"y1": 8, "x": 8}}, "Inconsistent output sizes"),
        ],
    )
    def test_metadata_that_is_not_the_binarys(self, binaries, graph, change, words):
        binary = binaries["plus10"]
        binary["graphs"][graph].update(change)
        error = drive(load(binaries["single"], binary)).error
        assert binary["file"] in error
        assert words in error

    def test_a_binary_of_one_graph_cannot_stand_for_two(self, binaries):
        binary = binaries["single"]
        binary["graphs"].append({**binary["graphs"][0], "name": "decode"})
        assert f'{binary["file"]} has no graph named "decode"' in drive(load(binary)).error

    def test_a_chipset_that_the_simulator_does_not_know(self, binaries):
        error = drive(load(binaries["single"], architecture=73, soc_model=9999)).error
        assert f"the NPU refuses {binaries['single']['file']}. It may be for another chipset" in error
        assert "built for Hexagon v73, SoC model 9999, and this is the simulator" in error

    def test_a_binary_for_a_later_npu_than_the_drivers(self, binaries, tmp_path):
        shutil.copyfile(FAKE, tmp_path / "libcdsprpc.so")
        board = {"LD_LIBRARY_PATH": tmp_path, "FAKE_HEXAGON": 75}
        later = load(binaries["v81"], architecture=81, soc_model=87)
        error = drive(later, **board).error
        assert f"{binaries['v81']['file']} is for another chipset: it was built for Hexagon v81" in error
        assert "this NPU is Hexagon v75" in error
        assert outputs(drive(load(binaries["single"], architecture=73), run(), **board).results) == [7]
        assert outputs(drive(later, run()).results) == [7]
