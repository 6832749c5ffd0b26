// What the operator put beside these scripts. Both files are read at once, because the kubelet may swap the folder.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { merge } from "./merge.mjs";

const readBeside = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), "utf8"));

const config = readBeside("openclaw.json");

export const plan = {
  app: "/app", // where the image keeps OpenClaw
  config: { mode: "overwrite" },
  workspaces: [],
  npmSkills: [],
  plugins: [],
  retiredConfig: {},
  ...readBeside("setup.json"),
};

function predates2026August() {
  try {
    const [year, month] = JSON.parse(readFileSync(join(plan.app, "package.json"), "utf8")).version.split(".");
    return year * 100 + Number(month) < 202608;
  } catch {
    return false;
  }
}

export const operatorConfig = predates2026August() ? merge(plan.retiredConfig, config).document : config;

export const workspaceFolder = ({ name }) => (name ? `workspace-${name}` : "workspace");
