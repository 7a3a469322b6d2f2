"""A folder under src/ includes only from the layers below it, and the public headers only from each other."""

import re

from support.programs import ROOT

LAYERS = [
    *("base", "platform", "hub", "formats", "text", "media", "graph", "devices"),
    *("placement", "models", "probe", "engine", "diagnose", "capi", "server", "cli"),
]
# Lower layers that a layer must still know nothing of.
UNKNOWN_TO = {
    "formats": {"hub"},
    "text": {"hub"},
    "media": {"hub", "formats", "text"},
    "graph": {"platform", "hub", "formats", "text", "media"},
    "devices": {"hub", "formats", "text", "media"},
    "placement": {"hub", "formats", "text", "media"},
    "models": {"platform", "hub", "text", "devices", "placement"},
    "probe": {"hub", "text"},
    "engine": {"probe"},
}
PLAIN_DATA = {f"triga/{name}.h" for name in ("chat", "error", "export", "log", "options", "token")}
# Each GPU target has its own, which the build puts on the include path.
BY_TARGET = {"gpu_intrinsics.h", "vendor_api.h"}


def includes(folder):
    for path in folder.rglob("*"):
        if path.suffix in (".h", ".cpp", ".cu"):
            for included in re.findall(r'^#include (["<].*?)[">]', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT), included


def test_every_folder_is_a_layer():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(LAYERS)


def test_a_layer_includes_only_those_below_it():
    for rank, layer in enumerate(LAYERS):
        allowed = set(LAYERS[: rank + 1]) - UNKNOWN_TO.get(layer, set())
        if "engine" in allowed:
            allowed.add("triga")
        for path, included in includes(ROOT / "src" / layer):
            if included.startswith('"') and included[1:] not in PLAIN_DATA | BY_TARGET:
                assert included[1:].split("/")[0] in allowed, f"{path} includes {included[1:]}"


def test_only_the_vendors_folders_include_their_headers():
    for path, included in includes(ROOT / "src"):
        if re.match(r'<(cuda|cublas|hip/)|"vendor_api', included):
            assert re.match(r"src/devices/gpu/(cuda|hip|vendor)/", str(path)), (
                f"{path} includes {included[1:]}"
            )


def test_public_headers_need_only_the_standard_library():
    for path, included in includes(ROOT / "include"):
        assert re.fullmatch(r'"triga/\w+\.h|<[a-z_]+|<(std\w+|string)\.h', included), (
            f"{path} includes {included[1:]}"
        )
