"""Bundles with an encoder of images on the HTP simulator, against transformers' float model."""

import json
import shutil

import numpy as np
import pytest
import torch
from models.speech_models import BYTES
from models.vision_models import write_picture
from models.vision_oracle import chat, our_logits, request
from server.clients import call
from server.serving import serving
from support.programs import refusal, triga
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.vision_utils import get_vision_window_index

pytestmark = pytest.mark.full

ID_OF_BYTE = {byte: BYTES.index(letter) for byte, letter in bytes_to_unicode().items()}
ANSWER = 8  # tokens
ENCODER_FILE = "vision_encoder.bin"
GREEDY = ["--temperature", 0, "--max-tokens", 4]
# Of logits and logprobs, as a root mean square. It is about twice what keys and values of 8 bits cost.
TOLERANCE = 0.2


@pytest.fixture(scope="module", params=["qwen2_5_vl", "qwen3_vl"])
def bundle(request, simulator, tmp_path_factory):
    from support.tiny_vision_bundle import write_tiny_vision_bundle

    return write_tiny_vision_bundle(tmp_path_factory.mktemp(request.param), request.param)


@pytest.fixture(scope="module")
def server(bundle):
    with serving(bundle.folder, "-t", 1) as running:
        yield running


def pictures(folder, *seeds):
    """Of other sizes and shapes than the bundles'."""
    return [write_picture(folder / f"{seed}.png", 90 + 40 * (seed % 4), 110, seed=seed) for seed in seeds]


def distance(one, other):
    return float(np.sqrt(np.mean((one - other) ** 2)))


class Reply:
    def __init__(self, server, messages):
        fields = {"temperature": 0, "max_tokens": ANSWER, "logprobs": True, "top_logprobs": 20}
        body = call(server, "/v1/chat/completions", json.loads(request(messages)) | fields).json()
        assert "error" not in body
        entries = body["choices"][0]["logprobs"]["content"]
        self.timings = body["timings"]
        self.ids = [ID_OF_BYTE[entry["bytes"][0]] for entry in entries]
        self.likeliest = [[ID_OF_BYTE[top["bytes"][0]] for top in entry["top_logprobs"]] for entry in entries]
        self.logprobs = np.array([[top["logprob"] for top in entry["top_logprobs"]] for entry in entries])
        assert self.logprobs.shape == (ANSWER, 20)

    def error(self, bundle, messages, change_positions=lambda positions: positions):
        """How far its logprobs are from those of the float model, which is given the same answer."""
        inputs = bundle.inputs(messages)
        assert self.timings["prompt_tokens"] == inputs.input_ids.shape[1]
        ids = torch.cat([inputs.input_ids, torch.tensor([self.ids[:-1]])], 1)
        types = (ids == bundle.model.config.image_token_id).int()
        images = {name: inputs.get(name) for name in ("pixel_values", "image_grid_thw")}
        positions, _ = bundle.model.model.get_rope_index(ids, types, image_grid_thw=images["image_grid_thw"])
        with torch.no_grad():
            logits = bundle.model(ids, position_ids=change_positions(positions), **images).logits
        expected = logits[0, -ANSWER:].log_softmax(-1).gather(1, torch.tensor(self.likeliest)).numpy()
        return distance(self.logprobs, expected)


def test_every_logit_of_a_prompt(bundle, tmp_path):
    """Triga is no further from the float model than quantising alone takes the graphs."""
    messages = chat(["Is ", *pictures(tmp_path, 1), " a cat on a mat?"])
    inputs = bundle.inputs(messages)
    with torch.no_grad():
        exact = bundle.model(**inputs).logits[0].numpy()
    quantised = bundle.logits_on_cpu(inputs)
    ours = our_logits(bundle.folder, messages, tmp_path, precision=())
    noise = distance(quantised, exact)
    assert TOLERANCE / 3 < noise < TOLERANCE
    assert distance(ours, exact) < 1.25 * noise
    assert distance(ours, quantised) < noise


@pytest.mark.parametrize("place", [-5, -1, 0])
def test_an_image_across_prefill_chunks(bundle, server, place, tmp_path):
    """It starts inside a chunk, as the last token of one, and as the first."""
    first = bundle.rows + place
    messages = chat(["x" * (first - 7), *pictures(tmp_path, first), "So?"])
    assert bundle.inputs(messages).input_ids[0].tolist().index(bundle.model.config.image_token_id) == first
    call(server, "/v1/completions", {"prompt": "?", "max_tokens": 1})  # so that the chunks start from 0
    reply = Reply(server, messages)
    assert reply.timings["cached_tokens"] == 0
    assert reply.error(bundle, messages) < TOLERANCE
    assert reply.timings["media_time"] > 0


def test_two_images_and_a_step_in_context_length(bundle, server, tmp_path):
    one, other = pictures(tmp_path, 21, 22)
    messages = chat(["Is ", one, " like ", other, "?"])
    reply = Reply(server, messages)
    assert reply.timings["prompt_tokens"] > bundle.contexts[0]
    assert reply.error(bundle, messages) < TOLERANCE
    assert reply.error(bundle, chat(["Is ", other, " like ", one, "?"])) > 2 * TOLERANCE


