"""Fetches one pack from GitHub: its commit, that commit's tree, then each blob that is not here yet."""

import asyncio
import hashlib
import json
import posixpath
import re
from collections.abc import Iterable, Mapping, MutableMapping
from dataclasses import dataclass, field
from urllib.parse import quote

from clawplane.operator.packs.api import GitHub, Reply, TooLargeError
from clawplane.operator.packs.layout import (
    MANIFEST,
    MAX_FILE_BYTES,
    MAX_PATH_BYTES,
    SKILL,
    Layout,
    check_sizes,
    manifest_layout,
    skill_layout,
)
from clawplane.operator.packs.model import Pack, PackError, PackFile, PackReference

PACK_SECONDS = 60
CONCURRENT_DOWNLOADS = 4
MAX_LISTING_BYTES = 4 * 1024 * 1024
MAX_LINK_HOPS = 8

_SHA = re.compile(r"[0-9a-f]{40}")
_EXECUTABLE, _LINK, _FOLDER, _SUBMODULE = "100755", "120000", "040000", "160000"
_GARBLED = "the answer is not one that GitHub gives; check the API address, and any proxy on the way"


@dataclass(frozen=True)
class Blob:
    """Bytes that can be referred to weakly, so that packs share them and the last one frees them."""

    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class _Node:
    mode: str
    sha: str
    size: int


_Tree = Mapping[str, _Node]


