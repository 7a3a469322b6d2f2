import ctypes
import gc
import json
import logging
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bindings.child import python
from hub.mock_hub import MockHub, answer, hold
from server.tiny_models import random_chat_model, random_embedding_model, scripted_model
from support import programs
from support.simulated_npu import board
from tokenizers import Tokenizer

pytestmark = pytest.mark.unsanitized

QUESTION = [{"role": "user", "content": "What is the capital of France?"}]
TOWN = {"type": "object", "properties": {"town": {"enum": ["Oslo", "Lima"]}}, "required": ["town"]}


@pytest.fixture(scope="module")
def llm(triga, smollm):
    with triga.LLM(smollm, device_map="auto") as loaded:
        yield loaded


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return random_chat_model(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def greedy(triga):
    return lambda tokens=12, **more: triga.SamplingParams(temperature=0, max_tokens=tokens, **more)


def test_the_structs_are_laid_out_as_in_the_header(triga, tmp_path):
    checks = []
    for name, struct in vars(triga._structs).items():
        if isinstance(struct, type) and hasattr(struct, "_fields_"):
            tag = "triga" + re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)
            checks.append(f"sizeof({tag}) == {ctypes.sizeof(struct)}")
            for field, kind in struct._fields_:
                checks.append(f"offsetof({tag}, {field}) == {getattr(struct, field).offset}")
                checks.append(f"sizeof((({tag}*)0)->{field}) == {ctypes.sizeof(kind)}")
    assert len(checks) > 200
    source = "#include <triga/triga.h>\n" + "".join(f'_Static_assert({c}, "{c}");\n' for c in checks)
    command = ["cc", "-fsyntax-only", f"-I{programs.ROOT / 'include'}", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_it_answers_as_the_command_does(llm, smollm, greedy):
    (result,) = llm.chat(QUESTION, greedy())
    wanted = programs.triga(
        "infer", smollm, "-p", QUESTION[0]["content"], "--temperature", 0, "--max-tokens", 12
    )
    answer = result.outputs[0]
    assert "Paris" in answer.text
    assert (answer.text, answer.token_ids, answer.finish_reason) == (
        wanted["text"],
        wanted["token_ids"],
        wanted["finish_reason"],
    )
    assert result.prompt_token_ids == wanted["prompt_token_ids"] == llm.tokenize_chat(QUESTION)
    assert (result.ran_on, result.profile.generated_tokens) == ({"CPU": 1}, len(answer.token_ids))
    assert [device.id for device in llm.info().devices] == ["CPU"]


def test_the_example_runs(triga, smollm):
    example = programs.ROOT / "examples/chat.py"
    done = subprocess.run(
        [sys.executable, example, smollm, QUESTION[0]["content"]], capture_output=True, text=True
    )
    assert "Paris" in done.stdout, done.stderr
    assert re.fullmatch(r"[\d.]+ tokens/s on CPU\n", done.stderr)  # the library printed nothing


def test_text_goes_there_and_back_as_in_tokenizers(llm, smollm):
    text = "naïve \0 🦙 𡢣"
    ids = llm.tokenize(text)
    assert ids == Tokenizer.from_file(str(smollm / "tokenizer.json")).encode(text).ids
    assert llm.detokenize(ids) == text


def test_a_batch_and_its_stream_agree(llm, greedy):
    prompts = ["Once upon", {"prompt_token_ids": llm.tokenize("Once upon")}, "1, 2, 3,"]
    results = llm.generate(prompts, greedy(logprobs=2))
    texts = ["", "", ""]
    for step in llm.stream(prompts, greedy()):
        texts[step.prompt_index] += step.text
    assert texts == [result.outputs[0].text for result in results]
    assert texts[0] == texts[1] != texts[2]
    assert [result.prompt for result in results] == ["Once upon", None, "1, 2, 3,"]
    answer = results[0].outputs[0]
    assert [(len(row), row[id].rank) for id, row in zip(answer.token_ids, answer.logprobs, strict=True)] == [
        (2, 1)
    ] * 12
    assert llm.generate([]) == []
    assert len(llm.chat([QUESTION, QUESTION], greedy(1))) == 2


def test_sampling_parameters_reach_the_model(triga, llm, greedy):
    def answer(params):
        return llm.generate("1, 2, 3,", params)[0].outputs[0]

    assert answer(greedy(stop="5")).text == " 4, "
    assert answer(greedy(stop_token_ids=llm.tokenize(","))).text == " 4"
    assert answer(greedy(3, logit_bias={100: 100})).token_ids == [100] * 3
    seeded = [
        answer(triga.SamplingParams(temperature=3, seed=seed, max_tokens=8)).text
        for seed in (0, 0, 2**64 - 1)
    ]
    assert seeded[0] == seeded[1] != seeded[2]


def test_schemas_and_tools(llm, greedy):
    question = [{"role": "user", "content": "Is it raining in Oslo?"}]
    assert json.loads(llm.chat(question, greedy(40, json_schema=TOWN))[0].outputs[0].text)["town"] in (
        "Oslo",
        "Lima",
    )
    tools = [{"type": "function", "function": {"name": "weather", "parameters": TOWN}}]
    with llm.stream_chat(
        question, greedy(60), tools=tools, tool_choice="required", parallel_tool_calls=False
    ) as stream:
        pieces = [piece for step in stream for piece in step.tool_calls]
        answer = stream.outputs()[0].outputs[0]
    (call,) = answer.tool_calls
    assert (answer.finish_reason, call.name, call.id) == ("tool_calls", "weather", pieces[0].id)
    assert "town" in json.loads(call.arguments)
    assert call.arguments == "".join(piece.arguments for piece in pieces)


def test_reasoning_is_apart_and_a_failure_is_raised(triga, tmp_path, greedy):
    llm = triga.LLM(scripted_model(tmp_path, ["<think>", "Hm.", "</think>", "Yes."], breaks=True))
    answer = llm.chat(QUESTION, greedy(4))[0].outputs[0]
    assert (answer.reasoning, answer.text) == ("Hm.", "Yes.")
    with pytest.raises(triga.Error) as failure:
        llm.chat(QUESTION, greedy())
    assert failure.value.kind == "numeric"
    assert llm.chat([QUESTION] * 2, greedy())[1].outputs[0].error.kind == "numeric"


def test_embeddings(triga, tmp_path):
    llm = triga.LLM(random_embedding_model(tmp_path))
    first, second = llm.embed(["a", "bc"])
    assert (len(first), sum(x * x for x in first)) == (llm.info().embedding_size, pytest.approx(1))
    assert first != second == llm.embed("bc")[0]


def test_a_stream_is_cancelled_and_keeps_its_model(triga, tiny, greedy):
    stream = triga.LLM(tiny).stream("a", greedy(30000, ignore_eos=True))
    gc.collect()
    taken = next(stream).token_ids + next(stream).token_ids
    stream.cancel()
    assert list(stream) == []
    answer = stream.outputs()[0].outputs[0]
    assert (answer.token_ids, answer.finish_reason) == (taken, "abort")


def test_use_after_close_is_an_error(triga, tiny, greedy):
    llm = triga.LLM(tiny)
    running, closed = (llm.stream("a", greedy(30000, ignore_eos=True)) for _ in range(2))
    closed.close()
    llm.close()
    llm.close()
    for use in (
        llm.info,
        lambda: llm.generate("a"),
        lambda: llm.tokenize("a"),
        closed.outputs,
        lambda: list(running),
    ):
        with pytest.raises(triga.Error, match="is closed") as failure:
            use()
        assert failure.value.kind == "closed"


def test_threads_share_a_model(triga, tiny, greedy):
    llm = triga.LLM(tiny)
    prompts = [f"prompt {number}" for number in range(32)]

    def answer(prompt):
        return llm.generate(prompt, greedy(ignore_eos=True))[0].outputs[0].token_ids

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answer, prompts)) == list(map(answer, prompts))


