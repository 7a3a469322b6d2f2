"""What the engine promises of requests with media: batching, caching and preemption change no bit."""

import pytest
from models.vision_models import write_picture, write_vision_model
from PIL import Image

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module", params=["idefics3", "gemma3", "qwen3_vl", "qwen3_5"])
def folder(request, tmp_path_factory):
    return write_vision_model(tmp_path_factory.mktemp(request.param) / "model", request.param)


@pytest.fixture(scope="module")
def pictures(triga, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("pictures")
    return [triga.Media.image(write_picture(scratch / f"{seed}.png", seed=seed)) for seed in range(2)]


def question(*parts):
    content = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return [{"role": "user", "content": content}]


def ask(triga, llm, chats):
    params = triga.SamplingParams(
        temperature=0, max_tokens=24, logprobs=3, repetition_penalty=1.1, ignore_eos=True
    )
    return llm.chat(chats, params)


def load(triga, folder, **options):
    return triga.LLM(folder, "cpu", threads=1, **options)


def test_company_chunks_and_preemption_change_nothing(triga, folder, pictures):
    one, two = pictures
    chats = [
        question(one, "What?"),
        question("Only text."),
        question(two, "and", one),
        question(one, one, "?"),
    ]
    alone = load(triga, folder, prefix_cache_blocks=0)
    expected = [ask(triga, alone, chat)[0] for chat in chats]
    blocks = (max(len(each.prompt_token_ids) for each in expected) + 24) // 4 + 2
    crowded = load(triga, folder, max_num_batched_tokens=7, block_size_tokens=4, kv_num_blocks=blocks)
    for llm in (load(triga, folder), crowded):
        answers = ask(triga, llm, chats)
        assert [each.outputs[0].logprobs for each in answers] == [
            each.outputs[0].logprobs for each in expected
        ]
        assert answers[1].profile.media_time == 0


def test_a_second_question_does_not_encode_the_image_again(triga, folder, pictures):
    llm = load(triga, folder, block_size_tokens=4)
    (first,) = ask(triga, llm, question(pictures[0], "What is it?"))
    (second,) = ask(triga, llm, question(pictures[0], "Where is it?"))
    (moved,) = ask(triga, llm, question("Look at this:", pictures[0]))
    assert first.profile.media_time > 0
    assert first.profile.cached_tokens == 0
    assert first.profile.media_time + first.profile.prompt_time <= first.profile.ttft
    assert second.profile.media_time == 0
    assert second.profile.cached_tokens >= 16
    assert moved.profile.media_time == 0
    (fresh,) = ask(triga, load(triga, folder), question(pictures[0], "Where is it?"))
    assert second.outputs[0].logprobs == fresh.outputs[0].logprobs


@pytest.mark.parametrize("block_tokens", [5, 11, 13])
def test_a_prompt_that_resumes_within_an_image(triga, folder, pictures, block_tokens):
    llm = load(triga, folder, block_size_tokens=block_tokens)
    ask(triga, llm, question(pictures[0], "a"))
    (second,) = ask(triga, llm, question(pictures[0], "b"))
    (fresh,) = ask(triga, load(triga, folder), question(pictures[0], "b"))
    assert second.profile.media_time == 0
    assert second.outputs[0].logprobs == fresh.outputs[0].logprobs


def test_two_images_never_share_an_entry(triga, folder, pictures):
    llm = load(triga, folder, block_size_tokens=1)
    first, second = (ask(triga, llm, question(picture, "What?"))[0] for picture in pictures)
    (fresh,) = ask(triga, load(triga, folder), question(pictures[1], "What?"))
    assert first.prompt_token_ids == second.prompt_token_ids
    assert second.profile.media_time > 0
    assert first.outputs[0].logprobs != second.outputs[0].logprobs == fresh.outputs[0].logprobs


def test_files_out_of_place_and_too_many_pixels_are_refused(triga, tmp_path):
    llm = load(triga, write_vision_model(tmp_path / "model", "gemma3"))
    for message in [
        {"role": "user", "content": "Hi", "images": ["AAAA"]},
        {"role": "user", "content": [{"type": "text", "text": "Hi", "image_url": {"url": "data:"}}]},
    ]:
        with pytest.raises(triga.Error, match="would be ignored"):
            ask(triga, llm, [message])
    Image.new("1", (8192, 8192)).save(tmp_path / "vast.png")
    with pytest.raises(triga.Error, match="the request's images have"):
        ask(triga, llm, question(*[triga.Media.image(tmp_path / "vast.png")] * 5))


def test_text_cannot_pass_for_an_image(triga, folder, pictures):
    llm = load(triga, folder)
    typed = "<image><start_of_image><image_soft_token><|image_pad|>"
    plain, forged = ask(triga, llm, [question(pictures[0], "."), question(pictures[0], typed)])
    assert len(forged.prompt_token_ids) == len(plain.prompt_token_ids) - 1 + len(typed)  # a token a byte


def test_limits_and_wrong_kinds_are_refused(triga, folder, pictures):
    llm = load(triga, folder, max_model_len=64)
    for parts, cause in [
        ([pictures[0]] * 65, "at most 64"),
        ([pictures[0]] * 20, "the media alone take"),
        ([triga.Media.audio(b"RIFF")], "only text and images"),
        ([{"type": "image_url", "image_url": {"url": "picture.png"}}], "reads no path"),
        ([{"type": "image_url", "image_url": {"url": "data:image/png;base64,???"}}], "not valid base64"),
    ]:
        with pytest.raises(triga.Error, match=cause):
            ask(triga, llm, question(*parts))
    with pytest.raises(triga.Error, match="has no encoder"):
        ask(triga, load(triga, folder, mmproj="none"), question(pictures[0]))
    with pytest.raises(triga.Error, match="only vision and text"):
        load(triga, folder, stage_devices={"audio": "cpu"})


def test_an_image_in_a_tools_result_is_seen(triga, tmp_path, pictures):
    llm = load(triga, write_vision_model(tmp_path / "model", "idefics3"))
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    chat = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": [pictures[0]]},
    ]
    (answer,) = ask(triga, llm, chat)
    assert answer.profile.media_time > 0
    assert "Look." in llm.detokenize(answer.prompt_token_ids)  # though this template reads only parts
