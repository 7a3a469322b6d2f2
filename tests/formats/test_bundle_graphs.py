"""A QAIRT bundle's shards and graphs, from each form of its metadata."""

import json
import tempfile
from copy import deepcopy
from math import prod
from pathlib import Path

import pytest
from formats.bundle_files import (
    HEAD_DIM,
    HEADS,
    HIDDEN,
    VISION_LAYOUTS,
    VOCABULARY,
    Draft,
    Layout,
    bundle_refusal,
    read_bundle,
    run_bundle_probe,
    state_name,
    tensor,
)
from hypothesis import given, settings
from hypothesis import strategies as st

FORMS = ["file", "phase", "name", "generated"]
LAYOUTS = {
    "embedding_and_head_apart": Layout(),
    "decode_shown": Layout(rows=(1, 128), contexts=(512, 256)),
    "one_shard": Layout(layers=((0, 1),), rows=(8, 1), contexts=(16,)),
} | VISION_LAYOUTS
FIRST, SECOND, THIRD, LAST = (f"graphs part{i}_of_4.bin" for i in range(1, 5))
DECODE = "token_ar1_cl256_2_of_4"
PARAMETERS = "quantization_parameters"


def as_in_metadata(tensors):
    return [
        (name, {k: v for k, v in each.items() if k not in ("role", "layer")})
        for name, each in tensors.items()
    ]


@pytest.mark.parametrize("keyed_by", FORMS)
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_each_form_gives_every_graph(tmp_path, layout, keyed_by):
    draft = Draft(layout, keyed_by)
    got = read_bundle(draft.write(tmp_path))
    assert got["sizes"] == sorted([rows, context] for rows in layout.rows for context in layout.contexts)
    assert (got["vocabulary"], got["context"]) == (VOCABULARY, max(layout.contexts))
    assert got["hidden"] == (HIDDEN if len(layout.layers) > 1 else 0)
    assert [shard["file"] for shard in got["shards"]] == draft.model["binary"]["ctx-bins"]
    for index, shard in enumerate(got["shards"]):
        for size, graph in zip(got["sizes"], shard["graphs"], strict=True):
            expected = layout.graph(index, *size)
            if keyed_by == "generated":
                assert draft.graphs[graph["name"]] == expected
            else:
                assert graph["name"] == layout.name(index, *size)
            for side, tensors in expected.items():
                renamed = [(name.replace("/", "_").replace(".", "_"), each) for name, each in tensors.items()]
                assert as_in_metadata(graph[side]) == renamed
    check_guarantees(got)


def test_contexts_without_a_list(tmp_path):
    got = read_bundle(Draft().change({"genie context_lengths": None}).write(tmp_path))
    assert got["sizes"] == [[1, 256], [1, 512], [128, 256], [128, 512]]


def test_a_context_too_short_for_prefill_has_only_decode(tmp_path):
    got = read_bundle(Draft(Layout(rows=(1,), contexts=(128, 256))).write(tmp_path))
    assert got["sizes"] == [[1, 128], [1, 256], [128, 256]]


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        (
            {"dtype": "uint16", PARAMETERS: {"scale": 2, "zero_point": -65535}},
            {"scale": 2, "zero_point": 65535},
        ),
        ({"dtype": "int8", PARAMETERS: {"scale": 2, "zero_point": -3}}, {"scale": 2, "zero_point": -3}),
        ({"dtype": "float16", PARAMETERS: {"scale": 2, "zero_point": 1}}, None),
    ],
    ids=["offset_of_qnn", "signed", "float"],
)
def test_quantization(tmp_path, stated, expected):
    draft = Draft()
    draft.graphs["part2_of_4.bin"]["inputs"]["attention_mask"] |= stated
    mask = read_bundle(draft.write(tmp_path))["shards"][1]["graphs"][0]["inputs"]["attention_mask"]
    assert (mask["dtype"], mask.get(PARAMETERS)) == (stated["dtype"], expected)


