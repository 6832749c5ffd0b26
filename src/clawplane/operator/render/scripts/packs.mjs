// Keeps a workspace's skill pack files in step with the plan. The manifest lists those that are ours to delete, one
// path to a line, under the name that the Go operator gave it.

import { readdirSync, realpathSync, rmdirSync, rmSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { workspaceFolder } from "./plan.mjs";
import { attempt, entryAt, readText, writeIfDifferent } from "./volume.mjs";

export function syncPacks(root, workspace, readSeed) {
  const folder = join(root, workspaceFolder(workspace));
  const stronger = new Set(workspace.files?.map(({ path }) => path));
  const files = (workspace.packs.files ?? []).filter(({ path }) => !stronger.has(path));

  function write(file, { overwrite }) {
    const path = join(folder, file.path);
    const { content, mode } = readSeed(file);
    if (overwrite || !entryAt(path)) writeIfDifferent(path, content, mode);
  }
  const writeAll = (options) => files.forEach((file) => attempt(`seed ${file.path}`, () => write(file, options)));

  if (workspace.packs.policy === "CreateOnly") return writeAll({ overwrite: false });

  const manifest = join(root, workspace.name ? `.skillpack-manifest-ws-${workspace.name}` : ".skillpack-manifest");
  const paths = new Set(files.map(({ path }) => path));
  // Deleting comes first, because a new file may need the name of an old folder, or the reverse.
  for (const path of attempt(`read ${manifest}`, () => readManifest(manifest)) ?? []) {
    if (!paths.has(path) && !stronger.has(path)) attempt(`remove ${path}`, () => remove(folder, path));
  }
  writeAll({ overwrite: true });
  if (paths.size) writeIfDifferent(manifest, [...paths, ""].join("\n"), 0o644);
  else rmSync(manifest, { force: true });
}

function readManifest(manifest) {
  const lines = entryAt(manifest) ? readText(manifest).split(/\r?\n/) : [];
  return lines.filter((path) => path && !isAbsolute(path) && !path.includes(".."));
}

function remove(folder, path) {
  if (!entryAt(join(folder, dirname(path)))) return;
  if (realpathSync(join(folder, dirname(path))) !== join(realpathSync(folder), dirname(path))) {
    throw new Error("it lies behind a link, so it is no longer the pack's");
  }
  rmSync(join(folder, path), { force: true });
  for (let parent = dirname(path); parent !== "."; parent = dirname(parent)) {
    if (readdirSync(join(folder, parent)).length) break;
    rmdirSync(join(folder, parent));
  }
}
