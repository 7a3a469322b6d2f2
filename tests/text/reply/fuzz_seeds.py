"""Writes first inputs for reply_fuzz into FOLDER/reply."""

import sys
from pathlib import Path

ARGUMENTS = r"""{"s": "é\n\ud83e\udd99", 'a': [True, -1.5e3, null,], "o": {}}"""
PARAMETERS = "".join(
    f"<parameter={name}>\n{value}\n</parameter>\n"
    for name, value in [("s", "a"), ("o", ARGUMENTS), ("maybe", "None")]
)
# In the order of the styles.
CALLS = [
    f'<tool_call>\n{{"name": "f", "arguments": {ARGUMENTS}}}\n</tool_call>',
    f"<tool_call>\n<function=f>\n{PARAMETERS}</function>\n</tool_call>",
    f'<|python_tag|>{{"type": "function", "parameters": {ARGUMENTS}, "name": "f"}}',
]
TOKENS = {
    "<think>": "\1",
    "</think>": "\2",
    "<tool_call>": "\3",
    "<|python_tag|>": "\3",
    "</tool_call>": "\4",
}
MAY_THINK, HAS_TOKENS = 3, 72


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    seeds = [(0, ARGUMENTS), (2, r'{"name": "g", "parameters": "{\"s\": \"\\n\"}"}')]
    for style, call in enumerate(CALLS):
        text = f"<think>\nPerhaps {call}\n</think>\n\n{call}\n{call} Done."
        seeds += [(style, call), (style + MAY_THINK, text)]
        for tag, token in TOKENS.items():
            text = text.replace(tag, token)
        seeds.append((style + MAY_THINK + HAS_TOKENS, text))
    for index, (choice, text) in enumerate(seeds):
        (folder / f"{index}.txt").write_bytes(bytes([choice, index]) + text.encode())


if __name__ == "__main__":
    main(Path(sys.argv[1], "reply"))