def test_bad_input_is_named(triga, tiny):
    llm, params = triga.LLM(tiny), triga.SamplingParams
    for use, kind, words in [
        (lambda: triga.LLM("/absent"), triga.Error, "/absent"),
        (lambda: triga.LLM(None), TypeError, "the model must be a str"),
        (lambda: triga.LLM(tiny, device="cpu"), TypeError, "'device'. It takes device_map"),
        (lambda: triga.LLM(tiny, device_map="abacus"), triga.Error, "abacus"),
        (lambda: triga.LLM(tiny, threads=-1), triga.Error, "threads cannot be -1"),
        (lambda: triga.LLM(tiny, power_mode="loud"), triga.Error, "burst"),
        (lambda: llm.generate("\ud83d"), triga.Error, "not valid UTF-8"),
        (lambda: llm.generate(b"a"), TypeError, "a prompt is a str"),
        (lambda: llm.generate([1, 2]), TypeError, "prompt_token_ids"),
        (lambda: llm.generate({"prompt_token_ids": [2**32 + 5]}), triga.Error, "cannot be 4294967301"),
        (lambda: llm.generate("a", {"max_tokens": 1}), TypeError, "SamplingParams"),
        (lambda: llm.generate("a", params(max_tokens=0)), triga.Error, "max_tokens cannot be 0"),
        (lambda: pickle.dumps(llm), TypeError, "another process"),
        (lambda: llm.generate("a", params(max_tokens=1.5)), TypeError, "max_tokens cannot be a float"),
        (lambda: llm.generate("a", params(temperature=float("nan"))), triga.Error, "temperature"),
        (lambda: llm.generate("a", params(json_schema="{")), triga.Error, "schema"),
        (lambda: llm.chat("Hi"), triga.Error, "messages"),
        (lambda: llm.chat([{"role": "user", "content": "\udc80"}]), triga.Error, "UTF-8"),
        (lambda: llm.chat(QUESTION, temperature=0), TypeError, "temperature"),
        (lambda: llm.detokenize([-1]), triga.Error, "vocabulary"),
    ]:
        with pytest.raises(kind, match=re.escape(words)):
            use()


