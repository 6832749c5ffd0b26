import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import clawplane
from tests.support.npm_registry import npm_registry
from tests.support.stub_gateway import real_cache

RENDER = Path(clawplane.__file__).parent / "operator" / "render"


class Pod:
    """A volume, and the scripts run on it as a pod's containers run them."""

    def __init__(self, folder):
        self.folder = folder
        self.root, self.seeds, self.app, self.bin = (folder / name for name in ("root", "seeds", "app", "bin"))
        for made in (self.root, self.seeds, self.app / "skills", self.bin):
            made.mkdir(parents=True)
        self.launcher = []
        self.report = folder / "termination-log"
        self.env = {"HOME": str(folder), "PATH": f"{self.bin}:{real_cache().bin}:/usr/bin:/bin"}
        self.program("python3", "exit 0")  # one that has pip

        # The kubelet's layout: each name is a link through another link.
        self.mount = folder / "operator-config"
        shutil.copytree(RENDER / "scripts", self.mount / "..revision")
        (self.mount / "..data").symlink_to("..revision")
        self.plan()
        for file in (self.mount / "..revision").iterdir():
            (self.mount / file.name).symlink_to(f"..data/{file.name}")

    def plan(self, config=None, *, mode="overwrite", force=(), workspaces=(), **more):
        plan = {
            "format": 1,
            "app": str(self.app),
            "installSeconds": {"waits": [0, 0, 0]},
            "config": {"mode": mode, "forcePaths": force},
            "workspaces": [{"name": "", "files": [], "packs": None, **workspace} for workspace in workspaces],
            **more,
        }
        (self.mount / "..data" / "setup.json").write_text(json.dumps(plan))
        (self.mount / "..data" / "openclaw.json").write_text(json.dumps(config or {}))

    def seed(self, path, content, policy=None, **more):
        key = hashlib.sha256(content.encode()).hexdigest()
        (self.seeds / key).write_text(content)
        return {"path": path, "key": key, "policy": policy, **more}

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def command(self, script, *arguments):
        runner = "node" if script.endswith(".mjs") else "bash" if script == "chromium.sh" else "sh"
        return [*self.launcher, runner, str(self.mount / script), *map(str, arguments)]

    def run(self, script, *arguments, status=0):
        command = self.command(script, *arguments)
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    def start(self, config=None, **plan):
        self.plan(config, **plan)
        return self.run("prepare.mjs", self.root, self.seeds)

    def install(self, kind):
        """Return the reason for each failure, by name."""
        self.log = self.run("install.mjs", kind, self.root, self.report)
        return {failure["name"]: failure["reason"] for failure in json.loads(self.report.read_text())["failed"]}

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(content if isinstance(content, str) else json.dumps(content))

    def files(self, folder="workspace"):
        top = self.root / folder
        return {str(path.relative_to(top)): path.read_text() for path in top.rglob("*") if path.is_file()}

    @property
    def config(self):
        return json.loads((self.root / "openclaw.json").read_text())


@pytest.fixture
def pod(tmp_path):
    return Pod(tmp_path)


@pytest.fixture
def registry(pod):
    with npm_registry() as registry:
        pod.env |= {"NPM_CONFIG_REGISTRY": registry.url, "NPM_CONFIG_IGNORE_SCRIPTS": "true"}
        yield registry


@pytest.fixture
def render_folder():
    return RENDER
