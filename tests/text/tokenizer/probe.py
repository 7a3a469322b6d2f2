"""Drives Triga's tokenizer through tokenizer_probe."""

import json
import subprocess

from support.programs import helper


class Probe:
    """The tokenizer of a folder or a GGUF file. Use it in a `with` block."""

    def __init__(self, path):
        command = [helper("tokenizer_probe"), path]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        description = self._read()
        self.size, self.end_of_sequence_ids = description["size"], description["end_of_sequence_ids"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def encode(self, text, **options):
        return self._ask(text=text, **options)

    def decode(self, ids, keep_special=True):
        return self._ask(ids=ids, keep_special=keep_special)

    def _ask(self, **request):
        self._process.stdin.write(json.dumps(request, ensure_ascii=False).encode() + b"\n")
        self._process.stdin.flush()
        return self._read()

    def _read(self):
        line = self._process.stdout.readline()
        assert line, f"the probe ended with status {self._process.wait()}"
        return json.loads(line)


def probe_of(oracle, folder):
    """Saves a `tokenizers` Tokenizer in the folder, and opens it with Triga."""
    oracle.save(str(folder / "tokenizer.json"))
    return Probe(folder)
