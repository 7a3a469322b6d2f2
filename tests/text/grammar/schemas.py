"""Schemas for the tests and the fuzzer, each with values that must be writable."""

SAFE = 9007199254740991
STRING, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))
DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def record(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def matching(pattern, **keywords):
    return {"type": "string", "pattern": pattern, **keywords}


OPTIONAL = {"type": "object", "properties": dict.fromkeys("abcd", INTEGER)}

SCHEMAS = {
    "anything": (True, [None, 1e-7, -1.5e300, '"\\\n\0é🦙', [[], {}], {"": {"a": [True]}}]),
    "type list": ({"type": ["boolean", "null", "integer"]}, [None, False, -12]),
    "optional": ({**OPTIONAL, "required": ["c"]}, [{"c": 1}, {"a": 1, "c": 2, "d": 3}]),
    "counted": ({**OPTIONAL, "minProperties": 2, "maxProperties": 3}, [{"b": 1, "d": 2}]),
    "open": (
        {**record(a=INTEGER, é=NULL), "additionalProperties": STRING, "maxProperties": 4},
        [{"a": 1, "é": None, "ab": "", "": "x"}],
    ),
    "not empty": ({"type": "object", "minProperties": 1}, [{"a": 1}, {"a": 1, "b": 2}]),
    "required only": ({"type": "object", "required": ["a\n"], "additionalProperties": NULL}, [{"a\n": None}]),
    "forbidden": ({"properties": {"a": False, "b": {"not": {}}, "c": True}}, [{}, {"c": []}]),
    "names": (
        {"type": "object", "propertyNames": {"pattern": "^[a-c]+$", "maxLength": 2}},
        [{"ab": 1, "c": 2}],
    ),
    "named keys": (
        {"type": "object", "propertyNames": {"enum": ["x", "y"]}, "additionalProperties": NUMBER},
        [{"y": 1}, {"x": 1, "y": 2.5}],
    ),
    "pattern keys": (
        {
            "type": "object",
            "properties": {"ab": {"minimum": 5}},
            "patternProperties": {"^a": INTEGER, "c$": NULL},
            "additionalProperties": STRING,
        },
        [{"ab": 7, "ax": 1, "c": None, "z": ""}],
    ),
    "list": ({"type": "array", "items": INTEGER, "minItems": 2, "maxItems": 3}, [[1, 2], [1, 2, 3]]),
    "no items": ({"type": "array", "maxItems": 0}, [[]]),
    "tuple": ({"prefixItems": [NULL, STRING], "items": INTEGER, "minItems": 1}, [[None], [None, "", 1, 2]]),
    "cut tuple": ({"prefixItems": [NULL, NULL, NULL], "maxItems": 2}, [[], [None, None]]),
    "old tuple": ({**DRAFT_7, "items": [NULL, STRING], "additionalItems": INTEGER}, [[None, "a", 1]]),
    "set": ({"items": {"enum": ["a", 1, 1.0, True]}, "uniqueItems": True, "minItems": 2}, [["a", True]]),
    "enum": (
        {"enum": ["é\n", 1.5, None, [1, {"a": []}], {"b": 1, "a": "x"}]},
        ["é\n", 1.5, None, [1, {"a": []}], {"b": 1, "a": "x"}],
    ),
    "narrowed enum": ({"enum": ["a", "abc", "bc", 3], **matching("^a", minLength=2)}, ["abc"]),
    "null const": ({"const": None}, [None]),
    "tagged": (
        {"oneOf": [record(k={"const": "a"}, v=INTEGER), record(k={"enum": ["b", "c"]}, v=STRING)]},
        [{"k": "a", "v": 1}, {"k": "c", "v": ""}],
    ),
    "tag with a default": (
        {"oneOf": [{"type": "object", "properties": {"k": {"const": tag}}} for tag in "ab"]},
        [{"k": "a"}, {"k": "b"}],
    ),
    "apart": ({"oneOf": [STRING, {**NUMBER, "maximum": 0}, {**NUMBER, "exclusiveMinimum": 0}]}, ["", 0, 0.1]),
    "not": ({"enum": [1, 2], "not": {"type": "string"}}, [1]),
    "merged": (
        {"allOf": [record(a={"minimum": 1}), record(a={**INTEGER, "maximum": 3}, b=NULL)]},
        [{"a": 3, "b": None}],
    ),
    "tree": (
        {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}},
        [{"kids": [{}, {"kids": [{}]}]}],
    ),
    "pointers": (
        {
            **record(
                a={"$ref": "#/definitions/a~1b%20c", "maximum": 9},
                b={"$ref": "#/properties/a"},
                c={"$ref": "#/$defs/pair/anyOf/1"},
            ),
            "definitions": {"a/b c": {**INTEGER, "minimum": 7}},
            "$defs": {"pair": {"anyOf": [STRING, NULL]}, "unused": {"if": True}},
        },
        [{"a": 7, "b": 9, "c": None}],
    ),
    "keywords as names": (record(**{"if": NULL, "$ref": NULL}), [{"if": None, "$ref": None}]),
    "annotated": ({**STRING, "title": "t", "default": {"if": 1}, "x-a": 1, "format": "path"}, ["a"]),
    "length": ({**STRING, "minLength": 2, "maxLength": 3}, ["🦙🦙", "\n\\é"]),
    "long": ({**STRING, "maxLength": 100_000}, ["a" * 300]),
    "even length": (matching("^(ab|é🦙)+$", minLength=3, maxLength=7), ["abé🦙", "ababab"]),
    "negated classes": (matching(r"^\D\W\S[^\w\s].$"), ["é-é!世"]),
    "unanchored": (matching(r"\d{2}", maxLength=4), ["a12b"]),
    "lookahead": (matching(r"^(?=.*\d)(?=.*[A-Z])(?!.*00).{4,8}$"), ["aB3d"]),
    "decimal": (matching(r"^(?!^[-+.]*$)[+-]?0*\d*\.?\d*$"), ["-1.50", ".5"]),
    "safe integer": ({**INTEGER, "minimum": -SAFE, "maximum": SAFE}, [-SAFE, 0, SAFE]),
    "unsigned": ({**INTEGER, "exclusiveMinimum": 2**64 - 3, "maximum": 2**64 - 1}, [2**64 - 2, 2**64 - 1]),
    "unit": ({**NUMBER, "minimum": 0, "exclusiveMaximum": 1}, [0, 0.0, 1e-05, 0.9999999999999999]),
    "huge": ({**NUMBER, "minimum": 1e30, "maximum": 1.7976931348623157e308}, [1e30, 2.5e300]),
    "old bounds": ({**DRAFT_4, **INTEGER, "minimum": 1, "exclusiveMinimum": True, "maximum": 2}, [2]),
    "multiple": (
        {**INTEGER, "allOf": [{"multipleOf": 4}, {"multipleOf": 6}], "minimum": -30},
        [-24, 0, 1200],
    ),
    "quarters": ({**NUMBER, "multipleOf": 0.25, "maximum": 10}, [-0.75, 2.5, 10.0, 3]),
    # In the forms that zod writes.
    "zod email": (
        matching(
            r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
            format="email",
        ),
        ["ada.l@example.org"],
    ),
    "zod duration": (
        matching(
            r"^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$",
            format="duration",
        ),
        ["P2W", "P1DT30M"],
    ),
    "zod local time": (matching(r"^(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d)?$", format="time"), ["23:59"]),
    "zod optional": ({"anyOf": [{"not": {}}, STRING]}, ["a"]),
    "zod affixes": (
        {**STRING, "allOf": [{"pattern": r"^a\-.*"}, {"pattern": ".*b$"}], "maxLength": 30},
        ["a-b", "a-xb"],
    ),
}
