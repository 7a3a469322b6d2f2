"""A tiny bundle that `pull` has imported, through the command line, the server and Python."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from bindings.child import python
from server.clients import call, metric, openai_client, wait_until_idle
from server.serving import serving
from support.programs import BUILD, ROOT, refusal, run, triga
from support.tiny_bundle_checks import ON_SIMULATOR, assert_greedy

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("simulator")]

NAME, OTHER, FLOAT = "local/tiny", "local/other", "local/float"
QUESTION = "The ferry's late again."
TOKENS = 12
GREEDY = ("-p", QUESTION, "--temperature", 0, "--max-tokens", TOKENS)
COERCED = "runs on the NPU alone"


@pytest.fixture(scope="module")
def store(tiny_bundle, embeddings_bundle, tmp_path_factory):
    """The folders that its models came from are gone."""
    home = tmp_path_factory.mktemp("store")
    folders = {NAME: tiny_bundle.folder, OTHER: embeddings_bundle.folder, FLOAT: tiny_bundle.float_folder}
    for name, folder in folders.items():
        source = shutil.copytree(folder, tmp_path_factory.mktemp("source") / "model")
        done = run("pull", name, "--model-hub", "localfs", "--local-path", source, env={"TRIGA_HOME": home})
        assert done.returncode == 0, done.stderr
        shutil.rmtree(source)
    return home


@pytest.fixture(autouse=True)
def in_store(private_store, store, monkeypatch):
    monkeypatch.setenv("TRIGA_HOME", str(store))


@pytest.fixture(scope="module")
def answers(simulator, store):
    """What `triga infer` says to the question, by the model's name."""
    return {name: triga("infer", name, *GREEDY, env={"TRIGA_HOME": store}) for name in (NAME, OTHER, FLOAT)}


@pytest.fixture(scope="module")
def server(simulator, store):
    with serving("-t", 1, env={"TRIGA_HOME": store}) as running:
        yield running


def user(text):
    return {"role": "user", "content": text}


def chat(server, *messages, model=NAME, **changes):
    body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": TOKENS, "logprobs": True}
    return call(server, "/v1/chat/completions", body | changes).json()


def text_of(reply):
    return reply["choices"][0]["message"]["content"]


def cached_tokens(reply):
    return reply["usage"]["prompt_tokens_details"]["cached_tokens"]


def test_list_shows_the_runtime_of_each_model():
    runtimes = {model["name"]: model["runtime"] for model in triga("list")["models"]}
    assert runtimes == {NAME: "qairt", OTHER: "qairt", FLOAT: "triga"}


def test_infer_answers_as_the_float_model_does(answers, tiny_bundle, embeddings_bundle):
    for name, bundle in ((NAME, tiny_bundle), (OTHER, embeddings_bundle)):
        answer = answers[name]
        assert_greedy(bundle, answer["prompt_token_ids"], answer["token_ids"])
        assert answer["ran_on"] == ON_SIMULATOR
        profile = answer["profile"]
        assert profile["prompt_tokens"] == len(answer["prompt_token_ids"])
        assert (profile["generated_tokens"], profile["media_time"]) == (TOKENS, 0)
        assert min(profile["prefill_speed"], profile["decoding_speed"]) > 0
    assert answers[NAME]["token_ids"] != answers[OTHER]["token_ids"]


def test_stdout_has_only_the_answer_and_the_log_names_the_simulator(answers):
    done = run("infer", NAME, *GREEDY, "--log", "info")
    assert (done.returncode, done.stdout.decode()) == (0, answers[NAME]["text"] + "\n")
    assert "HTP-simulator: Qualcomm's HTP simulator" in done.stderr.decode()


def test_a_seed_repeats_a_sampled_answer(answers):
    first, again, other = (
        triga("infer", NAME, "-p", QUESTION, "--max-tokens", TOKENS, "--seed", seed)["token_ids"]
        for seed in (1, 1, 2)
    )
    assert first == again
    assert other != first != answers[NAME]["token_ids"]


