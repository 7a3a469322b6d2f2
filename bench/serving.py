"""Measures `triga serve` over HTTP. Each figure is a ratio of two timings that take turns."""

import argparse
import contextlib
import itertools
import json
import random
import selectors
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BLOCK_TOKENS = 32
CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
# Each is one token in the usual vocabularies.
WORDS = "the of and to in is was for on with as by at from that this not are but have one all time day"


class Failure(Exception):
    """The run did not go as the measurement assumes, so its figure would mislead."""


class Call:
    """A request in flight. It only notes what arrives and when, to leave the cores to the server."""

    def __init__(self, port: int, path: str, body: Json) -> None:
        content = json.dumps(body).encode()
        head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nConnection: close\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        self.arrivals: list[tuple[float, bytes]] = []
        self.ended = False
        self.start = time.perf_counter()
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.sendall(head.encode() + content)

    def receive(self) -> None:
        if data := self.socket.recv(1 << 16):
            self.arrivals.append((time.perf_counter(), data))
        else:
            self.ended = True

    @property
    def end(self) -> float:
        return self.arrivals[-1][0]

    @cached_property
    def body(self) -> bytes:
        head, _, rest = b"".join(data for _, data in self.arrivals).partition(b"\r\n\r\n")
        if not head.startswith(b"HTTP/1.1 200"):
            raise Failure(f"the server refused a request: {rest.decode(errors='replace')}")
        if b"transfer-encoding: chunked" not in head.lower():
            return rest
        chunks = []
        while rest:
            size, _, rest = rest.partition(b"\r\n")
            chunks.append(rest[: int(size, 16)])
            rest = rest[int(size, 16) + 2 :]
        return b"".join(chunks)

    @cached_property
    def timings(self) -> Json:
        """The server's own counts and times, from the chunk that finishes a stream."""
        for line in reversed(self.body.splitlines()):
            if line.startswith(b"data: {") and "timings" in (event := json.loads(line[len("data: ") :])):
                return dict(event["timings"])
        raise Failure(f"a stream did not finish: {self.body[-300:]!r}")


def receive_until(done: Callable[[], bool], calls: Sequence[Call]) -> None:
    with selectors.DefaultSelector() as selector:
        for call in calls:
            selector.register(call.socket, selectors.EVENT_READ, call)
        while not done():
            if not selector.get_map():
                raise Failure(f"a stream ended early: {calls[0].body[-300:]!r}")
            for key, _ in selector.select():
                key.data.receive()
                if key.data.ended:
                    selector.unregister(key.fileobj)
                    key.data.socket.close()


def finish(*calls: Call) -> None:
    receive_until(lambda: all(call.ended for call in calls), calls)


@dataclass
class Rig:
    """A running server, and `triga bench` on the same model with the same options."""

    options: argparse.Namespace
    port: int
    chance: random.Random

    def stream(self, path: str, **fields: Any) -> Call:
        return Call(self.port, path, {"model": self.options.model, "stream": True, **fields})

    def complete(self, path: str, **fields: Any) -> Call:
        finish(call := self.stream(path, **fields))
        return call

    def tokenize(self, text: str) -> list[int]:
        finish(call := Call(self.port, "/tokenize", {"model": self.options.model, "prompt": text}))
        return list(json.loads(call.body)["tokens"])

    def fresh_words(self, count: int) -> str:
        return " ".join(self.chance.choices(WORDS.split(), k=count))

    def fresh_ids(self, count: int) -> list[int]:
        return self.tokenize(self.fresh_words(count))[:count]

    def bench(self, *args: object) -> Json:
        command = [self.options.program, "bench", *model_arguments(self.options), "-r", 1, "--json", *args]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode != 0:
            raise Failure(f"triga bench failed: {done.stderr}")
        return dict(json.loads(done.stdout))


@dataclass
class Sample:
    case: str
    unit: str
    measured: float
    baseline: float


def many_clients(rig: Rig) -> Iterator[Sample]:
    """Streams at once, from the first connection to the last byte, against `triga bench --parallel`."""
    clients, depth, tokens = rig.options.clients, rig.options.depth, rig.options.tokens
    # With all but its last token cached, a prompt leaves the server exactly the steps that bench times.
    prompts = [rig.fresh_ids(depth + 1) for _ in range(clients)]
    finish(*(rig.stream(COMPLETIONS, prompt=prompt, max_tokens=1) for prompt in prompts))

    def served_speed(**sampling: Any) -> float:
        fields = {"max_tokens": tokens, "ignore_eos": True, **sampling}
        calls = [rig.stream(COMPLETIONS, prompt=prompt, **fields) for prompt in prompts]
        finish(*calls)
        for call in calls:
            if (call.timings["cached_tokens"], call.timings["generated_tokens"]) != (depth, tokens):
                raise Failure(f"expected {depth} cached tokens and {tokens} generated: {call.timings}")
        return float(clients * tokens / (max(call.end for call in calls) - calls[0].start))

    sampled = served_speed()
    baseline = rig.bench("-p", 0, "-n", tokens, "--depth", depth, "--parallel", clients)["decoding_speed"]
    greedy = served_speed(temperature=0)
    yield Sample(f"{clients} clients, default sampling / bench", "tokens/s", sampled, baseline)
    yield Sample(f"{clients} clients, greedy / bench", "tokens/s", greedy, baseline)


