"""Writes first inputs for tokenizer_fuzz into FOLDER/tokenizer. Run it with PYTHONPATH=tests."""

import json
import sys
from pathlib import Path

from text.tokenizer.styles import GGUF_KEYS, STYLES, style, write_gguf

TEXT = "<s> the  hen's 1234\r\n\te\u0301\u0323 ½ 世🦙 <|im_end|> then<think>\n\n</s>"
MERGES = [["t", "h"], ["h", "e"], ["th", "e"], ["Ġ", "the"], ["▁", "the"], ["▁", "▁"]]
PIECES = ["<unk>", "<s>", "</s>", *"then1Ġ▁ĊÃ©", "<0x0A>", "<0xC2>", "<0xBD>", *map("".join, MERGES)]


def main(folder):
    """The vocabularies are tiny, so that most mutations fall on the structure around them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in STYLES:
        document = json.loads(style(name).to_str())
        document["model"] |= {"vocab": {piece: index for index, piece in enumerate(PIECES)}, "merges": MERGES}
        document["added_tokens"] = document["added_tokens"][1:6:2]
        document["added_tokens"][-1] |= {"normalized": True, "lstrip": True, "single_word": True}
        (folder / f"{name}.json").write_text(f"{json.dumps(document, ensure_ascii=False)}\0{TEXT}", "utf-8")

    vocabulary = {
        "tokens": PIECES,
        "token_type": [2, 3, 4] + [1] * (len(PIECES) - 3),
        "scores": [-float(index) for index in range(len(PIECES))],
        "merges": [" ".join(pair) for pair in MERGES],
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    for name, (architecture, keys) in (GGUF_KEYS | {"phi3": ("phi3", {"model": "llama"})}).items():
        write_gguf(folder / f"{name}.gguf", architecture, vocabulary | keys | {"text": TEXT})


if __name__ == "__main__":
    main(Path(sys.argv[1], "tokenizer"))
