// What every process that we start for an Agent shares: its plan, its Secrets, its output and its last word.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const BUNDLE = dirname(process.argv[1]);
export const plan = JSON.parse(readFileSync(`${BUNDLE}/plan.json`));
// A host's operator may remove the release that a revision was deployed on.
if (plan.laterOpenclaw && !existsSync(plan.openclaw)) plan.openclaw = plan.laterOpenclaw;

const POLL_MS = 200;
const SHORTEST_SECRET = 6; // taking out anything shorter would mangle ordinary words
const LAST_WORDS = 200;
const LAST_WORDS_LENGTH = 32_000;
const LONGEST_LINE = 1 << 20;
const spellings = [];
const lastWords = [];

// Kubernetes puts Secrets in the environment. Elsewhere they come in a file, which the plan names by path or descriptor.
export const delivered = "delivery" in plan ? JSON.parse(readFileSync(plan.delivery)) : { secrets: {} };
if (process.env[plan.keyVariable]) process.env[plan.keyVariable] = process.env[plan.keyVariable].trim();
export const variables = { ...process.env, ...delivered.secrets };
for (const name of plan.secretVariables) keepOutOfLogs(variables[name] ?? "");

// Each line of the secret, as it is and as JSON spells it; longest first, in case one holds another.
export function keepOutOfLogs(secret) {
  const lines = secret.split(/[\r\n]/).map((line) => line.trim());
  for (const line of lines) if (line.length >= SHORTEST_SECRET) spellings.push(line, JSON.stringify(line).slice(1, -1));
  spellings.sort((one, other) => other.length - one.length);
}

function print(line) {
  if (line.includes("--password can be exposed")) return; // not so: launch.mjs adds that flag in memory
  const scrubbed = spellings.reduce((text, secret) => text.replaceAll(secret, "[redacted:secret]"), line);
  // A log would cut it in pieces, and a piece of a reply cannot be told from a plain message.
  if (Buffer.byteLength(scrubbed) > plan.maxLineBytes) return note("warn", "A line too long for the log was dropped.");
  lastWords.push(scrubbed);
  const length = () => lastWords.reduce((sum, each) => sum + each.length, 0);
  while (lastWords.length > LAST_WORDS || length() > LAST_WORDS_LENGTH) lastWords.shift();
  console.log(scrubbed);
}

export function note(level, message) {
  print(JSON.stringify({ level, subsystem: "clawplane", message }));
}

// The worker looks for this line in a pod's log.
export const servesWithout = (plugin, code) => note("warn", `${code}: serving without ${plugin}`);

// The worker reads this once the process has ended.
export function report(findings) {
  writeFileSync(plan.reportPath, JSON.stringify(plan.reportsOutput ? { ...findings, output: lastWords } : findings));
}

// Not readline, which also ends a line at characters that JSON leaves inside a string.
function printLines(stream) {
  let rest = "";
  stream.setEncoding("utf8").on("end", () => rest && print(rest));
  stream.on("data", (chunk) => {
    const lines = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop().slice(0, LONGEST_LINE);
    lines.forEach(print);
  });
}

export function start(program, args, options) {
  const child = spawn(program, args, options);
  [child.stdout, child.stderr].forEach(printLines);
  child.stdin.on("error", () => {});
  return child;
}

// `given` is what launch.mjs reads.
export function startOpenClaw(args, given = {}) {
  const child = start(process.execPath, ["--disable-sigusr1", `${BUNDLE}/launch.mjs`, plan.openclaw, ...args]);
  const defaults = { environment: { ...plan.environment, ...delivered.secrets }, hidden: {}, workspace: "", files: {} };
  child.stdin.write(JSON.stringify({ ...defaults, plugins: plan.plugins, ...given }) + "\n");
  return child;
}

export async function exitCode(child) {
  const closed = new Promise((resolve) => child.on("close", resolve));
  const [code, signal] = await once(child, "exit");
  // Its last lines may still be on their way, and a stray grandchild may hold the pipes open for ever.
  await Promise.race([closed, sleep(500)]);
  return code ?? 128 + constants.signals[signal];
}

export async function answers(url) {
  const response = await fetch(url, { redirect: "error", signal: AbortSignal.timeout(8000) }).catch(() => undefined);
  await response?.body?.cancel();
  // With the Control UI on, a path that the release does not know gets a web page.
  return Boolean(response?.ok && !response.headers.get("content-type")?.includes("html"));
}

export async function until(condition) {
  for (let result; ; await sleep(POLL_MS)) if ((result = await condition())) return result;
}
