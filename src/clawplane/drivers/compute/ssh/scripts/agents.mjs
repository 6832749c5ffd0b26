// A Namespace's folder, and an Agent's folder, port and unit.

import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { createServer } from "node:net";
import { accountMarker, ensureAccount, removeAccount } from "./accounts.mjs";
import { Refusal, erase, eraseMarkedFolder, foreign, isFolder, list, makeFolder, makeMarkedFolder } from "./files.mjs";
import { parsed, read, readMarker, stat, write } from "./files.mjs";
import { attempt, endUnits, isDown, run, unitStatus } from "./systemd.mjs";

export const unitPath = ({ runtime, agent }) => `${runtime.systemdUnitDirectory}/${agent.unit}`;
export const subfolders = (path) =>
  list(path).filter((name) => /^[0-9a-f]{12}$/.test(name)).map((name) => `${path}/${name}`);

function hasNamespace({ namespace }) {
  return isFolder(namespace.folder) && Boolean(readMarker(`${namespace.folder}/namespace.json`, namespace.marker));
}

// The Agent's marker, if it has a folder. Whatever has its names and is not ours is refused.
export function findAgent(request) {
  const { agent } = request;
  if (read(unitPath(request))?.split("\n").includes(agent.unitHeader) === false) throw foreign(unitPath(request));
  if (!hasNamespace(request) || !isFolder(agent.folder)) return undefined;
  for (const name of ["home", "state", "revisions"]) isFolder(`${agent.folder}/${name}`);
  const marker = readMarker(`${agent.folder}/agent.json`, accountMarker(agent));
  if (!Number.isInteger(marker.port)) throw foreign(`${agent.folder}/agent.json`);
  return marker;
}

export function ensureNamespace(request) {
  const { folder, marker } = request.namespace;
  makeFolder(`${request.runtime.root}/namespaces`);
  if (!hasNamespace(request)) makeMarkedFolder(folder, "namespace.json", marker, (draft) => makeFolder(`${draft}/agents`));
}

export function listAgents(request) {
  const { folder, marker } = request.namespace;
  const accounts = `${request.runtime.root}/accounts`;
  const folders = hasNamespace(request) ? subfolders(`${folder}/agents`) : [];
  return [
    ...folders.map((agent) => readMarker(`${agent}/agent.json`, marker)),
    ...list(accounts)
      .map((name) => parsed(read(`${accounts}/${name}`)))
      .filter((each) => each?.namespaceId === marker.namespaceId),
  ];
}

export function removeNamespace(request) {
  if (listAgents(request).length) throw new Refusal("failed", "the Namespace still has an Agent.");
  eraseMarkedFolder(request.namespace.folder);
}

const canListenOn = (port) =>
  new Promise((resolve, reject) => {
    const server = createServer().on("error", (error) => (error.code === "EADDRINUSE" ? resolve(false) : reject(error)));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });

async function lowestFreePort({ runtime, ports: { start, end } }) {
  const agents = subfolders(`${runtime.root}/namespaces`).flatMap((namespace) => subfolders(`${namespace}/agents`));
  const given = new Set(agents.map((folder) => parsed(read(`${folder}/agent.json`))?.port));
  for (let port = start; port <= end; port++) if (!given.has(port) && (await canListenOn(port))) return port;
  const remedy = "Widen network.gatewayPortRange, or delete an Agent.";
  throw new Refusal("conflict", `every port from ${start} to ${end} is taken. ${remedy}`, "GATEWAY_PORTS_EXHAUSTED");
}

export function openclawVersion({ openclawPath }) {
  const folder = fs.realpathSync(openclawPath).replace(/[^/]*$/, "");
  return parsed(read(`${folder}package.json`) ?? read(`${folder}../package.json`))?.version;
}

export async function settle(request) {
  const { agent, runtime } = request;
  if (!stat(runtime.openclawPath)) throw new Refusal("failed", "openclawPath is missing. Install OpenClaw there.");
  ensureNamespace(request);
  const known = findAgent(request);
  const port = known?.port ?? (await lowestFreePort(request));
  const owner = ensureAccount(request);
  const furnish = (draft) => {
    for (const name of ["home", "state"]) {
      fs.mkdirSync(`${draft}/${name}`, 0o700);
      fs.chownSync(`${draft}/${name}`, owner.uid, owner.gid);
    }
    makeFolder(`${draft}/revisions`);
  };
  if (!known) makeMarkedFolder(agent.folder, "agent.json", { ...accountMarker(agent), port }, furnish);
  // Only a start takes up a change to one of these.
  const dropIns = `${unitPath(request)}.d`;
  const ambient = [`${agent.folder}/env`, ...list(dropIns).map((name) => `${dropIns}/${name}`)];
  const changed = ambient.map((path) => fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs);
  return { port, owner, openclaw: fs.realpathSync(runtime.openclawPath), version: openclawVersion(runtime), changed };
}

// It lasts, so that the host's operator can use it too.
export function gatewayPassword({ folder }) {
  const path = `${folder}/gateway-password.env`;
  const password = read(path)?.match(/^OPENCLAW_GATEWAY_PASSWORD=["']?([!#-&(-~]+)/m)?.[1] ?? randomBytes(32).toString("hex");
  if (!read(path)?.includes(password)) write(path, `OPENCLAW_GATEWAY_PASSWORD=${password}\n`);
  return password;
}

export function stop(request) {
  const { unit, folder } = request.agent;
  findAgent(request);
  if (unitStatus(unit).UnitFileState === "enabled") run("systemctl", "disable", "--quiet", unit);
  attempt("systemctl", "stop", "--no-block", unit); // even if it is down, since a start may be waiting
  if (!isDown(unitStatus(unit))) return false;
  for (const name of ["served.json", "current", "switching"]) erase(`${folder}/${name}`);
  return true;
}

// This may take long, so it does without the lock.
export function eraseState(request) {
  if (!findAgent(request)) return;
  endUnits(`${request.agent.checkPrefix}*`);
  run("rm", "-rf", "--one-file-system", ...["home", "state", "states", "staged"].map((name) => `${request.agent.folder}/${name}`));
}

export function removeAgent(request) {
  findAgent(request);
  if (stat(unitPath(request))) {
    endUnits(request.agent.unit);
    erase(unitPath(request));
    run("systemctl", "daemon-reload");
  }
  eraseMarkedFolder(request.agent.folder);
  removeAccount(request);
}
