"""A target's files are compiled in batches, where one file's private function could take another's call."""

import re
from collections import defaultdict

from support.programs import ROOT

PRIVATE = re.compile(r"^namespace \{\n(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
# A free function, at the start of a line as the project's style has it.
FUNCTION = re.compile(r"^[\w\[][^=(){\n]* [*&]?([a-z_]\w*)\(", re.MULTILINE)
# Each of these files is compiled alone.
ALONE = ("src/formats/families", "src/devices/cpu/isa")


def files_by_target():
    targets = defaultdict(dict)
    for path in (ROOT / "src").rglob("*.cpp"):
        if not any(path.is_relative_to(ROOT / folder) for folder in ALONE):
            target = next(folder for folder in path.parents if (folder / "CMakeLists.txt").exists())
            targets[target][path.relative_to(ROOT)] = path.read_text()
    return targets.values()


def test_no_private_function_has_the_name_of_one_in_a_header():
    headers = (path.read_text() for path in (ROOT / "src").rglob("*.h"))
    shared = {name for text in headers for name in FUNCTION.findall(text)}
    clashes = [
        f"{name} in {path}, which {other} calls"
        for files in files_by_target()
        for path, text in files.items()
        for name in shared & {name for block in PRIVATE.findall(text) for name in FUNCTION.findall(block)}
        for other, other_text in files.items()
        if other != path and re.search(rf"(?<![\w.>:]){name}\(", other_text)
    ]
    assert not clashes
