// Readies the volume for OpenClaw, with no network: node prepare.mjs ROOT SEEDS

import { spawnSync } from "node:child_process";
import { readlinkSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { applyConfig } from "./config.mjs";
import { plan } from "./plan.mjs";
import { attempt, claimFolder, entryAt, setAside } from "./volume.mjs";
import { seedWorkspaces } from "./workspaces.mjs";

// These are mounted as subPaths. The kubelet would create a missing one as root, and refuses a link that leads out.
const MOUNTED_FOLDERS = [".local/bin", ".cache", ".config", "skills"];

// Bundled plugins import "openclaw" from under this folder.
function linkOpenClaw(root) {
  const link = join(claimFolder(root, "plugin-runtime-deps/node_modules"), "openclaw");
  const entry = entryAt(link);
  if (entry?.isSymbolicLink() && readlinkSync(link) === plan.app) return;
  if (entry) setAside(link, `a link to ${plan.app} belongs there`);
  symlinkSync(plan.app, link);
}

function ensurePip(root) {
  const options = { env: { ...process.env, HOME: root }, stdio: "ignore", timeout: 60_000, killSignal: "SIGKILL" };
  const python = (...args) => spawnSync("python3", args, options);
  const { error, status } = python("-c", "import pip");
  if (error || status === 0) return;
  if (python("-m", "ensurepip", "--user").status !== 0) throw new Error("this image's Python has no working ensurepip");
}

const [root, seeds] = process.argv.slice(2).map((path) => resolve(path));
for (const folder of MOUNTED_FOLDERS) attempt(`create ${folder}`, () => claimFolder(root, folder));
// Seeding comes before the config, whose absence is how it knows a new volume.
attempt("seed the workspaces", () => seedWorkspaces(root, seeds));
attempt("write the config", () => applyConfig(root));
attempt("link OpenClaw for its plugins", () => linkOpenClaw(root));
attempt("install pip", () => ensurePip(root));