def test_what_is_only_handed_on_needs_no_parameters(tmp_path):
    paths = [f"{FIRST} outputs {state_name(0)}", f"{SECOND} inputs past_key_0_in"]
    got = read_bundle(Draft().change({f"{path} {PARAMETERS}": None for path in paths}).write(tmp_path))
    assert PARAMETERS not in got["shards"][1]["graphs"][0]["inputs"]["past_key_0_in"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"metadata model_files": {}}, "the number of entries in model_files is 0"),
        ({"metadata model_files": {"vision_encoder.bin": {}}}, "no graph of a text model"),
        ({THIRD: None}, 'does not describe "part3_of_4.bin"'),
        ({"graphs part5.bin": {}}, 'describes "part5.bin", which ctx-bins'),
        ({f"graphs {DECODE}": {}}, "mixes shards and graphs"),
        ({f"{SECOND} inputs": {}}, "the number of inputs is 0"),
        ({f"{FIRST} inputs": {"tokens": tensor(1, 128, HIDDEN)}}, "no graph in model_files takes input_ids"),
        ({f"{FIRST} inputs input_ids dtype": "int64"}, 'the dtype "int64"'),
        ({f"{FIRST} inputs input_ids dtype": "uint16"}, "must be int32"),
        ({f"{FIRST} inputs position_ids": tensor(1, 128, dtype="int32")}, 'the input "position_ids"'),
        ({f"{SECOND} inputs swa_key_0_in": tensor(2, 1, 16, 8)}, 'the input "swa_key_0_in"'),
        ({f"{SECOND} inputs conv_state_0_in": tensor(1, 4, 8)}, 'the input "conv_state_0_in"'),
        ({f"{SECOND} inputs past_key_00_in": tensor(2, 1, 16, 128)}, 'the input "past_key_00_in"'),
        ({f"{LAST} outputs extra": tensor(1, 128, HIDDEN)}, 'the output "extra"'),
        ({f"{SECOND} inputs _model_layers_0_Add_output_0": tensor(1)}, "two tensors are named"),
        ({f"{SECOND} inputs a\0b": tensor(1)}, "is no name"),
        ({f"{SECOND} inputs {state_name(0)}": None}, "nor a hidden state"),
        ({f"{SECOND} inputs attention_mask": None}, "but no attention_mask"),
        ({f"{SECOND} inputs position_ids_sin": None}, "but no position_ids_sin"),
        ({f"{SECOND} inputs past_value_1_in": None}, "but no past_value_1_in"),
        ({f"{SECOND} outputs past_key_1_out": None}, "but no past_key_1_out"),
        ({f"{SECOND} inputs past_key_1024_in": tensor(1)}, "limit of 1024 layers"),
        ({f"{SECOND} inputs past_key_1_in shape": [2, 1, 16, 256]}, "calls for [2, 1, 16, 128]"),
        ({f"{SECOND} inputs past_key_1_in shape": [2, 16, 128]}, "4 dimensions"),
        ({f"{SECOND} inputs attention_mask shape": [1, 1, 128, 128]}, "leave no past"),
        ({f"{SECOND} inputs attention_mask shape": [1, 1, 0, 256]}, "must be at least 1"),
        ({f"{SECOND} inputs attention_mask shape": [2**31] * 4}, "limit of 2147483648 bytes"),
        ({f"{THIRD} inputs {state_name(1)} shape": [1, 128, 32]}, "calls for [128, 24]"),
        ({f"{LAST} outputs logits shape": [1, 1, VOCABULARY]}, "calls for [128, 50]"),
        ({f"{LAST} outputs": {"other": tensor(1, 128, HIDDEN)}}, "no logits"),
        ({f"{FIRST} outputs": {"logits": tensor(1, 128, VOCABULARY)}}, "comes after it"),
        (
            {f"{LAST} outputs logits {PARAMETERS}": None},
            '"logits" is uint16 and has no quantization_parameters',
        ),
        ({f"{SECOND} inputs position_ids_cos {PARAMETERS}": None}, '"position_ids_cos" is uint16 and has no'),
        ({f"{SECOND} inputs attention_mask dtype": "bool"}, "must hold real numbers"),
        ({f"{LAST} outputs logits {PARAMETERS} scale": 0}, "scale is 0"),
        ({f"{LAST} outputs logits {PARAMETERS} zero_point": None}, "zero_point is missing"),
        ({f"{LAST} outputs logits {PARAMETERS} zero_point": 65536}, "out of the range of uint16"),
        (
            {f"{SECOND} outputs past_key_0_out": {"shape": [2, 1, 16, 128], "dtype": "uint16"}},
            "To convert it",
        ),
        ({f"{FIRST} outputs {state_name(0)}": {"shape": [1, 128, 24], "dtype": "uint8"}}, "To convert it"),
        ({THIRD: Layout(layers=((), (), (3,), ())).graph(2, 128, 256)}, "where layer 2 must come next"),
        ({THIRD: Layout(layers=((), (), (1, 2), ())).graph(2, 128, 256)}, "past_key_1_in where layer 2"),
        ({THIRD: Layout().graph(2, 64, 256)}, "it takes 64 tokens, but"),
        (
            {SECOND: Layout().graph(2, 1, 256), THIRD: Layout().graph(1, 1, 256)},
            "are those of shard 2, which",
        ),
        ({"genie context_lengths": [512]}, "a context of 256, which genie.context_lengths lacks"),
        ({"genie context_lengths": [256, 2**21]}, "limit of 1048576"),
        ({"genie context_lengths": list(range(256, 600))}, "limit of 64"),
        ({"dialog context size": 4096}, "the longest context in metadata.json is 512"),
    ],
)
def test_refusals_of_metadata_keyed_by_file(tmp_path, changes, words):
    assert words in bundle_refusal(Draft().change(changes).write(tmp_path))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({f"graphs {DECODE}": None}, '"part2_of_4.bin" has no graph for 1 tokens in a context of 256'),
        ({f"graphs {DECODE}": Layout().graph(1, 1, 512)}, "in a context of 512, unlike its name"),
        ({f"graphs {DECODE}": Layout().graph(2, 1, 256)}, "shard 3 of 4, unlike its name"),
        ({"graphs twin": Layout().graph(1, 1, 256)}, f'the same shapes as "{DECODE}"'),
        ({"graphs odd": Layout().graph(0, 7, 256)}, "takes 7 tokens, and no other shard does"),
        ({f"graphs {DECODE}": Layout(layers=((), (0,), (), ())).graph(1, 1, 256)}, "of the same shard lacks"),
        ({f"graphs {DECODE} inputs past_key_0_in {PARAMETERS} scale": 1}, "they share one cache"),
        ({"genie context_lengths": [256, 512, 1024]}, "has 1024, but no graph has that context"),
        ({"model binary ctx-bins": ["a.bin"], "files a.bin": b"a"}, "graphs of 4 shards, but ctx-bins"),
    ],
)
def test_refusals_of_metadata_keyed_by_graph(tmp_path, changes, words):
    assert words in bundle_refusal(Draft(keyed_by="name").change(changes).write(tmp_path))


