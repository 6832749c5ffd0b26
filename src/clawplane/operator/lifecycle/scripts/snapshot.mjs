// Copies each SQLite database under $DATA, as it is at one moment, to $STAGING/databases, and writes rclone's patterns
// for them and their side files to $STAGING/patterns. Like the shell scripts, it fails with one line in $REPORT.

import { closeSync, mkdirSync, openSync, readdirSync, readSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { backup, DatabaseSync } from "node:sqlite";

const { DATA, STAGING, REPORT } = process.env;
const COPIES = join(STAGING, "databases");
const HEADER = Buffer.from("SQLite format 3\0");
const NOT_DATA = ["lost+found", ".clawplane-backup", ".clawplane-restore"];
const ALL_PAGES = 2 ** 31 - 1; // between two steps, a writer would make the copy start over
const [CORRUPT, FULL, NOT_A_DATABASE] = [11, 13, 26];

function fail(status, message) {
  const line = message.replace(/\p{Cc}/gu, "?");
  console.error(line);
  writeFileSync(REPORT, `${line}\n`);
  process.exit(status);
}

// What is gone needs no copy, and periodic.sh reports what cannot be read.
function unlessOutOfReach(read) {
  try {
    return read();
  } catch (error) {
    if (!["ENOENT", "ENOTDIR", "EISDIR", "EACCES"].includes(error.code)) throw error;
  }
}

function isDatabase(file) {
  const [descriptor, start] = [openSync(file), Buffer.alloc(HEADER.length)];
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  return start.equals(HEADER);
}

function* databases(folder) {
  for (const entry of unlessOutOfReach(() => readdirSync(join(DATA, folder), { withFileTypes: true })) ?? []) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !NOT_DATA.includes(path)) yield* databases(path);
    if (entry.isFile() && unlessOutOfReach(() => isDatabase(join(DATA, path)))) yield path;
  }
}

async function copy(path, timeout) {
  mkdirSync(dirname(join(COPIES, path)), { recursive: true });
  const source = new DatabaseSync(join(DATA, path), { readOnly: true, timeout });
  try {
    source.exec("BEGIN; SELECT count(*) FROM sqlite_schema"); // waits for the lock within the timeout, and keeps it
    await backup(source, join(COPIES, path), { rate: ALL_PAGES });
  } finally {
    source.close();
  }
}

// They name the live gateway, and would shut out one that starts from the copy. OpenClaw's own backups drop them too.
function dropLeases(path) {
  const database = new DatabaseSync(join(COPIES, path));
  try {
    const tables = "SELECT name FROM sqlite_schema WHERE name IN ('state_leases', 'agent_database_leases')";
    for (const { name } of database.prepare(tables).all()) database.exec(`DELETE FROM ${name}`);
  } finally {
    database.close();
  }
}

// rclone matches a control character by its picture, such as ␊.
function pattern(path) {
  const picture = (control) => String.fromCharCode(0x2400 + Math.min(control.charCodeAt(0), 0x21));
  return `/${path.replace(/[\\*?[\]{}]/g, "\\$&").replace(/[\0-\x1f\x7f]/g, picture)}{,-wal,-shm,-journal}\n`;
}

// Returns whether there now is a copy.
async function stage(path) {
  const isOpenClaws = /^(state|agents)\//.test(path);
  try {
    await copy(path, isOpenClaws ? 30_000 : 1000);
    if (isOpenClaws) dropLeases(path);
    return true;
  } catch (error) {
    if (error.errcode === FULL || error.code === "ENOSPC") {
      fail(1, `There is no room for a copy of the database ${path}. Free some of the node's disk.`);
    }
    if (isOpenClaws && unlessOutOfReach(() => isDatabase(join(DATA, path)))) {
      const problem = `The database ${path} cannot be copied (${error.message}).`;
      const isDamaged = [CORRUPT, NOT_A_DATABASE].includes(error.errcode & 0xff);
      if (isDamaged) fail(3, `${problem} Repair it, or restore a backup.`);
      fail(1, `${problem} If this lasts, restart the agent.`);
    }
    console.log(`${path} is left to be copied as a file: ${error.message}`);
    rmSync(join(COPIES, path), { force: true });
    return false;
  }
}

try {
  rmSync(COPIES, { recursive: true, force: true });
  mkdirSync(COPIES);
  const patterns = [];
  for (const path of databases("")) if (await stage(path)) patterns.push(pattern(path));
  writeFileSync(join(STAGING, "patterns"), patterns.join(""));
} catch (error) {
  fail(1, `The databases cannot be copied (${error.message}). Check the volume and the node's disk.`);
}
