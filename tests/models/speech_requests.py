"""Transcriptions through LLMEngine, in f32, by way of speech_probe.cpp."""

import json
import subprocess
from dataclasses import dataclass

from support.programs import helper


@dataclass
class Answer:
    deltas: list

    def __post_init__(self):
        last = self.deltas[-1]
        self.finish_reason, self.error, self.language = last["finish_reason"], last["error"], last["language"]
        self.text = "".join(delta["text"] for delta in self.deltas)
        self.tokens = [delta["token"] for delta in self.deltas if delta["token"] is not None]
        self.segments = [tuple(segment) for delta in self.deltas for segment in delta["segments"]]
        assert not any(delta["finish_reason"] for delta in self.deltas[:-1])


def transcribe_all(model, requests, **options):
    """The answers, and what the engine did."""
    task = json.dumps({"model": model, "requests": requests, **options}, default=str)
    done = subprocess.run([helper("speech_probe")], input=task, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["held_blocks"] == 0
    return [Answer(deltas) for deltas in result.pop("answers")], result | {"log": done.stderr}


def transcribe(model, audio, **request):
    return transcribe_all(model, [{"audio": audio, **request}])[0][0]