def test_a_derived_graph_is_held_to_the_limit_on_bytes(tmp_path):
    layout = Layout(rows=(4096, 1), contexts=(8192, 2**20))
    assert "limit of 2147483648 bytes" in bundle_refusal(Draft(layout).write(tmp_path))


def by_role(tensors):
    found = {(each["role"], each["layer"]): each for each in tensors.values()}
    assert len(found) == len(tensors)
    return found


def encoding(each):
    return each["dtype"], each.get(PARAMETERS)


def has_real_values(each):
    return PARAMETERS in each or each["dtype"] in ("bool", "float16", "float32")


def check_convertible(source, target):
    assert source["dtype"] == target["dtype"] or (has_real_values(source) and has_real_values(target))


def check_tensor(bundle, each, rows, context, cached_tokens):
    role, pairs = each["role"], bundle["rope"]["rotary_dim"] // 2
    if role == "key":
        assert each["shape"] == [HEADS, 1, HEAD_DIM, cached_tokens]
    elif role == "value":
        assert each["shape"] == [HEADS, 1, cached_tokens, HEAD_DIM]
    else:
        widths = {
            "ids": 1,
            "media": 1,
            "mask": context,
            "cos": pairs,
            "sin": pairs,
            "logits": bundle["vocabulary"],
        }
        width = widths.get(role, bundle["hidden"])
        assert each["shape"][-1] == width if role == "deep" else prod(each["shape"]) == rows * width
    assert (
        each["dtype"] == "int32"
        if role == "ids"
        else role in ("key", "value", "hidden") or has_real_values(each)
    )


