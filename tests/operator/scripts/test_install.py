import json
import math
import os
import subprocess

import pytest

from clawplane.openclaw.installer import DEFAULT_OPENCLAW_VERSION
from tests.support.stub_gateway import real_cache

# Stands in for clawhub 0.23, whose flags, folders and messages these are. It needs the npm registry, and no other.
CLAWHUB = """#!/usr/bin/env node
const fs = require("node:fs"), { resolve } = require("node:path");
const options = { workdir: { type: "string" }, dir: { type: "string" }, "no-input": { type: "boolean" } };
const { values, positionals } = require("node:util").parseArgs({ options, allowPositionals: true });
const [command, reference] = positionals;
const fail = (message) => { console.error(`Error: ${message}`); process.exit(1); };
const target = resolve(values.workdir, values.dir ?? "skills", reference);
if (command !== "install") fail("unknown command");
if (fs.existsSync(target)) fail(`Already installed: ${target} (use --force)`);
fs.mkdirSync(target, { recursive: true });
if (reference === "broken") fail("invalid zip data");
fs.writeFileSync(`${target}/SKILL.md`, reference);
"""


@pytest.fixture
def clawhub(registry):
    registry.publish("clawhub", files={"cli.js": CLAWHUB}, bin={"clawhub": "cli.js"})
    return registry


def publish_tool(registry, version):
    script = f"#!/usr/bin/env node\nconsole.log('{version}')"
    registry.publish("@acme/tool", version, {"cli.js": script}, bin={"tool": "cli.js"})


def output_of(pod, name):
    return subprocess.check_output([pod.root / ".local/bin" / name], env=pod.env, text=True).strip()


def test_a_skill_survives_a_registry_that_fails_once_and_then_needs_none(pod, clawhub):
    pod.start(workspaces=[{"skills": ["weather"]}])
    clawhub.fail_next(1)
    assert pod.install("skills") == {}
    assert "Could not install weather: npm error 503" in pod.log
    assert pod.files("skills") == {"weather/SKILL.md": "weather"}

    clawhub.fail_next(math.inf)
    clawhub.requests.clear()
    assert (pod.install("skills"), pod.log, clawhub.requests) == ({}, "", [])


def test_a_skill_keeps_its_owner_and_lands_in_its_workspace(pod, clawhub):
    pod.start(workspaces=[{"skills": ["@alice/excel", "alice/excel"]}, {"name": "x", "skills": ["bob/pdf", "@maps"]}])
    assert pod.install("skills") == {}
    assert pod.files("skills") == {"@alice/excel/SKILL.md": "@alice/excel"}
    assert pod.files("workspace-x/skills") == {"@bob/pdf/SKILL.md": "@bob/pdf", "maps/SKILL.md": "maps"}


def test_what_the_image_or_an_older_clawhub_brought_is_not_fetched(pod, registry):
    for name in ("weather", "edited"):
        (pod.app / "skills" / name).mkdir()
        (pod.app / "skills" / name / "SKILL.md").write_text("bundled")
    pod.write("skills/edited/SKILL.md", "mine")
    pod.write("skills/excel/SKILL.md", "old")
    pod.write(".clawhub/lock.json", {"version": 1, "skills": {"excel": {"ownerHandle": "alice"}}})
    pod.start(workspaces=[{"skills": ["weather", "@alice/excel"]}])
    assert (pod.install("skills"), registry.requests) == ({}, [])
    assert pod.files("skills") == {"weather/SKILL.md": "bundled", "edited/SKILL.md": "mine", "excel/SKILL.md": "old"}


def test_a_lasting_failure_is_reported_and_leaves_no_half_skill(pod, clawhub):
    pod.start(workspaces=[{"skills": ["broken", "../up", "weather"]}])
    assert pod.install("skills") == {"../up": "it is not the name of a skill", "broken": "Error: invalid zip data"}
    assert pod.log.count("Could not install broken") == 3
    assert [path.name for path in (pod.root / "skills").iterdir()] == ["weather"]


def test_an_npm_skill_is_fetched_only_when_its_reference_changes(pod, registry):
    publish_tool(registry, "1.0.0")
    publish_tool(registry, "2.0.0")
    for version in ("1.0.0", "2.0.0", "1.0.0"):
        pod.start(npmSkills=[f"@acme/tool@{version}"])
        assert pod.install("skills") == {}
        assert output_of(pod, "tool") == version
    registry.fail_next(math.inf)
    registry.requests.clear()
    assert (pod.install("skills"), registry.requests) == ({}, [])


def test_an_installer_that_hangs_is_ended_and_so_is_the_whole_run(pod):
    pod.program("npm", "sleep 600")
    pod.start(npmSkills=["a", "b"], installSeconds={"perTry": 60, "total": 0.5})
    failed = pod.install("skills")
    assert failed["npm:a"] == "it did not finish in time"
    assert "time" in failed["npm:b"]


