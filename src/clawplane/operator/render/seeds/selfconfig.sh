#!/bin/sh
# Reads this agent's setup, and asks the operator to change it. SELFCONFIG.md explains how.
#
# Node does the work, so that arguments become JSON unharmed and the pod's token is in no argument list.

exec node --input-type=module - "$@" <<'JAVASCRIPT'
import { readFileSync } from "node:fs";
import { request } from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const WAIT_MILLISECONDS = 10_000;
const ACCOUNT = process.env.SELFCONFIG_ACCOUNT_DIR ?? "/var/run/secrets/kubernetes.io/serviceaccount";

function variable(name) {
  if (!process.env[name]) throw new Error(`${name} is not set. Is self-configuration enabled for this instance?`);
  return process.env[name];
}

const instance = () => variable("OPENCLAW_INSTANCE_NAME");

async function call(resource, name, body) {
  const group = resource.startsWith("openclaw") ? "apis/openclaw.rocks/v1alpha1" : "api/v1";
  const collection = `/${group}/namespaces/${variable("OPENCLAW_NAMESPACE")}/${resource}`;
  const options = {
    host: variable("KUBERNETES_SERVICE_HOST"),
    port: variable("KUBERNETES_SERVICE_PORT"),
    method: body ? "POST" : "GET",
    path: body ? collection : `${collection}/${encodeURIComponent(name)}`,
    ca: readFileSync(`${ACCOUNT}/ca.crt`),
    headers: {
      Authorization: `Bearer ${readFileSync(`${ACCOUNT}/token`, "utf8").trim()}`,
      "Content-Type": "application/json",
    },
    agent: false,
    signal: AbortSignal.timeout(WAIT_MILLISECONDS),
  };
  const response = await new Promise((resolve, reject) =>
    request(options, resolve)
      .on("error", (error) => reject(new Error(`Could not reach the Kubernetes API: ${error.message}`)))
      .end(body && JSON.stringify(body)),
  );
  const answer = await text(response);
  if (response.statusCode < 300) return JSON.parse(answer);
  const reason = answer.startsWith("{") ? JSON.parse(answer).message : answer;
  throw new Error(`The Kubernetes API answered ${response.statusCode}: ${reason}`);
}

const show = async (resource, name) => console.log(JSON.stringify(await call(resource, name), null, 2));
const phaseOf = ({ status }) => status?.phase || "Pending";

function tell(change) {
  console.log([change.metadata.name, phaseOf(change), change.status?.message].filter(Boolean).join(": "));
  process.exitCode = phaseOf(change) === "Applied" ? 0 : 1;
}

async function ask(action) {
  let change = await call("openclawselfconfigs", null, {
    apiVersion: "openclaw.rocks/v1alpha1",
    kind: "OpenClawSelfConfig",
    metadata: { generateName: `${instance()}-` },
    spec: { instanceRef: instance(), ...action },
  });
  console.log(`Created request: ${change.metadata.name}`);
  const deadline = Date.now() + WAIT_MILLISECONDS;
  while (phaseOf(change) === "Pending" && Date.now() < deadline) {
    await sleep(250);
    change = await call("openclawselfconfigs", change.metadata.name);
  }
  tell(change);
}

function parsePatch(json) {
  try {
    const patch = JSON.parse(json);
    if (json.trimStart().startsWith("{")) return patch;
  } catch (error) {
    throw new Error(`The patch is not JSON: ${error.message}`);
  }
  throw new Error("The patch must be a JSON object");
}

const COMMANDS = {
  "get-instance": () => show("openclawinstances", instance()),
  "get-config": () => show("configmaps", `${instance()}-config`),
  "get-secret NAME": (name) => show("secrets", name),
  "add-skill SKILL": (skill) => ask({ addSkills: [skill] }),
  "remove-skill SKILL": (skill) => ask({ removeSkills: [skill] }),
  "config-patch JSON": (json) => ask({ configPatch: parsePatch(json) }),
  "add-env NAME VALUE": (name, value) => ask({ addEnvVars: [{ name, value }] }),
  "remove-env NAME": (name) => ask({ removeEnvVars: [name] }),
  "add-file PATH CONTENT": (path, content) => ask({ addWorkspaceFiles: { [path]: content } }),
  "remove-file PATH": (path) => ask({ removeWorkspaceFiles: [path] }),
  "status REQUEST": async (name) => tell(await call("openclawselfconfigs", name)),
};

const [name = "help", ...values] = process.argv.slice(2);
const usage = Object.keys(COMMANDS).find((usage) => usage.split(" ")[0] === name);
try {
  if (!usage) {
    console.log(["Usage: selfconfig.sh COMMAND", ...Object.keys(COMMANDS)].join("\n  "));
    process.exitCode = ["help", "--help", "-h"].includes(name) ? 0 : 2;
  } else if (values.length !== COMMANDS[usage].length) {
    console.error(`Usage: selfconfig.sh ${usage}`);
    process.exitCode = 2;
  } else {
    await COMMANDS[usage](...values);
  }
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
JAVASCRIPT