def check_guarantees(bundle):
    """Those that bundle.h gives the runner."""
    assert bundle["sizes"] == sorted(bundle["sizes"])
    assert all(0 <= token < bundle["vocabulary"] for token in [bundle["pad"], *bundle["eos"]])
    assert len(bundle["axes"]) == (bundle["rope"]["rotary_dim"] // 2 if "vision" in bundle else 0)
    assert ("vision" in bundle) == ("deep_layers" in bundle)
    caches = {}
    for at, (rows, context) in enumerate(bundle["sizes"]):
        assert 0 < rows < context
        carried = None
        for index, shard in enumerate(bundle["shards"]):
            inputs, outputs = (by_role(shard["graphs"][at][side]) for side in ("inputs", "outputs"))
            assert inputs.keys() == by_role(shard["graphs"][0]["inputs"]).keys()
            [source] = [each for each in inputs.values() if each["role"] in ("ids", "embeddings", "hidden")]
            assert source["role"] == ("hidden" if index else "embeddings" if "table" in bundle else "ids")
            if carried:
                assert carried["role"] == "hidden"
                check_convertible(carried, source)
            [carried] = [each for each in outputs.values() if each["role"] in ("hidden", "logits")]
            for key, each in inputs.items():
                check_tensor(bundle, each, rows, context, context - rows)
                if each["role"] in ("key", "value"):
                    check_convertible(outputs[key], each)
                    assert caches.setdefault(key, (index, encoding(each))) == (index, encoding(each))
            for key, each in outputs.items():
                check_tensor(bundle, each, rows, context, rows)
                assert each is carried or key in inputs
        assert carried["role"] == "logits"


def places_in(node):
    """Each value within, as its container and its key."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places_in(value)


NUMBERS = [-1, 0, 1, 2, 16, 24, 127, 128, 255, 256, 512, 0.5, 2**31, 2**32 + 1, 2**53, 2**64]
OTHER_VALUES = [None, True, "", "uint8", "float32", "int32", "bool", "part1_of_4.bin", [], [1], {}]


@settings(max_examples=200)
@given(st.sampled_from(list(LAYOUTS)), st.sampled_from(FORMS), st.randoms(use_true_random=True))
def test_damaged_metadata_is_refused_or_keeps_the_guarantees(layout, keyed_by, random):
    draft = Draft(LAYOUTS[layout], keyed_by)
    for _ in range(random.randint(1, 2)):
        places = list(places_in(random.choice([draft.metadata] * 3 + [draft.dialog])))
        (node, key), (other, other_key) = random.choices(places, k=2)
        action = random.choice(["remove", "replace", "copy", "rename"])
        if action == "remove":
            del node[key]
        elif action == "rename" and isinstance(node, dict):
            node[str(other_key)] = node.pop(key)
        elif action == "copy":
            node[key] = deepcopy(other[other_key])
        else:
            node[key] = deepcopy(random.choice(NUMBERS if isinstance(node[key], int) else OTHER_VALUES))
    with tempfile.TemporaryDirectory() as folder:
        done = run_bundle_probe(draft.write(Path(folder)))
    if done.returncode == 0:
        check_guarantees(json.loads(done.stdout))
    else:
        assert done.returncode == 1, done.stderr
        assert folder in done.stderr
