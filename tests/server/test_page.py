"""The chat page, in headless Chromium."""

import base64
import json
import re
import shutil

import pytest
from models.speech_models import write_qwen2_audio, write_sound, write_whisper
from models.vision_models import write_picture, write_vision_model
from playwright.sync_api import expect, sync_playwright
from server.clients import HELLO, call, held_request, metric, wait_until_idle
from server.serving import PATIENCE, eventually
from server.tiny_models import scripted_model
from support.programs import triga

pytestmark = pytest.mark.full
expect.set_options(timeout=1000 * PATIENCE)

CHAT = "/v1/chat/completions"
SPEECH = "/v1/audio/transcriptions"
MARKUP = "<img src=/seen onerror='document.title=1'><script>document.title=2</script><b>&amp;</b>"
RECORD_VIOLATIONS = "violations = []; onsecuritypolicyviolation = (e) => violations.push(e.violatedDirective)"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "these tests need Debian's chromium package"
    only_loopback = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=only_loopback)


@pytest.fixture
def visit(browser):
    """Opens a server's page. No script of it may throw, and it may ask for nothing but the API."""
    visits = []

    def open_page(server, **device):
        page = browser.new_page(**device)
        page.set_default_timeout(1000 * PATIENCE)
        urls, errors = set(), []
        page.on("request", lambda request: urls.add(request.url.removeprefix(server.url)))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(RECORD_VIOLATIONS)
        page.goto(server.url)
        assert page.evaluate("violations") == []
        visits.append((page, urls, errors))
        return page

    yield open_page
    for page, urls, errors in visits:
        page.close()
        assert {url for url in urls if not url.startswith("data:")} <= {"/", "/v1/models", CHAT, SPEECH}
        assert errors == []


@pytest.fixture
def saying(start, tmp_path):
    return lambda *pieces, **options: start(scripted_model(tmp_path, pieces, **options))


def button(page, name):
    return page.get_by_role("button", name=name)


def message_box(page):
    return page.get_by_role("textbox", name="Message")


def send(page, text):
    """Returns the body of the request."""
    message_box(page).fill(text)
    with page.expect_request(f"**{CHAT}") as sent:
        button(page, "Send").click()
    return sent.value.post_data_json


def ask(page, text):
    body = send(page, text)
    expect(button(page, "Send")).to_be_visible()
    return body


def add_to_requests(page, **fields):
    def forward(route):
        route.continue_(post_data=json.dumps(route.request.post_data_json | fields))

    page.route(f"**{CHAT}", forward)


@pytest.fixture
def answering(start, smollm, visit):
    """A server and its page, early in an answer that would take minutes. A tiny model is too fast."""
    server = start(smollm)
    page = visit(server, viewport={"width": 320, "height": 400})
    add_to_requests(page, ignore_eos=True, temperature=0)
    send(page, "Tell a long story.")
    expect(page.locator(".answer")).not_to_be_empty()
    return server, page


def test_a_chat_with_a_real_model(start, visit, smollm):
    server = start(smollm, "--max-model-len", 256)
    page = visit(server)
    add_to_requests(page, temperature=0, max_tokens=40)
    first = ask(page, "What is the capital of France?")
    answer = call(server, CHAT, first | {"stream": False, "temperature": 0, "max_tokens": 40}).json()
    text = answer["choices"][0]["message"]["content"]
    assert "Paris" in text
    assert page.locator(".answer").text_content() == text
    expect(page.get_by_role("status")).to_contain_text(text)
    count = answer["usage"]["completion_tokens"]
    figures = [re.compile(r"^\d+\.\d tokens/s$"), f"{count} tokens", re.compile(r"^first in \d+\.\d\d s$")]
    expect(page.get_by_role("listitem")).to_have_text([*figures, "CPU", str(smollm)])

    turns = [{"role": "assistant", "content": text}, {"role": "user", "content": "And of Italy?"}]
    assert ask(page, "And of Italy?")["messages"] == first["messages"] + turns
    expect(page.locator(".answer").last).to_contain_text("Rome")


