"""--image, --audio and speech on the command line, with tiny models."""

import base64
import contextlib
import json
import re

import pexpect
import pytest
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from server.serving import serving
from support.programs import TRIGA, refusal, run, triga

GREEDY = ("--temperature", 0, "--max-tokens", 6)
PROMPT = "\n> "


@pytest.fixture(scope="module")
def seer(tmp_path_factory):
    return write_vision_model(tmp_path_factory.mktemp("seer"))


@pytest.fixture(scope="module")
def whisper(tmp_path_factory):
    return write_whisper(tmp_path_factory.mktemp("whisper"))


@pytest.fixture
def picture(tmp_path):
    return write_picture(tmp_path / "my picture.png")


@pytest.fixture
def sound(tmp_path):
    return write_sound(tmp_path / "sound.wav", 1.5)


def answer(model, *args, **options):
    result = triga("infer", model, *args, *GREEDY, "-t", 1, **options)
    return result["prompt_token_ids"], result["token_ids"]


def test_images_come_in_order_before_the_text(seer, picture, tmp_path):
    wide = write_picture(tmp_path / "[a,b].jpeg", 200, 30, seed=1)
    urls = [
        f"data:image/png;base64,{base64.b64encode(file.read_bytes()).decode()}" for file in (wide, picture)
    ]
    parts = [
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
        {"type": "text", "text": "Hi"},
    ]
    expected = answer(
        seer, "--messages", "-", stdin=json.dumps({"messages": [{"role": "user", "content": parts}]}).encode()
    )
    assert answer(seer, "--image", wide, "-p", "Hi", "--image", picture) == expected
    assert answer(seer, "--image", wide, "--image", picture, stdin=b"Hi") == expected
    for piped in ("-", "/dev/stdin"):
        assert (
            answer(seer, "--image", piped, "--image", picture, "-p", "Hi", stdin=wide.read_bytes())
            == expected
        )
    assert answer(seer, "--image", picture, "--image", wide, "-p", "Hi")[0] != expected[0]
    assert len(answer(seer, "--image", wide, "--image", picture)[0]) == len(expected[0]) - len("Hi")


def test_the_encoder_is_timed_and_placed_apart(seer, picture):
    asked = ("infer", seer, "--image", picture, "-p", "Hi", *GREEDY)
    assert re.search(rb"^media +encoded in \d", run(*asked, "--verbose").stderr, re.MULTILINE)
    result = triga(*asked, "--stage-device", "vision=reference")
    assert len(result["ran_on"]) == 2
    assert sum(result["ran_on"].values()) == pytest.approx(1)
    assert result["encoder_placement"] != result["placement"]
    assert "audio" in refusal(*asked, "--stage-device", "audio=cpu")
    assert picture.name in refusal(*asked, "--mmproj", "none")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("infer", "m", "--image", "a", "--raw", "-p", "Hi"), "--raw"),
        (("infer", "m", "--audio", "a", "--ids", "b"), "--ids"),
        (("infer", "m", "--image", "a", "--messages", "b"), "image_url"),
        (("infer", "m", "--image", "-", "-i", "-"), "standard input"),
        (("run", "m", "--image", "-", "--audio", "-"), "standard input"),
        (("infer", "m", "--image", ""), "--image is empty"),
        (("infer", "m", "--timestamps", "-p", "Hi"), "--audio"),
        (("score", "m", "--image", "a"), "not expected"),
        (("bench", "m", "--stage-device", "gpu"), "STAGE=DEVICE"),
        (("bench", "m", "--stage-device", "vision="), "STAGE=DEVICE"),
        (("serve", "--stage-device", "vision=cpu", "--stage-device", "vision=gpu"), "twice"),
        (("serve", "--mmproj", "a.gguf"), "MODEL"),
    ],
)
def test_wrong_usage_is_found_before_the_model(args, said):
    assert said in refusal(*args, status=2)


def test_what_a_model_cannot_use_is_refused(seer, whisper, picture, sound, tmp_path):
    assert "absent.png" in refusal(
        "infer", "no/model", "--image", tmp_path / "absent.png", "-p", "Hi", env={"HF_HUB_OFFLINE": 1}
    )
    assert sound.name in refusal("infer", seer, "--audio", sound, "-p", "Hi")
    assert sound.name in refusal("infer", seer, "--image", sound, "-p", "Hi")
    listener = write_qwen2_audio(tmp_path / "listener")
    for option in (["--language", "en"], ["--translate"], ["--timestamps"]):
        assert "speech model" in refusal("infer", listener, "--audio", sound, *option)
    for args in (
        ["-p", "Hi"],
        ["--image", picture],
        ["--audio", sound] * 2,
        ["--audio", sound, "--system", "Hi"],
    ):
        assert "speech model" in refusal("infer", whisper, *args)