def test_the_log_goes_to_the_logger(triga, tiny, caplog):
    with caplog.at_level(logging.DEBUG, "triga"):
        triga.LLM(tiny)
    assert any(
        record.levelname == "DEBUG" and record.message.startswith("loaded ") for record in caplog.records
    )


def test_a_log_handler_may_call_triga_and_be_interrupted(triga, tiny, caplog):
    llm, answers = triga.LLM(tiny), []

    class Busy(logging.Handler):
        def emit(self, record):
            logging.getLogger("triga").removeHandler(self)
            answers.append(llm.tokenize("a"))
            raise KeyboardInterrupt

    logging.getLogger("triga").addHandler(Busy())
    with caplog.at_level(logging.DEBUG, "triga"), pytest.raises(KeyboardInterrupt):
        triga.LLM(tiny)
    assert answers == [llm.tokenize("a")]


def test_stop_token_ids_may_be_an_array(triga, tiny, greedy):
    llm = triga.LLM(tiny)
    first = llm.generate("a", greedy(ignore_eos=True))[0].outputs[0].token_ids[0]
    output = llm.generate("a", greedy(stop_token_ids=np.array([0, first])))[0].outputs[0]
    assert (output.finish_reason, len(output.token_ids) <= 1) == ("stop", True)


@pytest.fixture
def hub(triga, tiny, tmp_path):
    with MockHub() as server:
        server.publish("owner/tiny", {file.name: file.read_bytes() for file in tiny.iterdir()})
        triga.configure(home=tmp_path / "home", hub_endpoint=server.url, hub_home=tmp_path / "hf")
        yield server
    triga.configure()


def test_the_store(triga, hub, tmp_path):
    with pytest.raises(ZeroDivisionError):
        triga.pull("owner/tiny", on_progress=lambda _: 1 / 0)
    seen = []
    stored = triga.pull("owner/tiny", on_progress=seen.append)
    assert (seen[-1].name, seen[-1].done) == ("owner/tiny", seen[-1].total)
    assert stored.path.startswith(str(tmp_path / "home"))
    assert triga.list_models() == [stored]
    assert stored.runtime == "triga"
    assert triga.LLM("owner/tiny").info().path == stored.path
    triga.remove_model("owner/tiny")
    assert triga.list_models() == []


