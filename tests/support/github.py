"""A stand-in for GitHub's REST API, on loopback: commits, trees and blobs, with their documented errors."""

import base64
import hashlib
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

FOLDER = "040000"
_ROUTE = re.compile(r"/(repos/[^/]+/[^/]+|repositories/\d+)/(commits|git/trees|git/blobs)/(.+)")


@dataclass(frozen=True)
class Entry:
    content: str | bytes
    mode: str = "100644"


def executable(content):
    return Entry(content, "100755")


def symlink(target):
    return Entry(target, "120000")


def submodule():
    return Entry("", "160000")


@dataclass(frozen=True)
class GitHubRequest:
    path: str
    headers: dict


@dataclass
class _Repository:
    id: int
    name: str
    token: str | None
    refs: dict = field(default_factory=dict)
    commits: dict = field(default_factory=dict)
    trees: dict = field(default_factory=dict)
    blobs: dict = field(default_factory=dict)

    def store(self, files):
        items, folders = [], {}
        for path, entry in files.items():
            name, _, rest = path.partition("/")
            if rest:
                folders.setdefault(name, {})[rest] = entry
            else:
                items.append({"path": name, **self._leaf(entry if isinstance(entry, Entry) else Entry(entry))})
        items += [{"path": name, "mode": FOLDER, "type": "tree", "sha": self.store(folders[name])} for name in folders]
        items.sort(key=lambda item: item["path"])
        sha = _sha("tree", json.dumps(items).encode())
        self.trees[sha] = items
        return sha

    def _leaf(self, entry):
        if entry == submodule():
            return {"mode": entry.mode, "type": "commit", "sha": "5" * 40}
        content = entry.content.encode() if isinstance(entry.content, str) else entry.content
        sha = _sha("blob", content)
        self.blobs[sha] = content
        return {"mode": entry.mode, "type": "blob", "sha": sha, "size": len(content)}

    def commit(self, ref):
        return ref if ref in self.commits else self.refs.get("main" if ref == "HEAD" else ref)

    def walk(self, sha, prefix=""):
        for item in self.trees[sha]:
            yield item | {"path": prefix + item["path"]}
            if item["mode"] == FOLDER:
                yield from self.walk(item["sha"], f"{prefix}{item['path']}/")


class GitHubServer:
    """Each repository's default branch is `main`.

    `tokens` are the tokens that it knows. `remaining` is what is left of the rate limit, which resets in an hour;
    a recursive listing is cut off at `max_tree_entries`.
    """

    def __init__(self, tokens=("test-token",)):
        self.tokens = set(tokens)
        self.remaining = 5000
        self.max_tree_entries = 100_000
        self.requests = []
        self._repositories = {}
        self._failure = None
        self._holds = []
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def publish(self, name, files, ref="main", private_to=None):
        """Points `ref` of `owner/repo` at a new commit that holds just `files`, and returns the commit's SHA.

        A file is text, bytes, `executable(...)`, `symlink(...)` or `submodule()`. `private_to` is a token.
        """
        with self._lock:
            repository = self._repositories.get(f"repos/{name.lower()}")
            if repository is None:
                repository = _Repository(len(self._repositories) + 1, name.lower(), private_to)
                self._repositories[f"repos/{repository.name}"] = repository
                self._repositories[f"repositories/{repository.id}"] = repository
            tree = repository.store(files)
            commit = _sha("commit", f"{tree} {len(repository.commits)}".encode())
            repository.commits[commit], repository.refs[ref] = tree, commit
            return commit

    def rename(self, old, new):
        repository = self._repositories[f"repos/{new}"] = self._repositories[f"repos/{old}"]
        repository.name = new

    @contextmanager
    def failing(self, status=500, message="Server Error", headers=None, matching=""):
        """Requests whose path holds `matching` get this answer."""
        self._failure = matching, _error(status, message, headers)
        try:
            yield
        finally:
            self._failure = None

    @contextmanager
    def holding(self, matching=""):
        """Requests whose path holds `matching` are recorded, and get no reply until the block ends."""
        hold = matching, threading.Event()
        self._holds.append(hold)
        try:
            yield
        finally:
            self._holds.remove(hold)
            hold[1].set()

    def _answer(self, target, headers):
        self.requests.append(GitHubRequest(target, headers))
        for matching, released in list(self._holds):
            if matching in target:
                released.wait()
        if (failure := self._failure) and failure[0] in target:
            return failure[1]
        token = headers.get("authorization", "").removeprefix("Bearer ") or None
        if token and token not in self.tokens:
            return _error(401, "Bad credentials")
        if "user-agent" not in headers:
            return _error(403, "Request forbidden by administrative rules.")
        with self._lock:
            if self.remaining == 0:
                status, extra, body = _error(403, "API rate limit exceeded for 127.0.0.1.")
            else:
                status, extra, body = self._route(target, headers, token)
                self.remaining -= not (status == 304 and token)  # a 304 is free only with a token
            limits = {"x-ratelimit-remaining": self.remaining, "x-ratelimit-reset": int(time.time()) + 3600}
        return status, extra | limits, body

    def _route(self, target, headers, token):
        path, _, query = target.partition("?")
        route = _ROUTE.fullmatch(path)
        repository = route and self._repositories.get(route[1].lower())
        if not repository or repository.token not in (None, token):
            return _error(404, "Not Found")
        home = f"repositories/{repository.id}"
        if route[1].lower() not in (home, f"repos/{repository.name}"):
            return _error(301, "Moved Permanently", {"Location": self.url + target.replace(route[1], home, 1)})
        name = unquote(route[3])
        match route[2]:
            case "commits":
                return _commit(repository, name, headers)
            case "git/trees":
                return self._tree(repository, name, "recursive" in parse_qs(query))
        return _blob(repository, name, headers)

    def _tree(self, repository, name, recursive):
        sha = repository.commits.get(repository.commit(name), name)
        if sha not in repository.trees:
            return _error(404, "Not Found")
        items = list(repository.walk(sha)) if recursive else repository.trees[sha]
        shown = items[: self.max_tree_entries] if recursive else items
        return _json(200, {"sha": sha, "tree": shown, "truncated": len(shown) < len(items)})


def _commit(repository, ref, headers):
    sha = repository.commit(ref)
    if sha is None:
        return _error(422, f"No commit found for SHA: {ref}")
    if headers.get("accept") != "application/vnd.github.sha":
        return _json(200, {"sha": sha})
    etag = f'"{sha}"'
    return (304, {"ETag": etag}, b"") if headers.get("if-none-match") == etag else (200, {"ETag": etag}, sha.encode())


def _blob(repository, sha, headers):
    content = repository.blobs.get(sha)
    if content is None:
        return _error(404, "Not Found")
    if headers.get("accept") == "application/vnd.github.raw+json":
        return 200, {}, content
    return _json(200, {"sha": sha, "encoding": "base64", "content": base64.encodebytes(content).decode()})


def _sha(kind, content):
    return hashlib.sha1(f"{kind} {len(content)}\0".encode() + content).hexdigest()


def _json(status, document, headers=None):
    return status, {"Content-Type": "application/json; charset=utf-8", **(headers or {})}, json.dumps(document).encode()


def _error(status, message, headers=None):
    return _json(status, {"message": message, "status": str(status)}, headers)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.answer(self.path, {k.lower(): v for k, v in self.headers.items()})
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
