// Runs the gateway once. When this ends, systemd or the container engine starts it again.
//
// It says how things stand in run/status.json. The Agent's user may write that file but not read it, so the
// gateway's credential can go there.

import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { belongsTo } from "./listener.mjs";
import * as pod from "./pod.mjs";
import { call, passes, passFirstStart, port, takesTurns } from "./serving.mjs";

const { revision, workspace, authMode, owner, seconds } = pod.plan;
const SERVED = `served/${revision}`;
const STATUS_LENGTH = 2048;
const STRAY_MS = 10_000;
const HEALTH_CHECKS = 12; // counted, not timed, so that a machine's sleep is not taken for a hang

const credential = pod.delivered.credential ?? randomBytes(32).toString("hex");
const startedAt = new Date().toISOString();
let phase;
let verdict;
let lastHeir = "";

// It is repeated, in case the disk was full or the agent has written over it.
function enter(next) {
  phase = next;
  const status = JSON.stringify({ phase, startedAt, credential, fingerprint: pod.delivered.fingerprint }).padEnd(STATUS_LENGTH);
  try {
    // In place and at one length, so that no reader finds it half written.
    const file = fs.openSync(`${pod.BUNDLE}/run/status.json`, fs.constants.O_WRONLY);
    try {
      fs.ftruncateSync(file, fs.writeSync(file, status));
    } finally {
      fs.closeSync(file);
    }
  } catch {
    pod.note("warn", "The gateway's status could not be written. Is the disk full?");
  }
}

// Under cgroup v1 in a container, systemd may not notice the last of these end, and wait out its whole timeout.
async function endStrays() {
  const groupOf = (pid) => fs.readFileSync(`/proc/${pid}/cgroup`, "utf8");
  const killed = new Set();
  function areGone() {
    for (const pid of fs.readdirSync("/proc").map(Number).filter((pid) => pid && pid !== process.pid)) {
      try {
        if (groupOf(pid) === groupOf("self") && process.kill(pid, "SIGKILL")) killed.add(pid);
      } catch {} // it has ended
    }
    // One that is ending no longer shows its cgroup, but still counts in it.
    return ![...killed].some((pid) => fs.existsSync(`/proc/${pid}`));
  }
  await Promise.race([pod.until(areGone), sleep(STRAY_MS)]);
}

// A later revision has put its config in the place of ours. See heirs.py.
function followHeir() {
  try {
    const content = fs.readFileSync(`${pod.BUNDLE}/run/heir.json`, "utf8");
    if (content === lastHeir) return;
    const heir = JSON.parse(content);
    Object.values(heir.variables).forEach(pod.keepOutOfLogs);
    gateway.stdin.write(JSON.stringify({ environment: heir.variables }) + "\n");
    fs.writeFileSync(`served/${heir.revision}.after.${revision}`, "", { flush: true });
    if (!heir.former) fs.writeFileSync(`served/${heir.revision}`, "", { flush: true });
    lastHeir = content;
  } catch {} // it is being written, or the disk is full
}

function giveUp(why) {
  verdict = why;
  gateway.kill("SIGKILL");
}

async function comeUp() {
  const deadline = setTimeout(giveUp, seconds.start * 1000, "neverReady");
  // Other Agents share a host's loopback, so nothing on it gets the credential until the kernel says whose it is.
  const isOurs = () => !owner || belongsTo(owner.uid, port);
  await pod.until(async () => (await takesTurns()) && isOurs());
  if (!fs.existsSync(SERVED)) {
    await passFirstStart(() => call({ [authMode]: credential }, "status"));
    fs.writeFileSync(SERVED, "", { flush: true });
  }
  clearTimeout(deadline);
  if (phase === "starting") enter("serving");
}

async function watch() {
  for (let misses = 0; misses < HEALTH_CHECKS; ) {
    await sleep((seconds.hung * 1000) / HEALTH_CHECKS);
    misses = phase !== "serving" || (await passes("healthz")) ? 0 : misses + 1;
    enter(phase);
    followHeir();
  }
  giveUp("hung");
}

pod.keepOutOfLogs(credential);
enter("starting");
const gateway = pod.startOpenClaw(["gateway", "run", "--port", port], {
  hidden: { [`OPENCLAW_GATEWAY_${authMode.toUpperCase()}`]: credential },
  flags: [`--${authMode}=${credential}`],
  workspace,
  files: fs.readdirSync("served").length ? {} : pod.delivered.files,
});
followHeir();
try {
  fs.watch(`${pod.BUNDLE}/run`, followHeir).on("error", () => {});
} catch {} // the machine has no watches left, so a reload may fall back on a restart
process.on("SIGTERM", () => {
  if (phase === "draining") return;
  gateway.kill(phase === "serving" ? "SIGTERM" : "SIGKILL");
  enter("draining");
});
comeUp().then(watch);

const exitCode = await pod.exitCode(gateway);
if (phase !== "draining") pod.report({ exitCode, verdict, endedAt: new Date().toISOString() });
enter("ended");
if (owner) await endStrays();
process.exit(exitCode);
