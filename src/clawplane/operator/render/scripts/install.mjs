// Installs what the plan lists and the volume lacks: node install.mjs skills|plugins|pnpm ROOT [REPORT_FILE]
//
// An agent without a skill is better than no agent, so a failure ends in the report and not in the exit status.
// A job is {name, isDone(), install(signal)}.

import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { redact, redactUrls } from "./command.mjs";
import { applyConfig } from "./config.mjs";
import { npmSkillJobs, pnpmJob } from "./packages.mjs";
import { plan } from "./plan.mjs";
import { pluginJobs } from "./plugins.mjs";
import { clawHubJobs } from "./skills.mjs";
import { attempt } from "./volume.mjs";

const { waits, perTry, total } = { waits: [0, 2, 5], perTry: 120, total: 240, ...plan.installSeconds };
const MAX_REPORT_BYTES = 4000; // the kubelet keeps 4096 bytes of a termination message

const JOBS = {
  skills: (root) => [...clawHubJobs(root), ...npmSkillJobs(root)],
  plugins: pluginJobs,
  pnpm: (root) => [pnpmJob(root)],
};

/** Every job has its first try before any has a second. Returns the reason for each that never succeeded. */
async function installAll(jobs) {
  const deadline = performance.now() + total * 1000;
  const missing = jobs.filter((job) => !attempt(`look for ${redactUrls(job.name)}`, job.isDone));
  const reasons = new Map(missing.map((job) => [job, "the installs before it used up the time"]));
  for (const wait of waits) {
    if (!reasons.size || performance.now() + wait * 1000 > deadline) break;
    await sleep(wait * 1000);
    for (const job of reasons.keys()) {
      const allowed = Math.floor(Math.min(perTry * 1000, deadline - performance.now()));
      if (allowed <= 0) break;
      try {
        await job.install(AbortSignal.timeout(allowed));
        reasons.delete(job);
        console.log(`Installed ${redactUrls(job.name)}`);
      } catch (error) {
        reasons.set(job, redact(error.message));
        console.log(`Could not install ${redactUrls(job.name)}: ${reasons.get(job)}`);
      }
    }
  }
  return reasons;
}

function report(reasons) {
  const shorten = (text) => text.replace(/\s+/g, " ").slice(0, 200).toWellFormed();
  const all = [...reasons].map(([job, reason]) => ({ name: shorten(redactUrls(job.name)), reason: shorten(reason) }));
  for (let shown = all.length; ; shown--) {
    const rest = shown < all.length ? [{ name: `${all.length - shown} more`, reason: "see the container's log" }] : [];
    const text = JSON.stringify({ failed: [...all.slice(0, shown), ...rest] });
    if (Buffer.byteLength(text) <= MAX_REPORT_BYTES) return text;
  }
}

process.on("SIGTERM", () => process.exit(143)); // as a container's first process, Node would ignore it

const [kind, root, reportFile] = [process.argv[2], resolve(process.argv[3]), process.argv[4]];
const reasons = await installAll(JOBS[kind](root));
// Switch the new plugins on now, so that the postStart hook has nothing to change.
if (kind === "plugins") attempt("write the config", () => applyConfig(root));
// The kubelet mounts this very file, so it cannot be replaced by renaming.
if (reportFile) attempt("write the report", () => writeFileSync(reportFile, report(reasons)));
