// Brings ROOT/openclaw.json in line with the operator's config.

import { createHash } from "node:crypto";
import { renameSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isObject, merge } from "./merge.mjs";
import { operatorConfig, plan } from "./plan.mjs";
import { withPluginSwitches } from "./plugins.mjs";
import { readRecord, writeRecord } from "./records.mjs";
import { attempt, entryAt, readText, setAside, writeAtomically } from "./volume.mjs";

const digest = (document) => createHash("sha256").update(JSON.stringify(document)).digest("hex");

export function applyConfig(root) {
  const path = join(root, "openclaw.json");
  const existing = readConfig(path);
  const base = existing ?? {};

  // With no record, a value that equals ours is taken for the work of the operator before us, not the agent's.
  const earlier = recordedChanges(root, base) ?? merge({}, operatorConfig).changes;
  const { mode, forcePaths } = plan.config;
  const apply = (ours) => (mode === "merge" ? merge(base, ours, earlier, forcePaths ?? []) : merge({}, ours));
  const { document, changes } = apply(withPluginSwitches(root, operatorConfig, apply(operatorConfig).document));

  if (!isDeepStrictEqual(document, existing)) {
    // Two files cannot change at once, so until the config is written the record speaks for both outcomes.
    writeRecord(root, "config", { changes, unwritten: { digest: digest(base), changes: earlier } });
    attempt("retire OpenClaw's backup of the config", () => retireBackup(path));
    writeAtomically(path, `${JSON.stringify(document, null, 2)}\n`, 0o600);
    console.log(`Wrote ${path}`);
  }
  writeRecord(root, "config", { changes });
}

function recordedChanges(root, config) {
  const areChanges = (changes) => changes.every(({ path }) => Array.isArray(path));
  const isSound = ({ changes, unwritten }) => areChanges(changes) && (!unwritten || areChanges(unwritten.changes));
  const record = readRecord(root, "config", isSound);
  return record?.unwritten?.digest === digest(config) ? record.unwritten.changes : record?.changes;
}

function readConfig(path) {
  if (!entryAt(path)) return undefined;
  try {
    const config = parse(readText(path));
    if (isObject(config)) return config;
  } catch {
    // A parser's message quotes the text, which may hold a key.
  }
  setAside(path, "it cannot be read as a JSON or JSON5 object");
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return createRequire(join(plan.app, "package.json"))("json5").parse(text);
  }
}

// OpenClaw takes a config that lost its `meta` key, or half its size, for an accident, and puts openclaw.json.bak in
// its place. Without that file it accepts what it finds.
function retireBackup(path) {
  if (entryAt(`${path}.bak`)?.isDirectory() === false) renameSync(`${path}.bak`, `${path}.bak.retired`);
}
