"""What a grammar lets finish is valid, and what is valid can be written."""

import datetime
import enum
import ipaddress
import itertools
import json
import math
import random
import re
import uuid
from fractions import Fraction
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from pydantic import BaseModel, Field
from text.grammar.probe import Probe, RefusedError
from text.grammar.schemas import SCHEMAS


@pytest.fixture(scope="module")
def probe():
    with Probe() as opened:
        yield opened


def finite(digits):
    assert math.isfinite(float(digits))
    return float(digits)


def assert_valid(schema, texts):
    validator = jsonschema.validators.validator_for(schema)(schema)
    for text in texts:
        value = json.loads(text, parse_float=finite)
        json.dumps(value, ensure_ascii=False).encode()  # raises at a lone surrogate
        assert validator.is_valid(value), f"{text} under {json.dumps(schema)}"


def spellings(value):
    styles = [{}, {"separators": (",", ":")}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}]
    return [json.dumps(value, ensure_ascii=False, **style) for style in styles]


@pytest.mark.parametrize("name", SCHEMAS)
def test_walks_are_valid_and_valid_values_are_accepted(probe, name):
    schema, values = SCHEMAS[name]
    walks = probe.walks(schema, 60)
    assert len(walks) >= 50
    texts = [text for value in values for text in spellings(value)]
    assert_valid(schema, walks + texts)
    assert probe.accepted(schema, texts) == texts


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = Field(9, ge=1, le=9)


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    weight: float = Field(1, gt=0, lt=100.5)


class Owner(BaseModel):
    name: str = Field(min_length=1, max_length=20, description="In full")
    code: Annotated[str, Field(pattern=r"^[A-Z]{2}-\d{3}$")]
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    place: tuple[float, float, str] | None = None
    stock: dict[Colour, pydantic.PositiveInt] = {}
    notes: dict[Annotated[str, Field(pattern="^x")], bool] = {}
    colours: set[Colour] = set()
    heirs: list["Owner"] = Field([], max_length=2)


def test_a_pydantic_model(probe):
    schema = Owner.model_json_schema()
    walks = probe.walks(schema, 100)
    assert len(walks) >= 90
    assert_valid(schema, walks)
    for text in walks:
        Owner.model_validate_json(text)
    heir = Owner(name="Bo", code="AB-123", pet=Dog(), place=(1e-9, -2, "é"), stock={Colour.GREEN: 2})
    owner = Owner(name="Al", code="ZZ-000", pet=Cat(), notes={"x1": True}, colours={Colour.RED}, heirs=[heir])
    texts = [owner.model_dump_json(), owner.model_dump_json(indent=2)]
    assert probe.accepted(schema, texts) == texts


@pytest.mark.parametrize(
    ("kind", "example"),
    [
        (datetime.date, "2000-02-29"),
        (datetime.time, "23:59:01.5+05:30"),
        (datetime.datetime, "2024-12-31T00:00:00Z"),
        (datetime.timedelta, "P3DT4H"),
        (uuid.UUID, "123e4567-e89b-12d3-a456-426614174000"),
        (pydantic.UUID4, "123e4567-e89b-42d3-a456-426614174000"),
        (pydantic.AnyUrl, "https://en.example.org:8080/a%20b?c=d#e"),
        (ipaddress.IPv4Address, "192.0.2.255"),
        (ipaddress.IPv6Address, "2001:db8::1"),
        (pydantic.IPvAnyAddress, "::"),
        (pydantic.IPvAnyInterface, "192.0.2.1/24"),
        (ipaddress.IPv4Network, "192.0.2.0/24"),
        (ipaddress.IPv6Network, "2001:db8::/32"),
        (pydantic.Base64Bytes, "aGk="),
        (re.Pattern, r"^[a-z]+\d{2}$"),
        (Fraction, "-1/3"),
    ],
)
def test_pydantic_reads_what_a_format_writes(probe, kind, example):
    adapter = pydantic.TypeAdapter(kind)
    schema = {**adapter.json_schema(), "type": "string"}
    walks = probe.walks(schema, 100)
    assert len(walks) >= 90
    for text in walks:
        adapter.validate_json(text)
    assert probe.accepted(schema, [json.dumps(example)])


def test_dates_follow_the_calendar(probe):
    def exists(*parts):
        try:
            return bool(datetime.date(*parts))
        except ValueError:
            return False

    days = list(itertools.product([0, 1900, 2000, 2023, 2024], range(14), [0, 1, 28, 29, 30, 31, 32]))
    texts = ['"{:04}-{:02}-{:02}"'.format(*day) for day in days]
    real = [text for text, day in zip(texts, days, strict=True) if exists(*day)]
    assert probe.accepted({"format": "date"}, texts) == real


