"""Drives Triga's grammars through grammar_probe."""

import json
import subprocess

from support.programs import helper


class RefusedError(Exception):
    pass


class Probe:
    """Use it in a `with` block."""

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([helper("grammar_probe")], **pipes)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def walks(self, schema, count):
        """The texts of those random walks that finished."""
        return self._ask(schema, walks=count)["walks"]

    def accepted(self, schema, texts):
        """Those of the texts that are whole answers."""
        verdicts = self._ask(schema, texts=texts)["accepted"]
        return [text for text, verdict in zip(texts, verdicts, strict=True) if verdict]

    def _ask(self, schema, **request):
        self._process.stdin.write(json.dumps({"schema": json.dumps(schema), **request}).encode() + b"\n")
        self._process.stdin.flush()
        line = self._process.stdout.readline()
        assert line, f"the probe ended with status {self._process.wait()} on {schema}"
        reply = json.loads(line)
        if "error" in reply:
            raise RefusedError(reply["error"])
        return reply
