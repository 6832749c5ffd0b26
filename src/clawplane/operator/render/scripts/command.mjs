// Runs an installer within a time limit, and tells of it without giving away a credential.

import { spawn } from "node:child_process";
import { tmpdir } from "node:os";
import { stripVTControlCharacters } from "node:util";

const MAX_OUTPUT_CHARACTERS = 1_000_000;
const TOO_SLOW = "it did not finish in time";
const SECRET_NAME = /auth|credential|key|pass|secret|token/i;
const COMPLAINT = /^(npm error (?!code|syscall|errno|A complete log)|(\[openclaw\] )?Reason:|error:)/i;

// We do the retrying. Left to itself, npm would wait 70 seconds before it gave up.
const QUIET_NPM = { NPM_CONFIG_FETCH_RETRIES: "0", NPM_CONFIG_AUDIT: "false", NPM_CONFIG_UPDATE_NOTIFIER: "false" };

export const redactUrls = (text) => text.replace(/(:\/\/)[^\s/]*@/g, "$1").replace(/(:\/\/[^\s?]*)\?\S*/g, "$1");

/** Any variable may come from a Secret, so each value that could be one gives way to the variable's name. */
export function redact(text) {
  const couldBeSecret = ([name, value]) => (SECRET_NAME.test(name) ? value.length >= 4 : /^[^/].{7}/s.test(value));
  const secrets = Object.entries(process.env).filter(couldBeSecret);
  secrets.sort(([, one], [, other]) => other.length - one.length);
  return redactUrls(secrets.reduce((rest, [name, value]) => rest.replaceAll(value, () => `$${name}`), text));
}

function complaintIn(output) {
  const lines = output.split("\n").map((line) => line.trim());
  return lines.find((line) => COMPLAINT.test(line)) ?? lines.findLast(Boolean);
}

/** Resolves to what the command wrote to stdout, or rejects with the line that best says why it failed. */
export function run([program, ...args], { signal, env }) {
  if (signal.aborted) return Promise.reject(new Error(TOO_SLOW));
  const child = spawn(program, args, {
    cwd: tmpdir(),
    detached: true, // a process group of its own, so that its children end with it
    env: { ...QUIET_NPM, ...process.env, ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const output = { stdout: "", stderr: "" };
  for (const name of Object.keys(output)) {
    child[name].setEncoding("utf8");
    child[name].on("data", (chunk) => (output[name] = (output[name] + chunk).slice(-MAX_OUTPUT_CHARACTERS)));
  }

  return new Promise((resolve, reject) => {
    function giveUp() {
      try {
        process.kill(-child.pid, "SIGKILL");
      } catch {
        // It has just ended by itself.
      }
      reject(new Error(TOO_SLOW));
    }
    signal.addEventListener("abort", giveUp);
    child.on("error", reject);
    child.on("close", (status, killedBy) => {
      signal.removeEventListener("abort", giveUp);
      if (status === 0) return resolve(stripVTControlCharacters(output.stdout));
      const said = stripVTControlCharacters(`${output.stdout}\n${output.stderr}`).trim();
      if (said) console.log(redact(said));
      reject(new Error(killedBy ? `it was ended by ${killedBy}` : (complaintIn(said) ?? `exit status ${status}`)));
    });
  });
}