def test_markup_stays_text(saying, visit):
    page = visit(saying("<think>", f"So {MARKUP}", "</think>", MARKUP))
    ask(page, MARKUP)
    shown = [page.locator(part).text_content() for part in (".question", ".reasoning", ".answer")]
    assert shown == [MARKUP, f"So {MARKUP}", MARKUP]

    page.route(f"**{CHAT}", lambda route: route.fulfill(status=500, json={"error": {"message": MARKUP}}))
    ask(page, "Again")
    expect(page.get_by_role("alert")).to_have_text(MARKUP)
    assert page.locator("img, b, main script, footer script").count() == 0
    assert (page.title(), page.evaluate("violations")) == ("Triga", [])


def test_the_policy_would_stop_a_script_that_parsed_text_as_markup(server, visit):
    page = visit(server)
    attempt = "(text) => { try { document.body.innerHTML = text } catch (error) { return error.name } }"
    assert page.evaluate(attempt, MARKUP) == "TypeError"
    policy = call(server, "/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy


def test_reasoning_is_folded_and_sent_back_apart(saying, visit):
    page = visit(saying("<think>", "Let me see.", "</think>", "Yes."))
    ask(page, "Well?")
    expect(page.locator(".answer")).to_have_text("Yes.")
    expect(page.get_by_text("Let me see.")).to_be_hidden()
    page.get_by_text("Reasoning", exact=True).press("Enter")
    expect(page.get_by_text("Let me see.")).to_be_visible()
    turn = {"role": "assistant", "content": "Yes.", "reasoning_content": "Let me see."}
    assert ask(page, "Sure?")["messages"][1] == turn


@pytest.mark.parametrize("how", ["button", "Escape"])
def test_stop_frees_the_request_and_keeps_the_text(answering, how):
    server, page = answering
    assert metric(server, "requests_running") == 1
    button(page, "Stop").click() if how == "button" else page.keyboard.press(how)
    expect(page.locator(".ending")).to_have_text("Stopped.")
    expect(message_box(page)).to_be_focused()
    wait_until_idle(server)
    assert metric(server, "requests_total") == metric(server, "requests_total", finish_reason="abort") == 1
    kept = page.locator(".answer").text_content()
    assert send(page, "More.")["messages"][1] == {"role": "assistant", "content": kept}


def test_a_question_stopped_in_the_queue_goes_back_in_the_box(start, smollm, visit):
    server = start(smollm, "--max-num-seqs", 1)
    page = visit(server)
    with held_request(server, n=1, max_tokens=8000):
        send(page, "Hello")
        eventually(lambda: metric(server, "requests_waiting") == 1)
        button(page, "Stop").click()
        expect(message_box(page)).to_have_value("Hello")
        expect(page.get_by_role("log")).to_be_empty()
        eventually(lambda: metric(server, "requests_waiting") == 0)
        assert metric(server, "requests_running") == 1


def test_new_chat_stops_the_answer_and_forgets_it(answering):
    server, page = answering
    button(page, "New chat").click()
    wait_until_idle(server)
    assert metric(server, "requests_total", finish_reason="abort") == 1
    expect(page.get_by_role("log")).to_be_empty()
    assert send(page, "Hello")["messages"] == HELLO


def test_the_view_follows_an_answer_until_the_reader_scrolls_up(answering):
    _, page = answering
    view = page.get_by_role("main")
    eventually(lambda: view.evaluate("(view) => view.scrollTop") > 30)
    height = view.evaluate("(view) => { view.scrollTop = 0; return view.scrollHeight }")
    eventually(lambda: view.evaluate("(view) => view.scrollHeight") > height + 30)
    assert view.evaluate("(view) => view.scrollTop") == 0


def test_a_full_context_cuts_the_answer_and_then_refuses(start, tiny, visit):
    page = visit(start(tiny, "--max-model-len", 64))
    add_to_requests(page, ignore_eos=True)
    ask(page, "Hello")
    expect(page.locator(".ending")).to_contain_text("Cut short")
    ask(page, "And then? " * 20)
    expect(page.get_by_role("alert")).to_contain_text("64")
    expect(message_box(page)).to_have_value("And then? " * 20)
    expect(page.get_by_role("article")).to_have_count(1)


def test_an_error_in_the_stream_is_shown_under_what_came(saying, visit):
    server = saying("So far", " so good", " until", breaks=True)
    page = visit(server)
    ask(page, "Hello")
    expect(page.locator(".answer")).to_have_text("So far so good until")
    message = call(server, CHAT, {"messages": HELLO}).error(500)["message"]
    expect(page.locator(".exchange .error")).to_have_text(message)


def test_a_server_that_goes_away(answering):
    server, page = answering
    server.process.kill()
    server.process.wait()
    expect(page.locator(".exchange .error")).to_contain_text("connection was lost")
    ask(page, "Hello?")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")


def test_a_key_is_asked_for_and_not_stored(start, visit, tmp_path):
    page = visit(start(scripted_model(tmp_path, ["Come in."]), "--api-key", "sesame"))
    field = page.get_by_label("API key")
    expect(field).to_be_focused()
    field.fill("wrong ключ")
    field.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("refused")
    field.fill("sesame")
    field.press("Enter")
    ask(page, "Hello")
    expect(page.locator(".answer")).to_have_text("Come in.")
    expect(field).to_be_hidden()
    assert page.context.storage_state() == {"cookies": [], "origins": []}


def test_an_empty_store_is_explained_and_its_models_can_be_picked(start, visit, tmp_path):
    page = visit(start())
    expect(page.get_by_text("triga pull")).to_be_visible()
    expect(button(page, "Send")).to_be_disabled()
    for name in ("ann", "bob"):
        triga("pull", name, "--local-path", scripted_model(tmp_path / name, [f"I am {name}."]))
    button(page, "Look again").click()
    picker = page.get_by_role("combobox", name="Model")
    for name in ("bob", "ann", "bob"):
        picker.select_option(name)
        ask(page, "Who are you?")
        expect(page.locator(".answer").last).to_have_text(f"I am {name}.")
    expect(page.get_by_text("triga pull")).to_be_hidden()
    with page.expect_response("**/v1/models"):
        button(page, "New chat").click()
    expect(message_box(page)).to_be_focused()
    expect(picker).to_have_value("bob")


def test_the_keyboard_alone_is_enough(saying, visit):
    page = visit(saying("Yes."))
    expect(button(page, "Send")).to_be_enabled()
    for key in ("Enter", "a", "Shift+Enter", "b", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Yes.")
    assert page.locator(".question").all_text_contents() == ["a\nb"]
    for key in ("Shift+Tab", "Shift+Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("New chat.")


def test_a_long_answer_on_a_dark_phone(saying, visit):
    phone = {"viewport": {"width": 320, "height": 568}, "is_mobile": True, "has_touch": True}
    page = visit(saying("w" * 1500), color_scheme="dark", **phone)
    ask(page, "q" * 100)
    for part in (button(page, "New chat"), button(page, "Send"), page.locator(".figures")):
        expect(part).to_be_in_viewport(ratio=1)
    for part in ("html", "main"):
        assert page.locator(part).evaluate("(element) => element.scrollWidth") <= 320

    def brightness():
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness() < 64
    page.emulate_media(color_scheme="light")
    assert brightness() > 192


GIVE_FILE = """([how, name, type, data]) => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([Uint8Array.from(atob(data), (c) => c.charCodeAt(0))], name, { type }));
  const options = { bubbles: true, cancelable: true, clipboardData: transfer, dataTransfer: transfer };
  const event = new (how === "paste" ? ClipboardEvent : DragEvent)(how, options);
  return document.activeElement.dispatchEvent(event);
}"""


def encoded(file):
    return base64.b64encode(file.read_bytes()).decode()


def give(page, how, file, media_type):
    """Pastes or drops it. The browser must not go on to handle it."""
    assert not page.evaluate(GIVE_FILE, [how, file.name, media_type, encoded(file)])


def choose(page, *files):
    with page.expect_file_chooser() as dialog:
        button(page, "Attach").click()
    dialog.value.set_files(files)


def tray(page):
    return page.get_by_role("list", name="Attachments").get_by_role("listitem")


def test_images_are_attached_in_three_ways_and_stay_in_later_turns(start, visit, tmp_path):
    page = visit(start(write_vision_model(tmp_path)))
    add_to_requests(page, max_tokens=4)
    files = [write_picture(tmp_path / f"{seed}.png", seed=seed) for seed in range(4)]
    choose(page, *files[:2])
    expect(tray(page)).to_have_count(2)
    give(page, "paste", files[2], "image/png")
    give(page, "drop", files[3], "image/png")
    button(page, "Remove 1.png").click()
    expect(tray(page)).to_have_count(3)

    (first,) = ask(page, "What is it?")["messages"]
    urls = [f"data:image/png;base64,{encoded(files[i])}" for i in (0, 2, 3)]
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    assert first["content"] == [*parts, {"type": "text", "text": "What is it?"}]
    expect(tray(page)).to_have_count(0)
    expect(page.get_by_role("log").get_by_role("img", name="3.png")).to_have_js_property("naturalWidth", 120)
    expect(page.locator(".figures")).to_contain_text("encoder")
    later = ask(page, "And?")["messages"]
    assert (later[0], later[2]["content"]) == (first, "And?")
    assert page.evaluate("violations") == []


def test_a_refused_file_goes_back_and_can_be_removed(start, visit, tmp_path):
    page = visit(start(write_vision_model(tmp_path)))
    add_to_requests(page, max_tokens=4)
    expect(button(page, "Attach")).to_be_visible()
    (cut := tmp_path / "cut.png").write_bytes(write_picture(tmp_path / "a.png").read_bytes()[:200])
    give(page, "drop", cut, "application/pdf")
    expect(page.get_by_role("alert")).to_contain_text("cut.png is neither")
    give(page, "drop", cut, "audio/wav")
    expect(page.get_by_role("alert")).to_contain_text("takes no audio")
    choose(page, cut)
    expect(tray(page)).to_have_count(1)
    ask(page, "Hello")
    expect(page.get_by_role("alert")).to_contain_text("cut.png")
    expect(message_box(page)).to_have_value("Hello")
    button(page, "Remove cut.png").click()
    assert ask(page, "Hello")["messages"] == HELLO


def test_each_kind_of_model_gets_its_own_kind_of_request(start, visit, tiny, tmp_path):
    whisper, sound = write_whisper(tmp_path / "whisper"), write_sound(tmp_path / "a.wav", 1.5)
    for name, folder in (
        ("hears", write_qwen2_audio(tmp_path / "qwen")),
        ("reads", tiny),
        ("writes", whisper),
    ):
        triga("pull", name, "--local-path", folder)
    page = visit(start())
    add_to_requests(page, max_tokens=4)
    picker = page.get_by_role("combobox", name="Model")
    picker.select_option("reads")
    expect(button(page, "Attach")).to_be_hidden()
    give(page, "paste", sound, "audio/wav")
    expect(page.get_by_role("alert")).to_contain_text("takes no audio")

    picker.select_option("writes")
    expect(page.get_by_text("Attach a recording")).to_be_visible()
    message_box(page).fill("some words")
    button(page, "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("speech model")
    give(page, "drop", write_sound(tmp_path / "other.wav", 1, seed=1), "audio/wav")
    give(page, "drop", sound, "audio/wav")
    expect(tray(page)).to_have_count(1)
    button(page, "Send").click()
    expect(page.locator(".figures")).to_be_visible()
    expect(page.locator(".answer")).to_have_text(
        triga("infer", whisper, "--audio", sound, "-p", "some words")["text"]
    )
    expect(page.locator("main audio")).to_have_js_property("duration", 1.5)

    picker.select_option("hears")
    give(page, "drop", sound, "audio/wav")
    part = {"type": "input_audio", "input_audio": {"data": encoded(sound), "format": "wav"}}
    assert ask(page, "")["messages"] == [{"role": "user", "content": [part]}]
    expect(page.locator(".figures").last).to_contain_text("hears")
    assert page.evaluate("violations") == []