def repeated_prompt(rig: Rig) -> Iterator[Sample]:
    """Time to the first token of a chat, template and tokenizer included: the second time, and the first."""

    def first_token(words: str) -> Call:
        # The words come first, or a template's own system message would be cached in the cold run too.
        messages = [{"role": "system", "content": words}, {"role": "user", "content": "Go on."}]
        return rig.complete(CHAT, messages=messages, max_tokens=1)

    template_tokens = first_token(rig.fresh_words(1)).timings["prompt_tokens"] - 1
    words = rig.fresh_words(rig.options.prompt_tokens - template_tokens)
    cold, repeated = first_token(words), first_token(words)
    if cold.timings["cached_tokens"] != 0:
        raise Failure(f"a fresh prompt was cached: {cold.timings}")
    case = f"first token of {rig.options.prompt_tokens}, repeated / cold"
    yield Sample(case, "s", repeated.end - repeated.start, cold.end - cold.start)


def fresh_schemas(rig: Rig) -> dict[str, Json]:
    """Schemas that the server has not seen, each too long to be finished within the tokens asked for."""
    chance = rig.chance

    def record(*values: Json) -> Json:
        names = [f"{rig.fresh_words(1)}_{number}" for number in chance.sample(range(100), len(values))]
        properties = dict(zip(names, values, strict=True))
        return {"type": "object", "properties": properties, "required": names, "additionalProperties": False}

    def array(items: Json, least: int = rig.options.tokens, **bounds: int) -> Json:
        return {"type": "array", "items": items, "minItems": least, **bounds}

    def bounded_string() -> Json:
        return {"type": "string", "minLength": chance.randint(1, 8), "maxLength": chance.randint(12, 80)}

    def integer() -> Json:
        return {"type": "integer", "minimum": -chance.randint(0, 999), "maximum": chance.randint(1, 99999)}

    node = {"$ref": "#/$defs/node"}
    label = {"anyOf": [{"type": "string", "maxLength": chance.randint(4, 12)}, {"type": "null"}]}
    kind = {"enum": chance.sample(WORDS.split(), 4)}
    tree = record(kind, record(label, {"type": "boolean"}), array(node, 0, maxItems=2))
    return {
        "strings": record(array(record({"type": "string"}, {"type": "string"}))),
        "bounded strings": record(array(record(*(bounded_string() for _ in range(8))))),
        "numbers": record(array(record(integer(), array(integer(), 4, maxItems=6), {"type": "number"}))),
        "nesting": record(array(node)) | {"$defs": {"node": tree}},
    }


def under_a_schema(rig: Rig) -> Iterator[Sample]:
    """One stream's speed. Only reading the prompt is left out, so compiling the schema counts."""

    def speed(**fields: Any) -> float:
        call = rig.complete(
            CHAT,
            messages=[{"role": "user", "content": "Answer in JSON."}],
            chat_template_kwargs={"enable_thinking": False},  # reasoning is not held to the schema
            max_tokens=rig.options.tokens,
            seed=rig.chance.getrandbits(31),
            **fields,
        )
        if call.timings["generated_tokens"] != rig.options.tokens:
            raise Failure(f"an answer ended early: {call.timings}")
        return float((rig.options.tokens - 1) / (call.end - call.start - call.timings["prompt_time"]))

    for name, schema in fresh_schemas(rig).items():
        free = speed(ignore_eos=True)
        held = speed(response_format={"type": "json_schema", "json_schema": {"name": "s", "schema": schema}})
        yield Sample(f"schema of {name} / free", "tokens/s", held, free)