def test_text_after_a_chat_with_an_image(bundle, server, tmp_path):
    """Nothing of the image may be left in the graphs' inputs."""
    Reply(server, chat(pictures(tmp_path, 30)))
    messages = chat(["There is no picture today."])
    reply = Reply(server, messages)
    assert reply.error(bundle, messages) < TOLERANCE
    assert reply.timings["media_time"] == 0


def test_the_tolerance_tells_likely_mistakes(bundle, server, tmp_path):
    messages = chat([*pictures(tmp_path, 40), "So?"])
    reply = Reply(server, messages)
    assert reply.error(bundle, messages) < TOLERANCE

    def counted(positions):
        return torch.arange(positions.shape[-1]).expand_as(positions)

    assert reply.error(bundle, messages, counted) > 2 * TOLERANCE
    assert reply.error(bundle, messages, lambda positions: positions[[0, 2, 1]]) > 2 * TOLERANCE

    tower = bundle.model.model.visual
    if hasattr(tower, "window_size"):
        grid = bundle.inputs(messages).image_grid_thw
        order, _ = get_vision_window_index(grid, 2, tower.window_size, tower.patch_size)
        # As if the host sorted the rows back once more.
        with tower.merger.register_forward_hook(lambda _, args, rows: rows[order.argsort()]):
            assert reply.error(bundle, messages) > 2 * TOLERANCE
    else:
        with tower.deepstack_merger_list[0].register_forward_hook(lambda _, args, rows: rows.roll(1, 0)):
            assert reply.error(bundle, messages) > 2 * TOLERANCE


def test_the_next_turn_reuses_the_image(bundle, server, tmp_path):
    question = [*pictures(tmp_path, 50), "So?"]
    first = Reply(server, chat(question))
    assert first.timings["media_time"] > 0
    assert first.timings["media_time"] + first.timings["prompt_time"] <= first.timings["ttft"]

    messages = chat(question, ["A cat."], ["Sure?"])
    second = Reply(server, messages)
    assert second.timings["media_time"] == 0
    assert second.timings["cached_tokens"] >= first.timings["prompt_tokens"]
    assert second.error(bundle, messages) < TOLERANCE


def test_another_image_in_the_same_place_is_not_taken_from_the_cache(bundle, server, tmp_path):
    for picture in pictures(tmp_path, 60, 64):
        messages = chat([picture, "So?"])
        reply = Reply(server, messages)
        assert reply.timings["media_time"] > 0
        assert reply.error(bundle, messages) < TOLERANCE


def test_infer(bundle, server, tmp_path):
    (picture,) = pictures(tmp_path, 70)
    messages = chat([picture, "So?"])
    answer = triga("infer", bundle.folder, "--image", picture, "-p", "So?", *GREEDY)
    assert answer["prompt_token_ids"] == bundle.inputs(messages).input_ids[0].tolist()
    assert answer["token_ids"] == Reply(server, messages).ids[:4]
    assert answer["profile"]["media_time"] > 0
    assert answer["ran_on"] == {"HTP-simulator": 1}


def test_the_metadatas_prefixes_mark_an_image(bundle, tmp_path):
    folder = shutil.copytree(bundle.folder, tmp_path / "bundle", ignore=shutil.ignore_patterns("*.jinja"))
    messages = chat(["Is ", *pictures(tmp_path, 80), " red?"])
    ids = triga("tokenize", folder, "--messages", "-", stdin=request(messages))["ids"]
    assert ids == bundle.inputs(messages).input_ids[0].tolist()


def test_an_image_is_refused_without_an_encoder(bundle, tmp_path):
    asked = ["--image", *pictures(tmp_path, 90), "-p", "So?", *GREEDY]
    assert "mmproj" in refusal("infer", bundle.folder, "--mmproj", "none", *asked)

    folder = shutil.copytree(bundle.folder, tmp_path / "bundle", ignore=shutil.ignore_patterns(ENCODER_FILE))
    assert ENCODER_FILE in refusal("infer", folder, *asked)
    assert len(triga("infer", folder, "-p", "So?", *GREEDY)["token_ids"]) == 4

    metadata = json.loads((folder / "metadata.json").read_text())
    del metadata["model_files"][ENCODER_FILE], metadata["genie"]["supports_vision"]
    (folder / "metadata.json").write_text(json.dumps(metadata))
    message = refusal("infer", folder, *asked)
    assert "90.png is an image" in message
    assert "takes only text" in message


def test_an_encoder_that_is_cut_off_can_be_left_out(bundle, tmp_path):
    folder = shutil.copytree(bundle.folder, tmp_path / "bundle")
    (folder / ENCODER_FILE).write_bytes((folder / ENCODER_FILE).read_bytes()[:1000])
    message = refusal("infer", folder, "-p", "So?", *GREEDY)
    assert ENCODER_FILE in message
    assert "--mmproj none" in message
    assert len(triga("infer", folder, "--mmproj", "none", "-p", "So?", *GREEDY)["token_ids"]) == 4
