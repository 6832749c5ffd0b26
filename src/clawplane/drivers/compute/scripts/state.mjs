// node state.mjs ROLE [FOLDER...]: readies the folder that it is run in. A gateway's chooses the state to run on.
//
//   record.json   which state is which; each change is one atomic write, and `settle` then moves folders to match
//   home/         the live state, unless the plan names other folders
//   states/N/     the others
//   staged/ID/    what has been unpacked for a revision: `files/`, and a `receipt` that is empty until they are whole
//   served/       an empty file for each revision that has come up, which the gateway writes; and B.after.A, if B
//                 took over A's gateway with no start, and so is in no list of ours
//
// A new image starts on a copy, since it may migrate the state past what the old one can read. A revision that starts
// again is being fallen back on, and gets the state that it left. A copy that never served is never built on.
//
// On an SSH host it runs as root, to move the folders. What is inside them it reads and writes only as the Agent.

import { execFileSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { note, plan, report } from "./pod.mjs";

const FORMAT = 1;
const HARNESS_FOLDERS = ["workspace", "codex-sessions", "generated-images"];
const KEPT_STATES = 2;
const KEPT_REVISIONS = 100;
const SPARE_BYTES = 200e6; // the new release must still have room to migrate

const { live: LIVE = ["home"], owner } = plan;
const STAGING = `staged/${plan.revision}`;
const image = plan.image ?? installedRelease();

const folder = (state) => `states/${state.number}`;
const partOf = (state, name) => (LIVE.length > 1 ? `${folder(state)}/${name}` : folder(state));
const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8" });
const hasRun = (state, revision) =>
  state.revisions.some((each) => each === revision || fs.existsSync(`served/${revision}.after.${each}`));
const runAsAgent = (program, ...args) => execFileSync(program, args, { encoding: "utf8", ...owner });

// A tag can be moved, and a host's OpenClaw upgraded in place, so it is asked what it is at each start.
function installedRelease() {
  const entry = fs.realpathSync(plan.openclaw);
  const manifest = ["package.json", "../package.json"].map((name) => join(dirname(entry), name)).find(fs.existsSync);
  return (manifest && JSON.parse(fs.readFileSync(manifest)).version) ?? entry;
}

function refuse(state) {
  report({ state });
  process.exit(1);
}

function remove(path) {
  if (!owner) run("chmod", "-R", "u+rwX", path);
  run("rm", "-rf", path);
}

function move(source, target) {
  agentFolder(source); // moving a folder writes to it
  fs.mkdirSync(dirname(target), { recursive: true });
  fs.renameSync(source, target);
}

function ownFolder(path) {
  fs.mkdirSync(path, { recursive: true });
  fs.chmodSync(path, 0o700); // the agent may have changed it
}

function agentFolder(path) {
  ownFolder(path);
  if (owner) fs.chownSync(path, owner.uid, owner.gid);
}

function settle(record) {
  for (const name of LIVE.filter((name) => fs.existsSync(partOf(record.live, name)))) {
    if (fs.existsSync(name)) move(name, partOf(record.saved.at(-1), name));
    move(partOf(record.live, name), name);
  }
  const kept = record.saved.map(folder);
  for (const name of fs.readdirSync("states")) if (!kept.includes(`states/${name}`)) remove(`states/${name}`);
  LIVE.forEach(agentFolder);
  return record;
}

function save(record) {
  fs.writeFileSync("record.json.draft", JSON.stringify(record), { flush: true });
  fs.renameSync("record.json.draft", "record.json");
  run("sync", ".");
  return settle(record);
}

function readRecord() {
  try {
    const record = JSON.parse(fs.readFileSync("record.json"));
    if (record.format > FORMAT) refuse("STATE_TOO_NEW");
    const isWhole = (state) => Number.isInteger(state.number) && Array.isArray(state.revisions);
    if ([record.live, ...record.saved].every(isWhole)) return record;
  } catch {} // it is new, or the agent has damaged it
}

function load() {
  const record = readRecord();
  if (!record) {
    if (fs.readdirSync("states").length) fs.renameSync("states", `states.unlisted-${Date.now()}`);
    ownFolder("states");
    return save({ format: FORMAT, live: { number: 1, image, revisions: [] }, saved: [] });
  }
  const hasServed = (revision) => revision === plan.predecessor || fs.existsSync(`served/${revision}`);
  record.live.served ||= record.live.revisions.some(hasServed);
  return settle(record);
}

function freeBytes() {
  const { bavail, bsize } = fs.statfsSync(".");
  return bavail * bsize;
}

function goBackTo(state, record) {
  // A release that failed may have filled the disk, and the record cannot be written without room.
  if (!record.live.served && freeBytes() < SPARE_BYTES) LIVE.forEach(remove);
  LIVE.forEach(agentFolder);
  return switchTo(state, record);
}

// `source` is a saved state, or else the live one is meant.
function copy(source, target) {
  const parts = LIVE.map((name) => [source ? partOf(source, name) : name, partOf(target, name)]);
  // A folder that is a disk of its own could be copied, but never swapped for its copy.
  if (LIVE.some((name) => fs.statSync(name).dev !== fs.statSync(".").dev)) refuse("STATE_COPY_FAILED");
  try {
    for (const [, to] of parts) agentFolder(to);
    for (const path of parts.flat()) if (dirname(path) !== ".") fs.chmodSync(dirname(path), 0o711);
    fs.chmodSync("states", 0o711);
    let bytes = SPARE_BYTES;
    for (const [from] of parts) {
      runAsAgent("chmod", "-R", "u+rX", from);
      bytes += parseInt(runAsAgent("du", "-sk", from)) * 1024;
    }
    if (bytes > freeBytes()) refuse("INSUFFICIENT_DISK");
    for (const [from, to] of parts) runAsAgent("cp", "-a", `${from}/.`, to);
    run("sync", "-f", "states");
    ownFolder("states");
  } catch {
    refuse("STATE_COPY_FAILED");
  }
}

function switchTo(state, record) {
  return save({ ...record, live: state, saved: [...record.saved.filter((each) => each !== state), record.live] });
}

const nextNumber = (record) => Math.max(record.live.number, ...record.saved.map((state) => state.number)) + 1;

function worthKeeping(record, earlier) {
  const good = record.saved.filter((state) => state.served);
  const needed = (state) => state === earlier || hasRun(state, plan.predecessor);
  return good.filter((state, index) => needed(state) || index > good.length - KEPT_STATES);
}

// The state is listed before its folder is moved, or a crash in between would have the folder taken for litter.
function startOnStaged(record, listed) {
  const isWaiting = fs.existsSync(`${STAGING}/files`) && fs.statSync(`${STAGING}/receipt`, { throwIfNoEntry: false })?.size;
  if (!isWaiting && !(listed && fs.existsSync(folder(listed)))) refuse("NO_STAGED_STATE");
  const state = listed ?? { number: nextNumber(record), image, revisions: [plan.revision] };
  if (!listed) record = save({ ...record, saved: [state, ...worthKeeping(record)] });
  if (isWaiting && !fs.existsSync(folder(state))) fs.renameSync(`${STAGING}/files`, folder(state));
  run("sync", "states");
  note("info", "Starting on the restored state.");
  switchTo(state, record);
}

function startOnCopy(record, restore) {
  const earlier = restore ? record.saved.findLast((state) => state.served && state.image === image) : undefined;
  if (restore && !earlier) refuse("NO_SAVED_STATE");
  const number = nextNumber(record);
  record = save({ ...record, saved: worthKeeping(record, earlier) });
  copy(earlier, { number });
  note("info", earlier ? "Starting on the state saved from this image." : "Starting on a copy of the state.");
  switchTo({ number, image, revisions: [plan.revision] }, record);
}

function enlist(state) {
  state.revisions = [...state.revisions, plan.revision].slice(-KEPT_REVISIONS);
}

// An heir that now starts by itself may have heirs of its own, and `hasRun` follows only one step.
function enlistHeir(record) {
  const isInherited = (state) => hasRun(state, plan.revision) && !state.revisions.includes(plan.revision);
  const inherited = [record.live, ...record.saved].filter(isInherited);
  inherited.forEach(enlist);
  return inherited.length > 0;
}

function chooseState() {
  ownFolder("states");
  agentFolder("served");
  let record = load();
  const wasHeir = enlistHeir(record);
  const isOwn = (state) => state.image === image && hasRun(state, plan.revision);
  if (isOwn(record.live)) return wasHeir && save(record);
  const [own, isFirstStart] = [record.saved.findLast(isOwn), !fs.existsSync(`served/${plan.revision}`)];
  const staged = plan.stagedState && isFirstStart && !own?.served && !record.live.revisions.includes(plan.revision);
  if (own && !staged) return goBackTo(own, record);
  const restore = plan.restoreState && isFirstStart;
  const lastGood = record.saved.findLast((state) => state.served);
  if (lastGood && !record.live.served) record = switchTo(lastGood, record);
  if (staged) return startOnStaged(record, own);
  if (restore || record.live.image !== image) return startOnCopy(record, restore);
  enlist(record.live);
  save(record);
}

if (process.argv[2] === "gateway") chooseState();
else [...HARNESS_FOLDERS, ...process.argv.slice(3)].forEach(ownFolder);
