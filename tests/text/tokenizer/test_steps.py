"""Single patterns and normalisers. Dropping or replacing what matches makes it show in the decoded text."""

import itertools
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text.tokenizer.probe import probe_of
from tokenizers import Regex, Tokenizer, decoders, models, normalizers
from tokenizers import pre_tokenizers as pre


def bytes_only(normalizer=None, splits=()):
    """One token for each byte. A space goes before each word, so that decoding shows the words."""
    alphabet = sorted(pre.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    tokenizer.normalizer, tokenizer.decoder = normalizer, decoders.ByteLevel()
    tokenizer.pre_tokenizer = pre.Sequence([*splits, pre.ByteLevel(bool(splits), use_regex=False)])
    return tokenizer


def assert_same_words(oracle, folder, texts):
    with probe_of(oracle, folder) as triga:
        for text in texts:
            assert triga.decode(triga.encode(text)) == oracle.decode(oracle.encode(text).ids), repr(text)


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["isolated", "removed", "merged_with_previous", "merged_with_next", "contiguous"]
)
@pytest.mark.parametrize("pattern", ["-", "-*", "(?=é)"])
def test_split_behaviors(pattern, behavior, invert, tmp_path):
    texts = map("".join, itertools.product("-aé", repeat=4))
    assert_same_words(bytes_only(splits=[pre.Split(Regex(pattern), behavior, invert)]), tmp_path, texts)


@pytest.mark.parametrize(
    "pattern",
    [
        *[
            r"\s",
            r"[^\s]+",
            r"[\S]+",
            r"\w+",
            r"[\w]+",
            r"\W+",
            r"\d",
            r"\h+",
            r"[\h\v]+",
            r"\p{Han}+",
            r"\P{L}+",
        ],
        *[r"^a", r"a$", r"a.", r"a{,2}b", r"a{2}", r"a{1,2}?", r"a{", r"a++b", r"(?i)K", r"(?i:s)(?<!a.)"],
        *[r"\u00e9|\x{4e2d}|\x61", r" ?[^(\s|[.,!?…。])]+", r"[]a]+", r"\d{1,3}(?=(?:\d{3})*\b)"],
    ],
)
def test_patterns_mean_what_they_do_in_oniguruma(pattern, tmp_path):
    spaces = "".join(c for c in map(chr, range(0x3001)) if c.isspace()) + "\u180e\u200b\ufeff"
    texts = [
        "x".join(spaces),
        "".join(map(chr, range(0x250))),
        "aaab a\nab\r\na\ra{ as ſ K k 中、。文 e\u0301 ‿ Ⅳ 1234567 1234² ٣٤٥٦ (a|b)… ]a",
    ]
    assert_same_words(bytes_only(splits=[pre.Split(Regex(pattern), "isolated")]), tmp_path, texts)


def test_a_repeated_group_takes_a_long_word(tmp_path):
    oracle = bytes_only(splits=[pre.Split(Regex(r"(?:\p{L}|\p{M})+"), "isolated")])
    assert_same_words(oracle, tmp_path, ["a" * 200_000 + "!b"])


@pytest.mark.parametrize("form", ["NFC", "NFD", "NFKC", "NFKD"])
def test_normal_forms(form, tmp_path):
    old = [c for c in map(chr, range(0x30000)) if unicodedata.ucd_3_2_0.category(c) not in ("Cn", "Cs")]
    affected = [c for c in old if unicodedata.decomposition(c) or unicodedata.combining(c)]
    tricky = "ae<=\u0338\u0301\u0323\u0344\u0958\u0b47\u0b3e\u1100\u1161\u11a7\u11a8가\u212b\ufdfa"
    with probe_of(bytes_only(getattr(normalizers, form)()), tmp_path) as triga:

        def check(text):
            assert triga.decode(triga.encode(text)) == unicodedata.normalize(form, text)

        check("".join(affected))
        check(unicodedata.normalize("NFD", " ".join(affected)))
        check(" ".join(map("".join, itertools.product(tricky, repeat=3))))


def test_replace_takes_a_pattern(tmp_path):
    steps = [
        normalizers.Replace(Regex(" {2,}"), " "),
        normalizers.Replace("a.", ""),
        normalizers.Prepend("é"),
    ]
    oracle = bytes_only(normalizers.Sequence(steps))
    with probe_of(oracle, tmp_path) as triga:

        @settings(max_examples=50)
        @given(st.text("a. b"))
        def check(text):
            assert triga.encode(text) == oracle.encode(text).ids

        check()
