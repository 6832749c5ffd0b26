// The jobs that install plugins, and the config that keeps them enabled.
//
// OpenClaw notes an install in its state database. In openclaw.json it only sets plugins.entries.ID.enabled, which
// overwrite mode would drop, so we record each plugin's ID and make that key part of the operator's config.

import { copyFileSync, existsSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative, resolve } from "node:path";
import { run } from "./command.mjs";
import { merge, valueAt } from "./merge.mjs";
import { plan } from "./plan.mjs";
import { readRecord, writeRecord } from "./records.mjs";
import { readText } from "./volume.mjs";

/** For each entry that we installed: {id, folder, needsConfig}. Containers mount the volume at different paths. */
function readInstalled(root) {
  const isPlugin = ({ id, folder }) => typeof id === "string" && typeof folder === "string";
  const record = readRecord(root, "plugins", ({ installed }) => Object.values(installed).every(isPlugin));
  return new Map(Object.entries(record?.installed ?? {}));
}

const isInPlace = (root, plugin) => Boolean(plugin) && existsSync(resolve(root, plugin.folder));

/** `config`, with each plugin switched on or off where it is silent. `outcome` is the file that it would give alone. */
export function withPluginSwitches(root, config, outcome) {
  const denied = [valueAt(config, ["plugins", "deny"])].flat();
  const switches = [];
  for (const [entry, plugin] of readInstalled(root)) {
    if (!isInPlace(root, plugin) || denied.includes(plugin.id)) continue;
    // Without the settings that it requires, a plugin fails to load, and takes commands of OpenClaw down with it.
    const lacksSettings = plugin.needsConfig && !valueAt(outcome, ["plugins", "entries", plugin.id, "config"]);
    if (lacksSettings || plan.plugins.includes(entry)) switches.push([plugin.id, { enabled: !lacksSettings }]);
  }
  return switches.length ? merge({ plugins: { entries: Object.fromEntries(switches) } }, config).document : config;
}

export function pluginJobs(root) {
  const installed = readInstalled(root);
  return plan.plugins.toSorted().map((entry) => ({
    name: entry,
    isDone: () => isInPlace(root, installed.get(entry)),
    async install(signal) {
      const plugin = await installPlugin(root, entry, signal);
      for (const [other, { id }] of installed) if (id === plugin?.id) installed.delete(other); // another version
      if (plugin) installed.set(entry, plugin);
      writeRecord(root, "plugins", { installed: Object.fromEntries(installed) });
    },
  }));
}

/** Resolves to the plugin's record, or to undefined for a hook pack, which has no ID and is fetched at each start. */
async function installPlugin(root, entry, signal) {
  const script = join(plan.app, "openclaw.mjs");
  const openclaw = existsSync(script) ? [process.execPath, script] : ["openclaw"];
  const env = { OPENCLAW_CONFIG_PATH: scratchConfig(root) };
  const plugins = (...args) => run([...openclaw, "plugins", ...args], { signal, env });

  // To list a plugin is to consent to what it does. Releases from before OpenClaw asked for consent lack the flag.
  const source = /^(npm|clawhub):/.test(entry) ? entry : `clawhub:${entry}`;
  const output = await plugins("install", "--force", "--accept-capabilities", source).catch((error) => {
    if (!/--accept-capabilities/.test(error.message)) throw error;
    return plugins("install", "--force", source);
  });
  const id = output.match(/^Installed plugin: (\S+)/m)?.[1];
  if (!id) return undefined;

  const listing = await plugins("list", "--json");
  const rootDir = JSON.parse(listing.slice(listing.search(/^\{/m))).plugins.find((found) => found.id === id)?.rootDir;
  if (!rootDir) throw new Error(`OpenClaw installed it as ${id}, but does not list it`);
  const folder = rootDir.startsWith(`${root}/`) ? relative(root, rootDir) : rootDir;
  return { id, folder, needsConfig: requiredSettings(rootDir).length > 0 };
}

/** OpenClaw writes a config only in a folder that its user owns, and the root of most volumes is not one. */
function scratchConfig(root) {
  const copy = join(mkdtempSync(join(tmpdir(), "config-")), "openclaw.json");
  if (existsSync(join(root, "openclaw.json"))) copyFileSync(join(root, "openclaw.json"), copy);
  return copy;
}

function requiredSettings(folder) {
  const manifest = join(folder, "openclaw.plugin.json");
  const schema = existsSync(manifest) ? JSON.parse(readText(manifest)).configSchema : undefined;
  return (schema?.required ?? []).filter((name) => schema.properties?.[name]?.default === undefined);
}
