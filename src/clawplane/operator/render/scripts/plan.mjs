// What the operator put beside these scripts. Both files are read at once, because the kubelet may swap the folder.

import { readFileSync } from "node:fs";

const readBeside = (name) => JSON.parse(readFileSync(new URL(name, import.meta.url), "utf8"));

export const operatorConfig = readBeside("openclaw.json");

export const plan = {
  app: "/app", // where the image keeps OpenClaw
  config: { mode: "overwrite" },
  workspaces: [],
  npmSkills: [],
  plugins: [],
  ...readBeside("setup.json"),
};

export const workspaceFolder = ({ name }) => (name ? `workspace-${name}` : "workspace");