def behind_a_long_prompt(rig: Rig) -> Iterator[Sample]:
    """A stream's longest wait while another prompt is read, against that prompt's deepest chunk alone."""
    length, chunk = rig.options.prompt_tokens, rig.options.chunk_tokens
    long_prompt, short_prompt = rig.fresh_ids(length), rig.fresh_ids(4)
    # Always a whole word: a token that is part of a character is held back, which would look like a stall.
    bias = {str(short_prompt[-1]): 100}
    stream = rig.stream(COMPLETIONS, prompt=short_prompt, max_tokens=length, logit_bias=bias)
    receive_until(lambda: len(stream.arrivals) >= 8, [stream])
    first = len(stream.arrivals) - 1
    reading = rig.stream(COMPLETIONS, prompt=long_prompt, max_tokens=1)
    receive_until(lambda: reading.ended and stream.end > reading.end, [stream, reading])
    stream.socket.close()
    if reading.timings["cached_tokens"] != 0:
        raise Failure(f"a fresh prompt was cached: {reading.timings}")
    gap = max(later[0] - earlier[0] for earlier, later in itertools.pairwise(stream.arrivals[first:]))
    speed = rig.bench("-p", chunk, "-n", 0, "--depth", length - chunk)["prefill_speed"]
    yield Sample(f"longest gap behind {length} tokens / a chunk of {chunk}", "s", gap, chunk / speed)


MEASUREMENTS = {
    "clients": many_clients,
    "cache": repeated_prompt,
    "schema": under_a_schema,
    "stall": behind_a_long_prompt,
}


def model_arguments(options: argparse.Namespace) -> list[object]:
    threads = ["--threads", options.threads] if options.threads else []
    return [options.model, "--block-size", BLOCK_TOKENS, "--max-batch-tokens", options.chunk_tokens, *threads]


@contextlib.contextmanager
def serving(options: argparse.Namespace) -> Iterator[Rig]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    context = max(options.prompt_tokens, options.depth) + options.tokens + 2 * BLOCK_TOKENS
    command = [options.program, "serve", *model_arguments(options), "--port", port, "--log", "warn"]
    command += ["--max-num-seqs", max(options.clients, 2), "--max-model-len", context]
    with subprocess.Popen(list(map(str, command))) as server:
        try:
            while not is_listening(port):
                if server.poll() is not None:
                    raise Failure("the server did not start")
                time.sleep(0.1)
            rig = Rig(options, port, random.Random(options.seed))
            rig.complete(COMPLETIONS, prompt=rig.fresh_ids(BLOCK_TOKENS), max_tokens=4)  # loads the weights
            yield rig
        finally:
            server.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def print_table(samples: Sequence[Sample]) -> None:
    """Medians over the rounds. Each ratio is taken within its round, so the machine's drift cancels."""
    print("| case | measured | baseline | ratio | least | greatest |\n|---|---|---|---|---|---|")
    for case, unit in dict.fromkeys((sample.case, sample.unit) for sample in samples):
        rounds = [sample for sample in samples if sample.case == case]
        measured = statistics.median(sample.measured for sample in rounds)
        baseline = statistics.median(sample.baseline for sample in rounds)
        ratios = [sample.measured / sample.baseline for sample in rounds]
        print(
            f"| {case} | {measured:.4g} {unit} | {baseline:.4g} {unit} "
            f"| {statistics.median(ratios):.3f} | {min(ratios):.3f} | {max(ratios):.3f} |"
        )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("program", type=Path, help="the triga program")
    parser.add_argument("model")
    parser.add_argument("--only", choices=MEASUREMENTS, nargs="+", default=list(MEASUREMENTS), help="cases")
    parser.add_argument("--rounds", type=int, default=5, help="turns that each pair of timings takes")
    parser.add_argument("--threads", type=int, help="for the server and for bench")
    parser.add_argument("--clients", type=int, default=16, help="streams at once")
    parser.add_argument("--depth", type=int, default=BLOCK_TOKENS, help="tokens before those streams")
    parser.add_argument("--tokens", type=int, default=128, help="in each answer")
    parser.add_argument("--prompt-tokens", type=int, default=2000, help="in a long prompt")
    parser.add_argument("--chunk-tokens", type=int, default=512, help="the server's --max-batch-tokens")
    parser.add_argument("--seed", type=int, default=0, help="of the prompts and the schemas")
    options = parser.parse_args()
    if options.depth % BLOCK_TOKENS != 0:
        parser.error(f"--depth must be a multiple of {BLOCK_TOKENS}, since only whole blocks are cached")
    if options.chunk_tokens > options.prompt_tokens:
        parser.error("--chunk-tokens must not exceed --prompt-tokens")
    return options


def main() -> int:
    options = parse_options()
    samples = []
    try:
        with serving(options) as rig:
            for _, name in itertools.product(range(options.rounds), options.only):
                for sample in MEASUREMENTS[name](rig):
                    progress = f"{sample.case}: {sample.measured:.4g} / {sample.baseline:.4g} {sample.unit}"
                    print(progress, file=sys.stderr)
                    samples.append(sample)
    except (Failure, OSError) as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    print_table(samples)
    return 0


if __name__ == "__main__":
    sys.exit(main())
