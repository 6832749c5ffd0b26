// The jobs that install ClawHub skills.

import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { run } from "./command.mjs";
import { plan, workspaceFolder } from "./plan.mjs";
import { OWN_FOLDER } from "./records.mjs";
import { attempt, claimFolder, entryAt, readText, setAside, writeAtomically } from "./volume.mjs";

export function clawHubJobs(root) {
  const workspaces = plan.workspaces.filter(({ skills }) => skills?.length);
  // The volume's `skills` is about to be mounted over the image's, which must not vanish behind it.
  if (workspaces.some(({ name }) => !name)) copyMissing(join(plan.app, "skills"), join(root, "skills"));
  return workspaces
    .toSorted((one, other) => (one.name < other.name ? -1 : 1))
    .flatMap((workspace) => {
      const workdir = workspace.name ? join(root, workspaceFolder(workspace)) : root;
      return workspace.skills.toSorted().map((entry) => clawHubJob(root, workdir, entry));
    });
}

function clawHubJob(root, workdir, entry) {
  const bare = entry.replace(/^@/, "");
  const reference = /^[^/:]+\/[^/]+$/.test(bare) ? `@${bare}` : bare;
  const folder = () => join(workdir, "skills", folderName(workdir, reference));
  const isDone = () => fs.existsSync(folder()) && fs.statSync(folder()).isDirectory();

  // clawhub unpacks in place, and would take half a skill for a whole one. So it unpacks elsewhere.
  async function install(signal) {
    if (isDone()) return; // under another spelling, earlier in the list
    const [name, target] = [folderName(workdir, reference), folder()];
    const staging = join(claimFolder(root, OWN_FOLDER), "staging");
    fs.rmSync(staging, { force: true, recursive: true });
    const options = ["--no-input", "--workdir", workdir, "--dir", staging];
    await run(["npx", "--yes", "clawhub", ...options, "install", "--", reference], { signal });
    fs.mkdirSync(dirname(target), { recursive: true });
    if (entryAt(target)) setAside(target, "a skill's folder belongs there");
    fs.renameSync(join(staging, name), target);
  }
  return { name: entry, isDone, install };
}

/** Where clawhub keeps a skill: in @owner/slug, unless it has no owner or an older clawhub put it in plain slug. */
function folderName(workdir, reference) {
  const slug = basename(reference);
  const owner = reference.match(/^@(.+)\//)?.[1].toLowerCase();
  if (reference.includes("..") || ["", "."].includes(slug)) throw new Error("it is not the name of a skill");
  return owner && lockedOwner(workdir, slug) !== owner ? `@${owner}/${slug}` : slug;
}

function lockedOwner(workdir, slug) {
  try {
    return JSON.parse(readText(join(workdir, ".clawhub", "lock.json"))).skills[slug].ownerHandle;
  } catch {
    return undefined;
  }
}

function copyMissing(source, target) {
  attempt(`copy ${source}`, () => {
    const original = fs.statSync(source);
    if (original.isDirectory()) {
      for (const name of fs.readdirSync(source)) copyMissing(join(source, name), join(target, name));
    } else if (!entryAt(target)) {
      writeAtomically(target, fs.readFileSync(source), original.mode & 0o100 ? 0o755 : 0o644);
    }
  });
}
