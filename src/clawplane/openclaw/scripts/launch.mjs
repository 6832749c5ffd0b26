// Runs OpenClaw in this process: node launch.mjs OPENCLAW_MJS ARGUMENT...
//
// The first line of stdin is {environment, hidden, flags, workspace, files, plugins}. Secrets come this way so that they
// are in no file and nowhere under /proc, and so that no variable of a tenant's reaches the sandbox's maker. Each further
// line is {environment}, with variables to set. When stdin closes, the supervisor is gone.

import { existsSync, lstatSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

function readLines(stream, onLine) {
  let rest = "";
  stream.setEncoding("utf8").on("data", (chunk) => {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop();
    for (const line of lines) onLine(JSON.parse(line));
  });
}

function writeMissing(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    if (lstatSync(path, { throwIfNoEntry: false })) continue;
    const draft = `${path}.draft`;
    mkdirSync(folder, { recursive: true });
    rmSync(draft, { force: true });
    writeFileSync(draft, content, { flag: "wx", flush: true });
    renameSync(draft, path);
  }
}

// OpenClaw can ask for these by name, but no copy of the environment has them, so the agent's shell does not.
function hide(variables) {
  process.env = new Proxy(process.env, {
    get: (real, name) => (Object.hasOwn(variables, name) ? variables[name] : real[name]),
    set: (real, name, value) => Object.hasOwn(variables, name) || Reflect.set(real, name, value),
  });
}

process.stdin.on("close", () => process.kill(0, "SIGKILL"));
const variables = {};
let isLaunched = false;
const { hidden, flags = [], workspace, files, plugins } = await new Promise((resolve) =>
  readLines(process.stdin, (line) => {
    Object.assign(isLaunched ? process.env : variables, line.environment);
    resolve(line);
  }),
);
process.stdin.unref();

process.umask(0o077);
process.chdir(process.env.HOME);
if (process.argv[3] === "gateway" && (plugins || existsSync(`${process.env.OPENCLAW_STATE_DIR}/clawplane-plugins`))) {
  await (await import("./plugins.mjs")).converge(process.argv[2], plugins ?? {});
}
Object.assign(process.env, variables);
isLaunched = true;
hide(hidden);
writeMissing(workspace, files);

process.argv.splice(1, 1);
// A reload looks for the gateway's credential in a copy of the environment, unless it was given as a flag.
process.argv.splice(4, 0, ...flags);
await import(pathToFileURL(process.argv[1]));