EDGES = [0, 1, -1, 9, 10, 99, 101, -250, 0.1, -0.05, 0.999, 2.5, 1e-7, 12345.678, 2**53 - 1, -(10**15)]


@pytest.mark.parametrize("kind", ["integer", "number"])
def test_bounds_are_exact(probe, kind):
    near = {step(edge) for edge in EDGES for step in (math.floor, math.ceil, lambda x: round(x) + 1)}
    if kind == "number":
        near |= {math.nextafter(edge, way) for edge in EDGES if edge for way in (-math.inf, math.inf)}
        near = {value for value in near | set(EDGES) if "e" not in repr(value)}
    rng = random.Random(1)
    for _ in range(100):
        low, high = sorted(rng.sample(EDGES, 2))
        schema = {
            "type": kind,
            rng.choice(["minimum", "exclusiveMinimum"]): low,
            rng.choice(["maximum", "exclusiveMaximum"]): high,
        }
        valid = [repr(value) for value in near if jsonschema.Draft202012Validator(schema).is_valid(value)]
        if valid:
            assert probe.accepted(schema, list(map(repr, near))) == valid, schema
            assert_valid(schema, probe.walks(schema, 20))


def random_pattern(rng, depth=3):
    if depth == 0:
        return rng.choice(["a", "b", "c", ".", "[ab]", "[^a]", r"\w", "^", "$", ""])
    form = rng.choice(
        ["{}{}", "{}{}", "({}|{})", "({})*{}", "({})+?", "({}){{1,2}}{}", "(?={}){}", "(?!{}){}"]
    )
    return form.format(*(random_pattern(rng, rng.randrange(depth)) for _ in range(2)))


def test_patterns_match_as_pythons_do(probe):
    words = ["".join(word) for size in range(5) for word in itertools.product("abc", repeat=size)]
    rng = random.Random(1)
    for _ in range(300):
        pattern = rng.choice(["{}", "^{}$"]).format(random_pattern(rng, 4))
        least, most = sorted(rng.choices(range(5), k=2))
        schema = {"type": "string", "pattern": pattern, "minLength": least, "maxLength": most}
        valid = [f'"{word}"' for word in words if least <= len(word) <= most and re.search(pattern, word)]
        if valid:
            assert probe.accepted(schema, [f'"{word}"' for word in words]) == valid, schema
            assert_valid(schema, probe.walks(schema, 5))


VALUES = [
    None,
    True,
    0,
    1,
    1.0,
    2.5,
    -3,
    "",
    "a",
    "ab",
    [],
    [1],
    ["a", 1],
    {},
    {"a": 1},
    {"a": "a", "b": None},
]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_schema(rng, depth, may_recurse=False):
    def inner():
        return random_schema(rng, depth - 1, may_recurse=True)

    def beside():
        return [random_schema(rng, depth - 1, may_recurse) for _ in range(rng.randint(1, 3))]

    counts = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties")]
    bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]
    makers = {
        "type": lambda: rng.sample(TYPES, rng.randint(1, 3)),
        "const": lambda: rng.choice(VALUES),
        "enum": lambda: rng.sample(VALUES, 5),
        "pattern": lambda: rng.choice(["^a", "b$", "^[ab]*$"]),
        "required": lambda: rng.sample(["a", "b", "ab"], rng.randint(1, 2)),
        "multipleOf": lambda: rng.choice([2, 0.5]),
        "uniqueItems": lambda: rng.random() < 0.3,
        rng.choice(counts): lambda: rng.randrange(3),
        rng.choice(bounds): lambda: rng.choice([-3, 0, 1, 2.5]),
    }
    if depth > 0:
        makers |= dict.fromkeys(["anyOf", "oneOf", "allOf"], beside)
        makers |= dict.fromkeys(["items", "additionalProperties", "propertyNames"], inner)
        makers["not"] = lambda: beside()[0]
        makers["prefixItems"] = lambda: [inner(), inner()]
        makers["properties"] = lambda: {name: inner() for name in rng.sample(["a", "b", "ab"], 2)}
        makers["patternProperties"] = lambda: {rng.choice(["^a", "b$"]): inner()}
    if may_recurse and rng.random() < 0.1:
        return {"$ref": "#"}
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), rng.randint(0, 2 + depth))}


def test_random_schemas_are_refused_or_sound(probe):
    rng = random.Random(1)
    enforced = 0
    for _ in range(600):
        schema = random_schema(rng, 2)
        try:
            texts = probe.walks(schema, 8) + probe.accepted(schema, list(map(json.dumps, VALUES)))
        except RefusedError:
            continue
        assert_valid(schema, texts)
        enforced += 1
    assert enforced > 300