def test_devices_power_mode_and_verify(triga, tiny, monkeypatch):
    source = """
assert [device.id for device in triga.list_devices()] == ["CPU", "HTP0", "REFERENCE"]
assert [device.id for device in triga.resolve_device("npu")] == ["HTP0"]
try:
    triga.verify(sys.argv[1], "npu", on_progress=lambda _: sys.exit(9))
except SystemExit:
    verdict = triga.verify(sys.argv[1], "npu", short=True)
print(verdict.ok, verdict.faults[0].device, verdict.faults[0].kind, verdict.report["depth"])
llm = triga.LLM(sys.argv[1], "npu", power_mode="burst")
print(llm.info().devices[0].power_mode, *llm.generate("a", triga.SamplingParams(max_tokens=2))[0].ran_on)
"""
    printed, errors = python(source, tiny, env=os.environ | board(fault="activation")).communicate(
        timeout=300
    )
    assert printed.split() == ["False", "HTP0", "wrong_result", "short", "burst", "CPU", "HTP0"], errors


def test_ctrl_c_stops_an_answer_and_leaves_the_model_usable(triga, smollm):
    source = """
import threading
llm = triga.LLM(sys.argv[1], max_num_seqs=1)
threading.Timer(0.3, print, ["another thread runs"], {"flush": True}).start()
try:
    llm.generate(["a " * 4000] * 100, triga.SamplingParams(ignore_eos=True))
except KeyboardInterrupt:
    print(llm.generate("1, 2, 3,", triga.SamplingParams(temperature=0, max_tokens=2))[0].outputs[0].text)
"""
    with python(source, smollm) as child:
        assert child.stdout.readline() == "another thread runs\n"
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=120) == (" 4\n", "")


def test_ctrl_c_stops_a_pull_that_has_stalled(hub):
    release = threading.Event()
    hub.spoil("model.safetensors", hold(1000, release))
    source = "triga.configure(hub_endpoint=sys.argv[1]); triga.pull('owner/tiny')"
    with python(source, hub.url, env=os.environ | {"HF_HUB_DOWNLOAD_TIMEOUT": "1000"}) as child:
        assert hub.holding.wait(60)
        child.send_signal(signal.SIGINT)
        try:
            assert child.communicate(timeout=60)[1].endswith("KeyboardInterrupt\n")
        finally:
            release.set()


def test_a_pull_that_was_told_to_wait_can_be_given_up(triga, hub, caplog):
    hub.spoil("model.safetensors", answer(429, headers={"Retry-After": "300"}))

    def give_up(_):
        if "trying again in 300.0 s" in caplog.text:
            raise TimeoutError

    with caplog.at_level(logging.INFO, "triga"), pytest.raises(TimeoutError):
        triga.pull("owner/tiny", on_progress=give_up)
    assert [model.state for model in triga.list_models()] in ([], ["unfinished"])


def test_a_program_may_fork_and_end_while_a_model_runs(triga, tiny):
    source = """
import os, threading, warnings
warnings.simplefilter("ignore")
llm, endless = triga.LLM(sys.argv[1]), triga.SamplingParams(ignore_eos=True)
stream = llm.stream(["a"] * 50, endless)
if os.fork() == 0:
    try:
        llm.generate("a")
    except triga.Error as error:
        print(error)
    sys.exit()
assert os.wait()[1] == 0
"""
    with python(source, tiny) as child:
        assert child.communicate(timeout=120) == (
            "the model belongs to the process that this one was forked from\n",
            "",
        )
    assert child.returncode == 0


@pytest.mark.full
def test_a_thousand_cycles_leak_nothing(triga, tiny):
    source = """
import ctypes, gc, os
class Heap(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_size_t * 10)]
mallinfo = ctypes.CFUNCTYPE(Heap)(("mallinfo2", ctypes.CDLL(None)))
def after(cycles):
    for _ in range(cycles):
        triga.LLM(sys.argv[1]).chat([{"role": "user", "content": "Hi"}], triga.SamplingParams(max_tokens=3))
    gc.collect()
    return mallinfo().sizes[7], sys.getallocatedblocks(), len(os.listdir("/proc/self/fd"))
before = after(100)
print(*(now - then for now, then in zip(after(1000), before)))
"""
    printed, errors = python(source, tiny).communicate(timeout=600)
    assert not errors
    heap_bytes, objects, descriptors = map(int, printed.split())
    assert heap_bytes < 1000 * 32  # malloc's least block, once a cycle
    assert objects < 1000
    assert descriptors == 0
