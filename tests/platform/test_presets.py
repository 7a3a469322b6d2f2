"""The presets and the vcpkg manifest keep up with the build. Nothing here runs vcpkg."""

import json
import re
import subprocess

from support.programs import ROOT

PRESETS = json.loads((ROOT / "CMakePresets.json").read_text())["configurePresets"]
BUILD_FILES = [ROOT / "CMakeLists.txt", *(ROOT / "cmake").glob("*.cmake")] + [
    path for folder in ("src", "tests", "bench") for path in (ROOT / folder).rglob("CMakeLists.txt")
]
BUILD_TEXT = "\n".join(path.read_text() for path in BUILD_FILES)
# vcpkg's port for what the build looks for, where that is not its name in small letters.
PORTS = {
    "Boost": "boost-beast",
    "LIBJPEG": "libjpeg-turbo",
    "PkgConfig": "pkgconf",
    "VORBISFILE": "libvorbis",
    "nlohmann_json": "nlohmann-json",
    **dict.fromkeys(["Threads", "triga"]),
}


def test_cmake_reads_the_presets():
    listing = subprocess.check_output(["cmake", "--list-presets=all"], cwd=ROOT, text=True)
    for preset in PRESETS:
        assert listing.count(f'"{preset["name"]}"') == (0 if preset.get("hidden") else 2)


def test_presets_name_only_options_and_files_that_exist():
    text = json.dumps(PRESETS)
    for option in re.findall(r"TRIGA_\w+", text):
        assert re.search(rf"(option|set)\({option}\s", BUILD_TEXT), option
    for file in re.findall(r"\$\{sourceDir\}/(cmake/[^\"]+)", text):
        assert (ROOT / file).is_file()


def test_the_manifest_has_each_library_that_the_build_requires():
    manifest = json.loads((ROOT / "vcpkg.json").read_text())
    entries = [entry for part in (manifest, *manifest["features"].values()) for entry in part["dependencies"]]
    ports = {entry if isinstance(entry, str) else entry["name"] for entry in entries}
    required = re.findall(r"(?:find_package|pkg_check_modules)\((\w+)[^)]* REQUIRED", BUILD_TEXT)
    assert required
    assert {PORTS.get(name, name.lower()) for name in required} - {None} <= ports
