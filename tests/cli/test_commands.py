"""The commands that use a model, as a script sees them."""

import json
import shutil

import pytest
from support.programs import refusal, run, triga

QUESTION = ("-p", "What is the capital of France?", "--temperature", 0, "--max-tokens", 12)


def test_the_answer_alone_goes_to_stdout(smollm):
    result = triga("infer", smollm, *QUESTION)
    done = run("infer", smollm, *QUESTION, "--verbose")
    assert "Paris" in result["text"]
    assert done.stdout.decode() == result["text"] + "\n"
    assert b"tokens/s" in done.stderr
    assert b"ran on CPU" in done.stderr

    profile = result["profile"]
    assert (result["finish_reason"], result["ran_on"]) == ("stop", {"CPU": 1})
    assert profile["prompt_tokens"] == len(result["prompt_token_ids"])
    assert profile["generated_tokens"] == len(result["token_ids"])
    assert profile["decoding_speed"] == pytest.approx((len(result["token_ids"]) - 1) / profile["decode_time"])
    assert profile["ttft"] >= profile["prompt_time"] > 0


def test_stop_strings_are_taken_as_typed(smollm):
    stops = ("--stop", "[a,b]", "--stop", "ital of", "--stop", "zebra")
    assert triga("infer", smollm, *QUESTION, *stops)["text"] == "The cap"


def test_every_way_to_give_a_chat_gives_one_prompt(smollm, tmp_path):
    def prompt(*args, stdin=b""):
        return triga("infer", smollm, "--max-tokens", 1, *args, stdin=stdin)["prompt_token_ids"]

    chat = {"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Ça va?"}]}
    (tmp_path / "chat.json").write_text(json.dumps(chat), encoding="utf-8-sig")
    (tmp_path / "text").write_text("Ça va?", encoding="utf-8-sig")
    ids = triga("tokenize", smollm, "--messages", tmp_path / "chat.json")["ids"]
    assert prompt("--messages", tmp_path / "chat.json") == ids
    assert prompt("--system", "Be brief.", "-i", tmp_path / "text") == ids
    assert prompt("--system", "Be brief.", stdin="Ça va?".encode()) == ids
    assert prompt("--ids", "-", stdin=json.dumps(ids).encode()) == ids


def test_tokenize_needs_no_weights_and_keeps_every_byte(smollm, tmp_path):
    shutil.copy(smollm / "tokenizer.json", tmp_path)
    text = "\ufeff a\r\n<|im_end|> 🦙"
    result = triga("tokenize", tmp_path, "-i", "-", stdin=text.encode())
    assert result["text"] == text
    lines = [line.split("\t") for line in run("tokenize", tmp_path, "-p", text).stdout.decode().splitlines()]
    assert [int(number) for number, _ in lines] == result["ids"]
    assert "".join(json.loads(piece) for _, piece in lines) == text


def test_tool_arguments_sent_back_as_a_string_reach_the_template_parsed(smollm, tmp_path):
    call = {"type": "function", "function": {"name": "f", "arguments": '{"z":1,"a":"ø"}'}}
    chat = json.dumps({"messages": [{"role": "assistant", "content": None, "tool_calls": [call]}]})
    (tmp_path / "t").write_text("{{ messages[0].tool_calls[0].function.arguments | tojson }}")
    result = triga(
        "tokenize", smollm, "--messages", "-", "--chat-template", tmp_path / "t", stdin=chat.encode()
    )
    assert result["text"] == '{"z": 1, "a": "ø"}'


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "tokenizer_config.json"])
def test_an_end_token_from_any_file_ends_the_answer(file, smollm, tmp_path):
    for original in smollm.iterdir():
        (tmp_path / original.name).symlink_to(original)
    (paris,) = triga("tokenize", smollm, "-p", " Paris")["ids"]
    change = {"eos_token": "ĠParis"} if file.startswith("tokenizer") else {"eos_token_id": [0, paris]}
    (tmp_path / file).unlink()
    (tmp_path / file).write_text(json.dumps(json.loads((smollm / file).read_text()) | change))
    result = triga("infer", f"~/{tmp_path.name}/", *QUESTION, env={"HOME": tmp_path.parent})
    assert (result["token_ids"][-1], result["finish_reason"]) == (paris, "stop")


def test_bench_reports_what_it_measured(smollm):
    result = triga("bench", smollm, "-p", 0, "-n", 2, "--depth", 3, "--parallel", 2, "-r", 3, "-t", 1)
    assert result["decoding_speed"] == sorted(result["decoding_speeds"])[1] > 0
    assert (result["prefill_speed"], result["weights"], result["ran_on"]) == (0, "bf16", {"CPU": 1})
    assert result["device"].endswith("1 thread")


def test_devices():
    result = triga("devices")
    assert [device["kind"] for device in result["devices"]] == ["cpu", "reference"]
    assert (result["aliases"]["auto"], result["aliases"]["npu"]) == (["CPU"], [])


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (("infer",), "no input"),
        (("infer", "-p", "a", "--ids", "b"), "only one"),
        (("infer", "-p", "a", "--raw", "--system", "b"), "--system"),
        (("infer", "-p", "a", "--no-bos"), "--no-bos"),
        (("infer", "-p", "a", "--max-tokens", "-1"), "--max-tokens"),
        (("infer", "-p", "a", "--temperature", "0,7"), "0,7"),
        (("infer", "-p", "a", "--top-p", "2"), "top_p"),
        (("infer", "-p", "a", "--stop", ""), "stop string"),
        (("score", "-p", "a", "--weight-dtype", "int3"), "int3"),
        (("score", "-p", "a", "-t", "5000"), "5000"),
        (("tokenize", "-p", "a", "--chat-template", "b"), "--chat-template"),
        (("bench", "-p", "0", "-n", "0"), "nothing to measure"),
        (("bench", "-r", "0"), "at least 1"),
        (("bench", "--parallel", "5000"), "--parallel"),
        (("infer", "hello", "there"), "after -p"),
    ],
)
def test_wrong_usage_is_refused_before_the_model_is_looked_for(args, cause):
    assert cause in refusal(args[0], "./no-such-model", *args[1:], status=2)


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("-i", b"caf\xe9", "UTF-8"),
        ("--ids", b"[1, 2.5]", "item 1"),
        ("--ids", b"[4294967297]", "4294967297"),
        ("--ids", b'{"ids": []}', "array"),
        ("--ids", b"[]", "empty"),
        ("--ids", b"[49152]", "49152"),
        ("--messages", b'{"messages": [', "input.txt"),
    ],
)
def test_bad_input_names_its_cause(option, content, cause, smollm, tmp_path):
    (tmp_path / "input.txt").write_bytes(content)
    assert cause in refusal("infer", smollm, option, tmp_path / "input.txt")


def test_a_refused_score_leaves_an_older_file_alone(smollm, tmp_path):
    out = tmp_path / "logits.npy"
    out.write_text("older")
    message = refusal("score", smollm, "-p", "one two three", "--max-model-len", 2, "--logits", out)
    assert "3 tokens" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]
    assert "/dev/full" in refusal("score", smollm, "-p", "one", "--logits", "/dev/full")