def test_the_report_is_short_and_holds_no_credential(pod):
    pod.env |= {"NPM_TOKEN": "abcd", "ANYTHING": "from-a-secret"}
    pod.program(
        "npm", f'echo "npm error $NPM_TOKEN $ANYTHING http://me:hunter2@localhost/x?sig=s3 {"é" * 300}"; exit 1'
    )
    skills = ["http://me:hunter2@localhost/a.tgz", *(f"p{number}" for number in range(30))]
    pod.start(npmSkills=skills, installSeconds={"waits": [0]})
    failed = pod.install("skills")
    assert failed["npm:http://localhost/a.tgz"].startswith("npm error $NPM_TOKEN $ANYTHING http://localhost/x é")
    assert list(failed)[-1] == f"{len(skills) - len(failed) + 1} more"
    assert pod.report.stat().st_size < 4096
    assert not any(secret in pod.log for secret in ("abcd", "from-a-secret", "hunter2", "sig=s3"))


@pytest.mark.parametrize("has_corepack", [True, False])
def test_pnpm_comes_from_corepack_or_else_from_npm(pod, registry, has_corepack):
    registry.publish("pnpm", files={"cli.js": "#!/usr/bin/env node\n"}, bin={"pnpm": "cli.js"})
    for name in ("node", "npm", "corepack") if has_corepack else ("node", "npm"):
        (pod.bin / name).symlink_to(real_cache().bin / name)
    pod.env["PATH"] = str(pod.bin)
    assert pod.install("pnpm") == {}
    assert (pod.root / ".local/bin/pnpm").exists()
    assert bool(registry.requests) is not has_corepack
    assert (pod.install("pnpm"), pod.log) == ({}, "")


# Stands in for a release of OpenClaw that does not know --accept-capabilities. A test below runs the real one.
OPENCLAW = """
import fs from "node:fs";
const [, command, ...rest] = process.argv.slice(2), extensions = `${process.env.HOME}/root/extensions`;
if (rest.includes("--accept-capabilities")) {
  console.error("error: unknown option '--accept-capabilities'");
  process.exit(1);
}
if (command === "install") {
  const id = rest.at(-1).split("/").at(-1), configSchema = { required: id === "needy" ? ["key"] : [] };
  fs.mkdirSync(`${extensions}/${id}`, { recursive: true });
  fs.writeFileSync(`${extensions}/${id}/openclaw.plugin.json`, JSON.stringify({ source: rest.at(-1), configSchema }));
  console.log(`Installed plugin: ${id}`);
} else {
  const plugins = fs.readdirSync(extensions).map((id) => ({ id, rootDir: `${extensions}/${id}` }));
  console.log(JSON.stringify({ plugins }));
}
"""


def switches(pod):
    return {name: entry.get("enabled") for name, entry in pod.config.get("plugins", {}).get("entries", {}).items()}


@pytest.mark.parametrize("mode", ["overwrite", "merge"])
def test_listed_plugins_stay_enabled_unless_the_config_disables_them(pod, mode):
    (pod.app / "openclaw.mjs").write_text(OPENCLAW)
    plan = {"mode": mode, "plugins": ["@a/b", "npm:@a/c", "@a/needy"]}
    pod.start(**plan)
    assert pod.install("plugins") == {}
    sources = [json.loads(text)["source"] for text in pod.files("extensions").values()]
    assert sorted(sources) == ["clawhub:@a/b", "clawhub:@a/needy", "npm:@a/c"]

    pod.start(**plan)
    assert (pod.install("plugins"), pod.log) == ({}, "")
    assert switches(pod) == {"b": True, "c": True, "needy": False}

    pod.start(
        {"plugins": {"deny": ["c"], "entries": {"b": {"enabled": False}, "needy": {"config": {"key": 1}}}}}, **plan
    )
    assert switches(pod) == {"b": False, "needy": True}

    (pod.root / "extensions/b").rename(pod.root / "uninstalled")
    pod.install("plugins")
    assert [line for line in pod.log.splitlines() if line.startswith("Installed")] == ["Installed @a/b"]


@pytest.mark.openclaw
@pytest.mark.slow
def test_real_openclaw_loads_an_installed_plugin_after_a_restart(pod, registry):
    app = real_cache(DEFAULT_OPENCLAW_VERSION).release(DEFAULT_OPENCLAW_VERSION) / "node_modules/openclaw"
    files = {
        "index.js": "export default { id: 'demo', register() {} };",
        "openclaw.plugin.json": json.dumps({"id": "demo", "configSchema": {"type": "object"}}),
    }
    registry.publish("@acme/plugin", files=files, type="module", openclaw={"extensions": ["./index.js"]})
    pod.env["OPENCLAW_STATE_DIR"] = str(pod.root)
    if os.geteuid() == 0:  # as on most volumes, the root is another user's, and its mode cannot be changed
        os.chown(pod.root, 65534, 0)
        pod.root.chmod(0o2775)
        pod.launcher = ["setpriv", "--bounding-set=-fowner"]
    for _ in range(2):
        pod.start({"gateway": {"mode": "local"}}, app=str(app), plugins=["npm:@acme/plugin"])
        assert pod.install("plugins") == {}
        registry.fail_next(math.inf)

    inspect = ["node", app / "openclaw.mjs", "plugins", "inspect", "demo", "--runtime", "--json"]
    assert json.loads(subprocess.check_output(inspect, env=pod.env))["plugin"]["status"] == "loaded"
    assert pod.config == {"gateway": {"mode": "local"}, "plugins": {"entries": {"demo": {"enabled": True}}}}
