// A revision's folder, and making it the one that runs.
//
// `current` names that one. While the file `switching` exists, systemd may not have been told.

import * as fs from "node:fs";
import { basename } from "node:path";
import { ensureAccount } from "./accounts.mjs";
import { findAgent, gatewayPassword, subfolders, unitPath } from "./agents.mjs";
import { Refusal, erase, eraseMarkedFolder, isFolder, linkTarget, makeFolder, makeMarkedFolder } from "./files.mjs";
import { read, readMarker, readShort, replace, sha256, stat, write } from "./files.mjs";
import { attempt, endUnits, isDown, journal, run, unitStatus } from "./systemd.mjs";

const FORMAT = 1;
const REPORTS = ["report.json", "status.json"];

const pointerTo = (revision) => `revisions/${basename(revision.folder)}`;
const isCurrent = ({ agent, revision }) =>
  linkTarget(`${agent.folder}/current`) === pointerTo(revision) && !stat(`${agent.folder}/switching`);
const markerOf = (agent, folder, more) => readMarker(`${folder}/revision.json`, { ...agent.marker, ...more });

function findRevision(request) {
  const { agent, revision } = request;
  if (!findAgent(request) || !isFolder(revision.folder)) return undefined;
  const marker = markerOf(agent, revision.folder, { revisionId: revision.id });
  if (marker.format > FORMAT) {
    throw new Refusal("conflict", "a newer Clawplane deployed this revision. Upgrade, or deploy again.");
  }
  return marker;
}

export function requireRevision(request) {
  if (!findRevision(request)) throw new Refusal("failed", "the revision's folder has just gone.");
}

// One that OpenClaw Enterprise wrote has no list of files.
function isWhole(folder, { files }) {
  const unchanged = ([name, digest]) => stat(`${folder}/${name}`) && sha256(read(`${folder}/${name}`)) === digest;
  const others = ["secrets.json", ...REPORTS.map((name) => `run/${name}`)];
  return Boolean(files) && Object.entries(files).every(unchanged) && others.every((name) => stat(`${folder}/${name}`));
}

export function look(request) {
  const { agent, revision, maxReportBytes } = request;
  const marker = findRevision(request);
  if (!marker) return null;
  const stage = read(`${revision.folder}/stage`) ?? "new";
  const unmarked = stage === "settled" && !stat(`${agent.folder}/served.json`);
  const unit = isCurrent(request) ? unitStatus(agent.unit) : null;
  const check = stage === "new" ? unitStatus(revision.checkUnit) : null;
  // Read last: a unit that has ended has by then written all that it will.
  const [report, status] = REPORTS.map((name) => readShort(`${revision.folder}/run/${name}`, maxReportBytes));
  const [footing, heir] = ["footing", "heir"].map((name) => read(`${revision.folder}/run/${name}.json`) ?? "");
  const furnished = isWhole(revision.folder, marker);
  return { stage: unmarked ? "resumed" : stage, furnished, report, status, footing, heir, unit, check };
}

export function survey(request) {
  const { folder } = request.agent;
  const folders = findAgent(request) ? subfolders(`${folder}/revisions`) : [];
  const ids = new Map(folders.map((each) => [each, markerOf(request.agent, each).revisionId]));
  const current = `${folder}/${linkTarget(`${folder}/current`)}`;
  const heir = (ids.has(current) && read(`${current}/run/heir.json`)) || "";
  return { revisions: [...ids.values()], running: ids.get(current) ?? null, heir };
}

export function deliver(request) {
  requireRevision(request);
  const delivery = { ...request.delivery, credential: gatewayPassword(request.agent) };
  write(`${request.revision.folder}/secrets.json`, JSON.stringify(delivery));
}

export function furnish(request) {
  const { agent, revision, bundle, details } = request;
  const { folder } = revision;
  const { gid } = ensureAccount(request);
  const marker = { ...agent.marker, revisionId: revision.id, ...details, configurationHash: sha256(bundle["openclaw.json"]) };
  const found = findRevision(request);
  if (!found) makeMarkedFolder(folder, "revision.json", marker, () => {});
  else if (!found.files && isCurrent(request)) write(`${agent.folder}/switching`, ""); // so it restarts, under our supervisor
  makeFolder(`${folder}/run`);
  for (const name of REPORTS) if (!stat(`${folder}/run/${name}`)) write(`${folder}/run/${name}`, "", 0o620, gid);
  deliver(request);
  writeBundle(request, marker, gid);
}

export function amend(request) {
  requireRevision(request);
  writeBundle(request, findRevision(request), ensureAccount(request).gid);
}

function writeBundle({ revision: { folder }, bundle }, marker, gid) {
  const files = { ...marker.files };
  for (const [name, content] of Object.entries(bundle)) {
    write(`${folder}/${name}`, content, 0o640, gid);
    files[name] = sha256(content);
  }
  const configurationHash = files["openclaw.json"];
  write(`${folder}/revision.json`, JSON.stringify({ ...marker, configurationHash, format: FORMAT, files }));
}

export function setStage(request) {
  const { agent, revision, stage } = request;
  requireRevision(request);
  if (stage === "trial") {
    endUnits(revision.checkUnit);
    fs.truncateSync(`${revision.folder}/run/report.json`);
  }
  if (stage === "settled") write(`${agent.folder}/served.json`, JSON.stringify({ revisionId: revision.id }));
  write(`${revision.folder}/stage`, stage);
}

export function startCheck(request) {
  requireRevision(request);
  if (unitStatus(request.revision.checkUnit).ActiveState !== "inactive") return;
  fs.truncateSync(`${request.revision.folder}/run/report.json`);
  run("systemd-run", ...request.arguments);
}

export const checkOutput = ({ revision }) => journal([`--unit=${revision.checkUnit}`], { limit: 8, newest: true });

// One job of systemd's drains the old gateway and starts the new one, so a lost connection leaves no Agent down.
export function runRevision(request) {
  const { agent, revision } = request;
  requireRevision(request);
  ensureAccount(request);
  const isSwitch = !isCurrent(request);
  if (isSwitch) {
    write(`${agent.folder}/switching`, "");
    erase(`${agent.folder}/served.json`);
    fs.truncateSync(`${revision.folder}/run/status.json`);
    replace(`${agent.folder}/current`, (draft) => fs.symlinkSync(pointerTo(revision), draft));
  }
  const rewritten = write(unitPath(request), read(`${revision.folder}/gateway.service`), 0o644);
  if (rewritten || unitStatus(agent.unit).NeedDaemonReload === "yes") run("systemctl", "daemon-reload");
  const unit = unitStatus(agent.unit);
  if (unit.UnitFileState !== "enabled") run("systemctl", "enable", "--quiet", "--no-reload", unitPath(request));
  if (isSwitch) {
    attempt("systemctl", "reset-failed", agent.unit); // and its count of restarts
    run("systemctl", "restart", "--no-block", agent.unit);
    erase(`${agent.folder}/switching`);
  } else if (isDown(unit) || unit.ActiveState === "deactivating") {
    run("systemctl", "start", "--no-block", agent.unit);
  }
}

export function retire(request) {
  for (const revision of request.revisions) {
    endUnits(revision.checkUnit);
    if (findRevision({ ...request, revision })) eraseMarkedFolder(revision.folder);
  }
}

export function output(request) {
  const matches = [`_SYSTEMD_UNIT=${request.agent.unit}`, `SYSLOG_IDENTIFIER=${request.revision.logTag}`];
  return findAgent(request) ? journal(matches, request.span) : [];
}
