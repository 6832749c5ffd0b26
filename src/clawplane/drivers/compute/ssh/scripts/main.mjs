// Carries out operations, as root: a line of JSON in, and one out. Every operation can be repeated.

import * as fs from "node:fs";
import { ensureNamespace, eraseState, listAgents, openclawVersion, removeAgent, removeNamespace, settle, stop } from "./agents.mjs";
import { Refusal } from "./files.mjs";
import { amend, checkOutput, deliver, furnish, look, output, retire, runRevision, setStage, startCheck, survey } from "./revisions.mjs";
import { attempt, underLock } from "./systemd.mjs";
import { beginStaging, discardStaged, locateState } from "./transfers.mjs";

const OLDEST_NODE = 24;
const PROGRAMS = "systemctl systemd-run journalctl flock getent useradd userdel groupadd groupdel".split(" ");

function probe({ runtime }) {
  const lacks = (what) => new Refusal("failed", `${what}.`, "SSH_HOST_UNFIT");
  const missing = PROGRAMS.filter((program) => attempt("sh", "-c", `command -v ${program}`).status);
  if (missing.length) throw lacks(`root's PATH lacks ${missing.join(", ")}. Install what is missing`);
  if (!fs.existsSync("/run/systemd/system")) throw lacks("systemd is not running. Use a host that boots with it");
  if (parseInt(process.versions.node) < OLDEST_NODE) {
    throw lacks(`nodePath is Node ${process.versions.node}. Install Node ${OLDEST_NODE}`);
  }
  for (const field of ["openclawPath", "systemdUnitDirectory"]) {
    if (!fs.existsSync(runtime[field])) throw lacks(`${field} does not exist. Create it, or correct the path`);
  }
  return openclawVersion(runtime);
}

const UNLOCKED = { probe, listAgents, eraseState, discardStaged, look, survey, checkOutput, output };
const LOCKED = {
  ...{ ensureNamespace, removeNamespace, settle, stop, removeAgent },
  ...{ furnish, amend, deliver, setStage, startCheck, runRevision, retire },
  ...{ locateState, beginStaging },
};

async function answer(request) {
  const { operation, runtime } = request;
  try {
    const result =
      operation in LOCKED ? underLock(runtime.root, () => LOCKED[operation](request)) : UNLOCKED[operation](request);
    return { result: (await result) ?? null };
  } catch (error) {
    if (error instanceof Refusal) return { ...error, message: error.message };
    // Only our own words and the system's leave the host: any other error's may quote a Secret.
    return { kind: "failed", message: error.syscall ? `${error.message}.` : `${operation} failed with a ${error.name}.` };
  }
}

export async function serve(lines) {
  process.umask(0o022);
  process.stdout.on("error", () => process.exit(1));
  for await (const line of lines) process.stdout.write(`clawplane-reply ${JSON.stringify(await answer(JSON.parse(line)))}\n`);
}
