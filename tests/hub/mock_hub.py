"""A Hugging Face hub on loopback, with the routes that huggingface_hub uses, and faults on request."""

import hashlib
import json
import re
import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE_SIZE = 4


def is_lfs(path):
    return path.endswith((".safetensors", ".gguf", ".bin"))


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def hash_of(path, content):
    return hashlib.sha256(content).hexdigest() if is_lfs(path) else blob_id(content)


def commit_of(files):
    return blob_id(repr(sorted((path, blob_id(content)) for path, content in files.items())).encode())


def tree_entry(path, content):
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob_id(content)}
    if is_lfs(path):
        lfs = {"oid": hash_of(path, content), "size": len(content), "pointerSize": 134}
        entry |= {"oid": blob_id(b"a pointer"), "lfs": lfs}
    return entry


@dataclass
class Request:
    subject: str  # "info", "tree", or the path of a file
    offset: int
    authorization: str | None


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    pause_at: int | None = None  # after this many bytes, the connection is cut...
    resume: threading.Event | None = None  # ...or else waits for this


# A fault is a function from the right reply to the one that is sent.
def cut(after):
    return lambda reply: replace(reply, pause_at=after)


def hold(after, until):
    return lambda reply: replace(reply, pause_at=after, resume=until)


def flip_a_byte(reply):
    return replace(reply, body=reply.body[:-1] + bytes([reply.body[-1] ^ 1]))


def answer(status, body=b"", headers=None):
    return lambda _: Reply(status, body, headers or {})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        reply = self.server.reply_to(self.path, self.headers)
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: reply.pause_at])
        if reply.resume:
            self.server.holding.set()
            reply.resume.wait(60)
            self.wfile.write(reply.body[reply.pause_at :])
        elif reply.pause_at is not None:
            self.close_connection = True

    def log_message(self, *_):
        pass


class MockHub(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.heads = {}  # repository -> commit
        self.commits = {}  # commit -> {path: content}
        self.faults = defaultdict(deque)
        self.requests = []
        self.token = None  # if set, every request needs it
        self.cdn = None  # another MockHub, to which LFS files are redirected
        self.honours_ranges = True
        self.edit_entry = lambda entry: entry
        self.holding = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on faults, as they should."""

    def publish(self, repository, files):
        commit = commit_of(files)
        self.heads[repository.lower()], self.commits[commit] = commit, files
        return commit

    def spoil(self, subject, *faults):
        """Each of the next requests for the subject gets one of the faults."""
        self.faults[subject].extend(faults)

    def offsets(self, path):
        return [request.offset for request in self.requests if request.subject == path]

    def fetched(self):
        return {request.subject for request in self.requests} - {"info", "tree"}

    def reply_to(self, target, headers):
        url = urlsplit(target)
        offset = int(headers.get("Range", "bytes=0-")[len("bytes=") : -1])
        if route := re.fullmatch(r"/api/models/([^/]+/[^/]+)/revision/main", url.path):
            subject, reply = "info", self.info(route[1])
        elif route := re.fullmatch(r"/api/models/[^/]+/[^/]+/tree/(\w+)", url.path):
            subject, reply = "tree", self.tree(route[1], url)
        else:
            route = re.fullmatch(r"/[^/]+/[^/]+/resolve/(\w+)/(.+)", url.path)
            subject = unquote(route[2])
            reply = self.file(route[1], subject, offset, url)
        self.requests.append(Request(subject, offset, headers["Authorization"]))
        if self.token and headers["Authorization"] != f"Bearer {self.token}":
            return Reply(401, b"{}", {"X-Error-Message": "Invalid credentials"})
        return self.faults[subject].popleft()(reply) if self.faults[subject] else reply

    def info(self, repository):
        if repository.lower() not in self.heads:
            return Reply(401, b"{}", {"X-Error-Code": "RepoNotFound"})
        return Reply(body=json.dumps({"sha": self.heads[repository.lower()]}).encode())

    def tree(self, commit, url):
        query = parse_qs(url.query)
        assert query["recursive"] == ["true"]
        entries = [{"type": "directory", "path": "onnx", "size": 0, "oid": "0" * 40}]
        entries += [self.edit_entry(tree_entry(*file)) for file in self.commits[commit].items()]
        end = int(query.get("cursor", [0])[0]) + PAGE_SIZE
        link = {"Link": f'<{self.url}{url.path}?recursive=true&cursor={end}>; rel="next"'}
        page = json.dumps(entries[end - PAGE_SIZE : end]).encode()
        return Reply(body=page, headers=link if end < len(entries) else {})

    def file(self, commit, path, offset, url):
        if self.cdn and is_lfs(path):
            self.cdn.commits = self.commits
            return Reply(302, b"Found", {"Location": f"{self.cdn.url}{url.path}?signature=private"})
        content = self.commits[commit][path]
        if offset == 0 or not self.honours_ranges:
            return Reply(body=content)
        span = f"bytes {offset}-{len(content) - 1}/{len(content)}"
        return Reply(206, content[offset:], {"Content-Range": span})