def test_a_speech_model_transcribes_greedily_and_leaves_its_input_alone(whisper, sound):
    result = triga("infer", whisper, "--audio", sound, stdin=b"the next line of a script's loop")
    greedy = triga("infer", whisper, "--audio", "-", "--temperature", 0, stdin=sound.read_bytes())
    assert (result["prompt_token_ids"], result["token_ids"]) == (
        greedy["prompt_token_ids"],
        greedy["token_ids"],
    )
    assert (result["segments"], result["duration"]) == ([], 1.5)
    assert run("infer", whisper, "--audio", sound).stdout.decode() == result["text"] + "\n"
    assert triga("infer", whisper, "--audio", sound, "--language", "ja")["language"] == "ja"


def test_timestamps_give_a_line_for_each_segment(whisper, tmp_path):
    asked = ("infer", whisper, "--audio", write_sound(tmp_path / "long.ogg", 7), "--timestamps")
    segments = triga(*asked)["segments"]
    assert len(segments) >= 3
    lines = [f"[00:00:{s['start']:06.3f} --> 00:00:{s['end']:06.3f}] {s['text'].strip()}" for s in segments]
    assert run(*asked).stdout.decode().splitlines() == lines


@pytest.fixture(params=["infer", "run"])
def start_chat(request, seer, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with contextlib.ExitStack() as stack:

        def start(*args):
            where = (
                ("--url", stack.enter_context(serving(seer, "-t", 1)).url)
                if request.param == "run"
                else ("-t", 1)
            )
            command = map(str, (request.param, seer, *where, *GREEDY, "--verbose", *args))
            chat = pexpect.spawn(
                str(TRIGA), list(command), encoding="utf-8", timeout=200, dimensions=(24, 500)
            )
            stack.enter_context(chat).delaybeforesend = None
            chat.expect_exact(PROMPT)
            return chat

        yield start


def say(chat, keys):
    chat.send(keys + "\r")
    chat.expect_exact(PROMPT)
    return chat.before


def prompt_tokens(chat, keys):
    return int(re.search(r"prefill +(\d+) tokens", say(chat, keys))[1])


def test_a_chat_keeps_its_files_in_later_turns(start_chat, seer, picture):
    with_image, without = (len(answer(seer, *image, "-p", "Hi")[0]) for image in (["--image", picture], []))
    chat = start_chat("--image", picture)
    assert prompt_tokens(chat, "Hi") == with_image
    content = picture.read_bytes()
    picture.write_bytes(b"")
    assert with_image < prompt_tokens(chat, "And?") < 2 * with_image
    picture.write_bytes(content)

    for typed in (str(picture), f"'{picture}' ", str(picture).replace(" ", "\\ ")):
        say(chat, "/clear")
        assert "1 file goes" in say(chat, f"/image {typed}")
        assert prompt_tokens(chat, "Hi") == with_image
    say(chat, "/clear")
    assert prompt_tokens(chat, f"/image {picture}\rHi") == with_image  # a paste
    say(chat, "/clear")
    say(chat, f"/image {picture}")
    assert prompt_tokens(chat, "") == with_image - len("Hi")
    for command in ("/clear", "/detach"):
        say(chat, "/clear")
        say(chat, f"/image {picture}")
        say(chat, command)
        assert prompt_tokens(chat, "Hi") == without


def test_a_bad_file_neither_ends_a_chat_nor_stays_in_it(start_chat, seer, picture, sound, tmp_path):
    (tmp_path / "cut.png").write_bytes(picture.read_bytes()[:200])
    chat = start_chat()
    for name in ("cut.png", "absent.png", ""):
        shown = say(chat, f"/image {tmp_path / name}\rWhat is this?")
        assert re.search(f"error: .*{re.escape(str(tmp_path / name))}", shown)
        assert "prefill" not in shown
    assert "needs a file" in say(chat, "/image")
    say(chat, f"/audio {sound}")
    assert re.search("error: .*text and images.*forgotten", say(chat, "Hi"), re.DOTALL)
    assert prompt_tokens(chat, "Hi") == len(answer(seer, "-p", "Hi")[0])