def test_the_bundles_own_template_wins_over_the_prefixes(bundle_copy, answers):
    assert answers[NAME]["prompt_token_ids"] == answers[FLOAT]["prompt_token_ids"]

    def prompt():
        request = json.dumps({"messages": [user("Hi")]}).encode()
        return triga("tokenize", bundle_copy, "--messages", "-", stdin=request)["text"]

    config = bundle_copy / "tokenizer_config.json"
    config.write_text(json.dumps({"chat_template": "[{{ messages[0].content }}]"}))
    assert prompt() == "[Hi]"
    config.unlink()
    assert prompt() == "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"


def test_the_bundles_end_token_stops_an_answer(bundle_copy, answers):
    ids = answers[NAME]["token_ids"]
    file = bundle_copy / "genie_config.json"
    config = json.loads(file.read_text())
    config["dialog"]["context"]["eos-token"] = [ids[3]]
    file.write_text(json.dumps(config))
    answer = triga("infer", bundle_copy, *GREEDY)
    assert (answer["token_ids"], answer["finish_reason"]) == (ids[: ids.index(ids[3]) + 1], "stop")


@pytest.mark.parametrize("device", ["cpu", "gpu", "hybrid", "HTP0,HTP1", "CUDA0"])
def test_another_device_is_coerced_to_the_npu_with_one_warning(device, answers):
    done = run("infer", NAME, *GREEDY, "--json", "-d", device, "--log", "warning")
    assert done.returncode == 0, done.stderr
    (warning,) = done.stderr.decode().splitlines()
    assert warning.startswith("warning: ")
    assert COERCED in warning
    assert device in warning
    answer = json.loads(done.stdout)
    assert (answer["token_ids"], answer["ran_on"]) == (answers[NAME]["token_ids"], ON_SIMULATOR)


@pytest.mark.parametrize("args", [("-d", "auto"), ("-d", "npu"), ("--ngl", 0), ("--ngl", 1)], ids=str)
def test_the_npu_and_ngl_change_nothing_and_warn_of_nothing(args, answers):
    done = run("infer", NAME, *GREEDY, "--json", *args, "--log", "warning")
    assert (done.returncode, done.stderr) == (0, b"")
    answer = json.loads(done.stdout)
    assert (answer["token_ids"], answer["ran_on"]) == (answers[NAME]["token_ids"], ON_SIMULATOR)


@pytest.mark.parametrize("args", [(), ("--depth", 40)], ids=str)
def test_bench(args):
    result = triga("bench", NAME, "-p", 16, "-n", 4, "-r", 1, *args)
    assert min(result["prefill_speed"], result["decoding_speed"]) > 0
    assert result["ran_on"] == ON_SIMULATOR


def test_bench_refuses_sequences_in_parallel():
    assert "one sequence at a time" in refusal("bench", NAME, "-p", 16, "-n", 4, "--parallel", 2)


@pytest.mark.parametrize("command", ["verify", "profile"])
def test_commands_that_need_our_own_ops_say_why_they_cannot(command):
    assert "is a QAIRT bundle" in refusal(command, NAME, "-d", "npu")


def test_a_server_of_the_store_warns_of_a_device_that_only_bundles_can_do_without(answers):
    with serving("-d", "HTP7") as server:
        assert "only QAIRT bundles can be served" in server.log
        assert text_of(chat(server, user(QUESTION))) == answers[NAME]["text"]


def test_the_server_streams_the_same_answer(server, answers):
    with openai_client(server) as client:
        stream = client.chat.completions.create(
            model=NAME, messages=[user(QUESTION)], temperature=0, max_tokens=TOKENS, stream=True
        )
        choices = [chunk.choices[0] for chunk in stream]
    pieces = [choice.delta.content for choice in choices if choice.delta.content]
    assert len(pieces) > 1
    assert ("".join(pieces), choices[-1].finish_reason) == (answers[NAME]["text"], "length")


