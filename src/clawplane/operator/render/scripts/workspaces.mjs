// Seeds each workspace with its folders, its files and its skill packs.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isObject } from "./merge.mjs";
import { syncPacks } from "./packs.mjs";
import { plan, workspaceFolder } from "./plan.mjs";
import { readRecord, writeRecord } from "./records.mjs";
import { attempt, claimFolder, entryAt, writeIfDifferent } from "./volume.mjs";

// Whether a file is to be written. `last` is the {policy, digest} with which the previous start dealt with it.
const IS_DUE = {
  Always: () => true,
  CreateOnly: ({ present, last, digest }) => !present && last?.digest !== digest,
  Once: ({ present, last, inherited }) => !present && !last && !inherited,
  Replace: ({ present, last, digest }) => !present || last?.policy !== "Replace" || last.digest !== digest,
};

export function seedWorkspaces(root, seeds) {
  const { inherited, files: before } = readRecord(root, "seeds", ({ files }) => isObject(files)) ?? {
    inherited: Boolean(entryAt(join(root, "openclaw.json"))),
    files: {},
  };
  const readSeed = ({ key, executable }) => ({
    content: readFileSync(join(seeds, key)),
    mode: executable ? 0o755 : 0o644,
  });

  function seedFile(name, file) {
    const [path, { policy }] = [join(root, name), file];
    const { content, mode } = readSeed(file);
    const digest = createHash("sha256").update(content).digest("hex");
    const facts = { present: Boolean(entryAt(path)), last: before[name], digest, inherited };
    if (IS_DUE[policy](facts)) writeIfDifferent(path, content, mode);
    return { policy, digest };
  }

  // A path that leaves the plan is forgotten, so that it is seeded again if it comes back. `Once` is for life.
  const files = Object.fromEntries(Object.entries(before).filter(([, last]) => last?.policy === "Once"));
  for (const workspace of plan.workspaces) {
    const folder = workspaceFolder(workspace);
    attempt(`create ${folder}`, () => createWorkspace(root, folder));
    if (workspace.packs) attempt(`update the skill packs of ${folder}`, () => syncPacks(root, workspace, readSeed));
    for (const path of [...(workspace.directories ?? []), ...(workspace.packs?.directories ?? [])]) {
      attempt(`create ${folder}/${path}`, () => mkdirSync(join(root, folder, path), { recursive: true }));
    }
    for (const file of workspace.files ?? []) {
      const name = join(folder, file.path);
      files[name] = attempt(`seed ${name}`, () => seedFile(name, file)) ?? before[name];
    }
  }
  writeRecord(root, "seeds", { inherited, files });
}

// A link stays, even one that dangles here: it may lead to a volume that only the main container mounts.
function createWorkspace(root, folder) {
  if (!entryAt(join(root, folder))?.isSymbolicLink()) claimFolder(root, folder);
}