class PackFetcher:
    """Remembers what it has seen, even in a fetch that failed, so that the next one asks only for the rest."""

    def __init__(self, github: GitHub, reference: PackReference, shared_blobs: MutableMapping[str, Blob]) -> None:
        self._github = github
        self._reference = reference
        self._shared_blobs = shared_blobs
        self._blobs: dict[str, Blob] = {}
        self._repository = f"/repos/{reference.owner}/{reference.repo}"
        self._commit: str | None = None
        self._tree: _Tree = {}
        self._pack: Pack | None = None

    async def fetch(self) -> Pack:
        """Raises PackError. Not to be called again before it returns."""
        try:
            async with asyncio.timeout(PACK_SECONDS):
                commit = await self._current_commit()
                if commit != self._commit:
                    self._tree = await self._pack_tree(commit)
                    self._commit, self._pack = commit, None
                    present = {node.sha for node in self._tree.values()}
                    self._blobs = {sha: blob for sha, blob in self._blobs.items() if sha in present}
                self._pack = self._pack or await self._assemble()
                return self._pack
        except TimeoutError:
            cause = f"fetching it took over {PACK_SECONDS} s; wait, and the operator will go on where it stopped"
        except PackError as error:
            cause = str(error)
        raise PackError(f"{self._reference}: {cause}")

    async def _get(self, path: str, media_type: str, max_bytes: int, etag: str | None = None) -> Reply:
        reply = await self._github.get(self._repository + path, f"application/vnd.github{media_type}", max_bytes, etag)
        if moved := re.match(r"/repositories/\d+(?=/)", reply.moved_to or ""):
            self._repository = moved[0]  # renamed or transferred, and each redirect would cost a request
        return reply

    async def _current_commit(self) -> str:
        ref = self._reference.ref or "HEAD"
        if _SHA.fullmatch(ref.lower()):
            return ref.lower()
        reply = await self._get(f"/commits/{quote(ref)}", ".sha", MAX_FILE_BYTES, etag=self._commit)
        commit = self._commit if reply.unchanged else reply.body.decode(errors="replace").strip()
        if not (commit and _SHA.fullmatch(commit)):
            raise PackError(_GARBLED)
        return commit

    async def _pack_tree(self, commit: str) -> _Tree:
        """One request lists most repositories whole. In a larger one, go down a folder at a time."""
        path = self._reference.path
        try:
            whole = await self._list(commit, recursive=True)
        except TooLargeError:
            sha = commit
            for name in path.split("/"):
                sha = _folder(await self._list(sha, recursive=False), name).sha
            return await self._list(sha, recursive=True)
        _folder(whole, path)
        return {name.removeprefix(f"{path}/"): node for name, node in whole.items() if name.startswith(f"{path}/")}

    async def _list(self, sha: str, *, recursive: bool) -> _Tree:
        query = "?recursive=1" if recursive else ""
        reply = await self._get(f"/git/trees/{sha}{query}", "+json", MAX_LISTING_BYTES)
        try:
            listing = json.loads(reply.body)
            if listing["truncated"]:
                raise TooLargeError("GitHub cut the listing of its folder short; give the pack a smaller folder")
            return {item["path"]: _Node(item["mode"], item["sha"], item.get("size", 0)) for item in listing["tree"]}
        except (ValueError, LookupError, TypeError):
            raise PackError(_GARBLED) from None

    async def _assemble(self) -> Pack:
        layout = await self._layout()
        nodes = {target: await self._file(source) for target, source in layout.sources.items()}
        check_sizes([(layout.sources[target], node.size) for target, node in nodes.items()])
        await self._download(nodes.values())
        files = {
            target: PackFile(self._blobs[node.sha].content, node.mode == _EXECUTABLE) for target, node in nodes.items()
        }
        return Pack(files, layout.directories, layout.config)

    async def _layout(self) -> Layout:
        if MANIFEST in self._tree:
            node = await self._file(MANIFEST)
            check_sizes([(MANIFEST, node.size)])
            return await asyncio.to_thread(manifest_layout, await self._read(node))  # JSON5 can take seconds
        # A submodule is another repository; `git archive` leaves it out too.
        paths = [path for path, node in self._tree.items() if node.mode not in (_FOLDER, _SUBMODULE)]
        if SKILL not in paths:
            raise PackError(f"its folder has neither {MANIFEST} nor {SKILL}; name the folder that holds one")
        return skill_layout(posixpath.basename(self._reference.path), paths)

    async def _file(self, path: str) -> _Node:
        """A symbolic link stands for the file that it points to, which must be in the pack."""
        target = path
        for _ in range(MAX_LINK_HOPS + 1):
            node = self._tree.get(target)
            if node is None or node.mode in (_FOLDER, _SUBMODULE):
                break
            if node.mode != _LINK:
                return node
            if node.size > MAX_PATH_BYTES:
                break
            link = (await self._read(node)).decode(errors="replace")
            target = posixpath.normpath(posixpath.join(posixpath.dirname(target), link))
        if path in self._tree and self._tree[path].mode == _LINK:
            raise PackError(f"{path!r} is a symbolic link to no file in the pack; put the file itself there")
        raise PackError(f"{path!r} is not a file in the pack's folder; commit it there, or correct {MANIFEST}")

    async def _download(self, nodes: Iterable[_Node]) -> None:
        queue = iter({node.sha: node for node in nodes}.values())
        failures: list[PackError] = []

        async def work() -> None:
            # After a failure, the requests under way still finish: the rate limit has been charged for them.
            while not failures and (node := next(queue, None)):
                try:
                    await self._read(node)
                except PackError as error:
                    failures.append(error)

        async with asyncio.TaskGroup() as group:
            for _ in range(CONCURRENT_DOWNLOADS):
                group.create_task(work())
        try:
            if failures:
                raise failures[0]
        finally:
            failures.clear()  # or their tracebacks would keep the downloads alive

    async def _read(self, node: _Node) -> bytes:
        blob = self._shared_blobs.get(node.sha)
        if blob is None:
            content = (await self._get(f"/git/blobs/{node.sha}", ".raw+json", MAX_FILE_BYTES)).body
            if hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest() != node.sha:
                raise PackError(_GARBLED)
            blob = self._shared_blobs.setdefault(node.sha, Blob(content))
        self._blobs[node.sha] = blob
        return blob.content


def _folder(tree: _Tree, path: str) -> _Node:
    node = tree.get(path)
    if node is None:
        raise PackError("the repository has no such folder at that ref; check the path, and its capitals")
    if node.mode != _FOLDER:
        kind = {_LINK: "symbolic link", _SUBMODULE: "submodule"}.get(node.mode, "file")
        raise PackError(f"{path!r} is a {kind}; name the folder that holds {MANIFEST} or {SKILL}")
    return node
