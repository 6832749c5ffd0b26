// The readiness probe that also watches the disk: node disk-ready.mjs PATH MIN_FREE_BYTES PORT

import { accessSync, constants, statfsSync } from "node:fs";
import { get } from "node:http";

const [path, minFreeBytes, port] = process.argv.slice(2);

function notReady(reason) {
  console.log(reason);
  process.exit(1);
}

try {
  accessSync(path, constants.W_OK);
} catch (error) {
  notReady(`${path} is not writable (${error.code})`);
}

const { bavail, bsize } = statfsSync(path);
const [free, needed] = [Math.floor((bavail * bsize) / 1024), Math.ceil(minFreeBytes / 1024)];
if (free < needed) notReady(`${path} has ${free} KiB free, and needs ${needed} KiB`);

setTimeout(() => notReady("The gateway did not answer /readyz within 3 seconds"), 3000);
// With no shared agent, no proxy variable can send this elsewhere.
get({ host: "127.0.0.1", port, path: "/readyz", agent: false }, ({ statusCode }) =>
  statusCode < 400 ? process.exit(0) : notReady(`The gateway answered /readyz with status ${statusCode}`),
).on("error", (error) => notReady(`The gateway did not answer /readyz (${error.code})`));
