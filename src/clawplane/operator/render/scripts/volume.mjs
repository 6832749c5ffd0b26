// Reads and writes on a volume where the agent may have left anything. What is in the way is renamed, never deleted.

import * as fs from "node:fs";
import { dirname, join } from "node:path";

const MAX_TEXT_BYTES = 16 * 1024 * 1024;

/** Runs one step, whose failure must keep neither the other steps nor the pod from going on. */
export function attempt(what, step) {
  try {
    return step();
  } catch (error) {
    console.log(`Could not ${what}: ${error.message}`);
  }
}

/** What is at `path` itself, be it a dangling link, or undefined. */
export function entryAt(path) {
  try {
    return fs.lstatSync(path);
  } catch (error) {
    if (!["ENOENT", "ENOTDIR"].includes(error.code)) throw error;
  }
}

export function setAside(path, reason) {
  let number = 1;
  while (entryAt(`${path}.aside-${number}`)) number++;
  fs.renameSync(path, `${path}.aside-${number}`);
  console.log(`Moved ${path} to ${path}.aside-${number}: ${reason}`);
}

/** Makes each step from `root` down to `path` a real folder, and returns the last. */
export function claimFolder(root, path) {
  let folder = root;
  for (const name of path.split("/")) {
    folder = join(folder, name);
    if (entryAt(folder)?.isDirectory() === false) setAside(folder, "a folder belongs there");
    fs.mkdirSync(folder, { recursive: true });
  }
  return folder;
}

/** Refuses a pipe, which would never end, and a file that would not fit in the container's memory. */
export function readText(path) {
  const file = fs.statSync(path);
  if (!file.isFile()) throw new Error("it is not a file");
  if (file.size > MAX_TEXT_BYTES) throw new Error("it is larger than 16 MiB");
  return fs.readFileSync(path, "utf8").replace(/^\uFEFF/, "");
}

export function writeAtomically(path, content, mode) {
  const draft = join(dirname(path), ".clawplane-draft");
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.rmSync(draft, { force: true, recursive: true });
  fs.writeFileSync(draft, content, { flag: "wx", flush: true, mode });
  if (entryAt(path)?.isFile() === false) setAside(path, "a file belongs there");
  fs.renameSync(draft, path);
}

export function writeIfDifferent(path, content, mode) {
  if (!holds(path, Buffer.from(content), mode)) writeAtomically(path, content, mode);
}

function holds(path, content, mode) {
  const file = entryAt(path);
  const ownerRights = (bits) => bits & 0o700;
  if (!file?.isFile() || file.size !== content.length || ownerRights(file.mode) !== ownerRights(mode)) return false;
  return content.equals(fs.readFileSync(path));
}