def test_requests_at_one_time_queue_and_get_the_answers_that_they_get_alone(server):
    def ask(question):
        return chat(server, user(question))["choices"]

    questions = [f"{QUESTION} {number}" * (1 + number % 2) for number in range(5)]
    alone = [ask(question) for question in questions]
    most_running = most_waiting = 0
    with ThreadPoolExecutor(len(questions)) as pool:
        replies = [pool.submit(ask, question) for question in questions]
        while wait(replies, timeout=0.05).not_done:
            most_running = max(most_running, metric(server, "requests_running"))
            most_waiting = max(most_waiting, metric(server, "requests_waiting"))
    assert [reply.result() for reply in replies] == alone
    assert most_running == 1
    assert most_waiting > 0
    wait_until_idle(server)


def test_several_choices_take_turns(server, answers):
    reply = chat(server, user(QUESTION), n=3)
    assert [choice["message"]["content"] for choice in reply["choices"]] == [answers[NAME]["text"]] * 3


def test_a_chats_next_turn_reuses_the_cache(server, store):
    # It can only say words that are encoded again as the same tokens.
    words = triga("tokenize", NAME, "-p", " late again", "--no-bos")["ids"]
    first = chat(server, user(QUESTION), logit_bias=dict.fromkeys(words, 100))
    turns = (user(QUESTION), {"role": "assistant", "content": text_of(first)}, user("She'd wait."))
    warm = chat(server, *turns)
    with serving(env={"TRIGA_HOME": store}) as fresh:
        cold = chat(fresh, *turns)
    assert first["usage"]["total_tokens"] < 48 < warm["usage"]["prompt_tokens"], "it steps up in context"
    # The last token of the answer has not been through the model.
    assert (cached_tokens(warm), cached_tokens(cold)) == (first["usage"]["total_tokens"] - 1, 0)
    assert warm["choices"] == cold["choices"]

    # Back to the shorter context, with the start of what the cache holds.
    again = chat(server, user(QUESTION), logit_bias=dict.fromkeys(words, 100))
    assert cached_tokens(again) == first["usage"]["prompt_tokens"] - 1
    assert again["choices"] == first["choices"]


def test_one_server_runs_two_bundles_and_a_float_model(server, answers):
    names = [NAME, OTHER, FLOAT] * 2
    with ThreadPoolExecutor(len(names)) as pool:
        replies = list(pool.map(lambda name: chat(server, user(QUESTION), model=name), names))
    assert [text_of(reply) for reply in replies] == [answers[name]["text"] for name in names]


SESSION = """
import json

name, question = sys.argv[1:3]
params = triga.SamplingParams(temperature=0, max_tokens=int(sys.argv[3]))
messages = [{"role": "user", "content": question}]
with triga.LLM(name, device_map="cpu") as llm:
    first, _, again = llm.chat([messages, [{"role": "user", "content": "Hi"}], messages], params)
    streamed = "".join(step.text for step in llm.stream_chat(messages, params))
    (cached,) = llm.chat(messages, params)
with triga.LLM(name) as llm:
    (reloaded,) = llm.chat(messages, params)
results = [first, again, cached, reloaded]
print(json.dumps({
    "token_ids": [result.outputs[0].token_ids for result in results],
    "ran_on": [result.ran_on for result in results],
    "cached_tokens": [cached.profile.cached_tokens, reloaded.profile.cached_tokens],
    "streamed": streamed,
}))
"""


def test_python(answers):
    binding = {"TRIGA_LIBRARY": str(BUILD / "libtriga.so"), "PYTHONPATH": str(ROOT / "bindings/python")}
    with python(SESSION, NAME, QUESTION, TOKENS, env=os.environ | binding) as child:
        printed, errors = child.communicate()
    assert child.returncode == 0, errors
    answer = answers[NAME]
    assert json.loads(printed) == {
        "token_ids": [answer["token_ids"]] * 4,
        "ran_on": [ON_SIMULATOR] * 4,
        "cached_tokens": [len(answer["prompt_token_ids"]) - 1, 0],
        "streamed": answer["text"],
    }
    assert errors.count(COERCED) == 1
