"""The interpreter against Jinja itself, set up by transformers."""

import warnings
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from text.chat.probe import chat_probe
from transformers.utils.chat_template_utils import render_jinja_template

MESSAGES = [{"role": "user", "content": "Hi"}]
VARIABLES = {
    "n": 7,
    "s": " Ça va, ΣΑΣ 🦙\n",
    "xs": [3, 1, 2],
    "d": {"k": "v", "z": None},
    "schema": {"items": 1, "pop": 2},
    "wide": 2**64 - 1,
    "people": [
        {"name": "bo", "age": 41, "pet": {"kind": "cat"}},
        {"name": "Al", "age": 41, "pet": {}},
        {"name": "Cy <é>", "age": 9.5, "pet": None},
    ],
}
LINES = Path(__file__).with_name("cases.txt").read_text().splitlines()
CASES = {f"line {i + 1}": line for i, line in enumerate(LINES) if line and not line.startswith("#")}


@pytest.fixture(scope="module")
def agree(tmp_path_factory):
    """Asserts the same text or that both fail, and says if it was text. `may_refuse` allows kUnsupported."""
    with chat_probe(tmp_path_factory.mktemp("model")) as render:

        def check(source, may_refuse=False, **extra):
            variables = {**VARIABLES, **extra}
            ours = render({"messages": MESSAGES, "chat_template_kwargs": variables}, template=source)
            if may_refuse and ours.get("unsupported"):
                return False
            try:
                with warnings.catch_warnings(action="ignore"):
                    [expected], _ = render_jinja_template([MESSAGES], chat_template=source, **variables)
            except Exception as error:
                expected = error
            if isinstance(expected, str):
                assert ours.get("text", ours) == expected, source
            else:
                assert "error" in ours, (source, expected)
            return "text" in ours

        yield check


@pytest.mark.parametrize("name", CASES)
def test_written_cases(agree, name):
    source = CASES[name].replace("⏎", "\n")
    assert agree(source.removeprefix("! ")) == (not source.startswith("! "))


def one_of(words):
    return st.sampled_from(words.split())


def filled(pattern, *parts):
    return st.tuples(*parts).map(lambda values: pattern % values)


ATOMS = one_of("n s xs d people missing none true false 0 1 -2 2.5 '' 'k' '1' 'a,B' [] (1,2) xs[1:] d.z")
OPERATORS = one_of("+ - * / // % ~ == != < <= > >= in and or")
FILTERS = one_of(
    "length list first last string int float abs round trim upper lower title capitalize join sum min max"
    " sort default(1) tojson tojson(indent=1) dictsort wordcount indent center(9) replace(1,2) safe e"
    " items|list"
    " reverse|list unique|list select|list map('string')|list map(attribute='age')|list batch(2)|list"
)
TESTS = one_of(
    "defined none boolean true integer float number string mapping sequence iterable callable lower odd"
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        filled("(%s %s %s)", inner, OPERATORS, inner),
        filled("(%s | %s)", inner, FILTERS),
        filled("(%s is %s)", inner, TESTS),
        filled("(%s if %s else %s)", inner, inner, inner),
        filled("(%s %s)", one_of("not - +"), inner),
        filled("%s[%s]", inner, inner),
        filled("[%s, %s]", inner, inner),
        filled("{%s: %s}", inner, inner),
    ),
    max_leaves=4,
)


@settings(max_examples=500)
@given(EXPRESSIONS)
def test_expressions(agree, expression):
    agree("{{ [" + expression + "] }}", may_refuse=True)


NUMBERS = st.integers(-(2**31), 2**31) | st.floats(allow_nan=False, allow_infinity=False)


@given(NUMBERS, NUMBERS)
def test_arithmetic_and_printing_of_numbers(agree, a, b):
    source = "{{ [a + b, a - b, a * b, a < b, a | round(2)] }} {{ '%.3f %g' % (a, b) }} {{ b | tojson }}"
    agree(source + "{% if b %}{{ [a / b, a // b, a % b] }}{% endif %}", a=a, b=b)


WORDS = st.text("ab AB\n\r\t,1-_'\"\\éßΣǆ\u00a0\u2028🦙", max_size=8)
PIECES = st.text("ab ,é", max_size=2)
PLACES = st.integers(-6, 6)
METHODS = one_of(
    "strip() lstrip(p) rstrip(p) split() split(none,i) rsplit(none,i) split(p) split(p,i) rsplit(p,i)"
    " splitlines() splitlines(true) partition(p) rpartition(p) startswith(p,i) endswith((p,'b'),i,j)"
    " removeprefix(p) removesuffix(p) find(p) find(p,i,j) rfind(p,i) index(p) count(p) count(p,i,j)"
    " replace(p,'é') replace(p,'',i) join(p) lower() upper() title() capitalize() center(i+5) ljust(i,p)"
    " rjust(i) zfill(i) isspace() isalpha() isalnum() isdigit() islower() isupper()"
)


@settings(max_examples=500)
@given(METHODS, WORDS, PIECES, PLACES, PLACES)
def test_string_methods(agree, method, word, p, i, j):
    agree("{{ [word." + method + "] }}", word=word, p=p, i=i, j=j)


@given(WORDS, PLACES, PLACES, PLACES.filter(bool))
def test_slices(agree, word, i, j, k):
    source = "{{ [word[i], word[i:j], word[i:j:k], word[::k], word[i::k], (word | list)[:j:k]] }}"
    agree(source, word=word, i=i, j=j, k=k)


GAPS = st.text(" \t\n\r\u00a0x", max_size=4)
SIGNS = st.sampled_from(["", "-", "+"])
TAGS = st.one_of(
    filled("{%%%s set a = 1 %s%%}", SIGNS, SIGNS),
    filled("{#%s a %s#}", SIGNS, SIGNS),
    filled("{{%s 1 %s}}", SIGNS, SIGNS),
    filled("{%%%s raw %s%%}%s{%%%s endraw %s%%}", SIGNS, SIGNS, GAPS, SIGNS, SIGNS),
)


@settings(max_examples=200)
@given(st.lists(filled("%s%s", GAPS, TAGS), min_size=1, max_size=4), GAPS)
def test_white_space(agree, pieces, end):
    agree("".join(pieces) + end)


NAMES = one_of("a b n")
STATEMENTS = st.recursive(
    filled("[{{ %s }}]", NAMES) | filled("{%% set %s = %s ~ 1 %%}", NAMES, NAMES | st.just("''")),
    lambda inner: st.one_of(
        filled("%s%s%s", inner, inner, inner),
        filled("{%% if %s %%}%s{%% else %%}%s{%% endif %%}", NAMES, inner, inner),
        filled("{%% for %s in 'xy' %%}%s{%% endfor %%}", NAMES | st.just("i"), inner),
        filled("{%% with %s = %s %%}%s{%% endwith %%}", NAMES, NAMES, inner),
        filled("{%% set %s %%}%s{%% endset %%}", NAMES, inner),
        filled("{%% macro m(%s=0) %%}%s{%% endmacro %%}%s{{ m() }}", NAMES, inner, inner),
    ),
    max_leaves=10,
)


@settings(max_examples=200)
@given(STATEMENTS)
def test_scopes(agree, source):
    agree(source + "{{ a }}")
