// The jobs that put commands into ROOT/.local/bin: npm skills, and pnpm.

import { existsSync, readdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { run } from "./command.mjs";
import { isObject } from "./merge.mjs";
import { plan } from "./plan.mjs";
import { readRecord, writeRecord } from "./records.mjs";
import { claimFolder, readText } from "./volume.mjs";

const PACKAGE_NAME = /^(@[\w.-]+\/)?\w[\w.-]*(?=@|$)/;

const npmInstall = (root, reference, signal) =>
  run(["npm", "install", "--global", "--prefix", join(root, ".local"), "--", reference], { signal });

export function npmSkillJobs(root) {
  const record = readRecord(root, "npm-skills", ({ versions }) => isObject(versions));
  const versions = new Map(Object.entries(record?.versions ?? {})); // what each reference resolved to

  return plan.npmSkills.toSorted().map((reference) => {
    // A URL does not tell the package's name, so for one the record alone says that it is installed.
    const name = reference.match(PACKAGE_NAME)?.[0];
    const folder = name && join(root, ".local/lib/node_modules", name);
    const version = () => (folder ? versionIn(folder) : "unknown");
    return {
      name: `npm:${reference}`,
      isDone: () => versions.has(reference) && versions.get(reference) === version(),
      async install(signal) {
        claimFolder(root, ".local/lib/node_modules");
        if (folder) removeRetiredCopies(folder);
        await npmInstall(root, reference, signal);
        versions.set(reference, version());
        writeRecord(root, "npm-skills", { versions: Object.fromEntries(versions) });
      },
    };
  });
}

function versionIn(folder) {
  const manifest = join(folder, "package.json");
  return existsSync(manifest) ? JSON.parse(readText(manifest)).version : undefined;
}

// npm moves the old version to .NAME-HASH while it works. If it is killed then, that folder fails every later install.
function removeRetiredCopies(folder) {
  const parent = dirname(folder);
  for (const name of existsSync(parent) ? readdirSync(parent) : []) {
    if (name.match(/^\.(.+)-\w{8}$/)?.[1] === basename(folder)) rmSync(join(parent, name), { recursive: true });
  }
}

export function pnpmJob(root) {
  return {
    name: "pnpm",
    isDone: () => existsSync(join(root, ".local/bin/pnpm")),
    async install(signal) {
      const command = ["corepack", "enable", "--install-directory", claimFolder(root, ".local/bin"), "pnpm"];
      try {
        await run(command, { signal, env: { COREPACK_HOME: join(root, ".local/corepack") } });
      } catch (error) {
        if (error.code !== "ENOENT") throw error;
        rmSync(join(root, ".local/bin/pnpm"), { force: true }); // at most a link into an earlier image
        await npmInstall(root, "pnpm", signal); // Node 25 and later come without corepack
      }
    },
  };
}
