// What one start tells the next, in ROOT/.clawplane/NAME.json. Every step must also work with its record lost.

import { join } from "node:path";
import { attempt, claimFolder, entryAt, readText, setAside, writeIfDifferent } from "./volume.mjs";

export const OWN_FOLDER = ".clawplane";
const FORMAT = 1;

/** The record, or undefined if there is none that `isSound` accepts. */
export function readRecord(root, name, isSound) {
  const path = join(root, OWN_FOLDER, `${name}.json`);
  try {
    if (!entryAt(path)) return undefined;
    const { format, ...record } = JSON.parse(readText(path));
    if (format === FORMAT && isSound(record)) return record;
  } catch {
    // Unreadable is as good as unsound.
  }
  attempt(`move ${path} aside`, () => setAside(path, `it is not a record in format ${FORMAT}`));
}

export function writeRecord(root, name, record) {
  attempt(`save the record of ${name}`, () => {
    const path = join(claimFolder(root, OWN_FOLDER), `${name}.json`);
    writeIfDifferent(path, `${JSON.stringify({ format: FORMAT, ...record }, null, 2)}\n`, 0o600);
  });
}
