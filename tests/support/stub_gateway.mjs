// Stands in for openclaw.mjs where a test repeats a fault. A chat message is a shell command, and its output the reply.
//
// The config's `stub.start` is a shell command that runs first; if it fails, so does the start. `stub.failing` is what
// /readyz complains of. A new config is applied once `config.get` asks, unless its `ui.stub` is "ignored" or "refused".

import { exec, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const readConfig = () => JSON.parse(readFileSync(process.env.OPENCLAW_CONFIG_PATH));
const hashOf = (config) => createHash("sha1").update(JSON.stringify(config)).digest("hex");
let applied = readConfig();
let turns = 0;

const { stub = {}, gateway } = applied;
const { mode, trustedProxy } = gateway.auth;
const [header, credential] = trustedProxy
  ? [trustedProxy.userHeader, trustedProxy.allowUsers[0]]
  : ["authorization", `Bearer ${process.env[`OPENCLAW_GATEWAY_${mode.toUpperCase()}`]}`];
const shell = () => ({ cwd: process.env.HOME, env: { ...process.env, GATEWAY: process.pid, UI: applied.ui?.stub } });

function answer(method) {
  if (method === "gateway.restart.preflight") return { counts: { embeddedRuns: turns } };
  if (method !== "config.get") return { auth: { scopes: ["operator.admin"] } };
  const config = readConfig();
  if (config.ui?.stub === "refused") return { valid: false };
  if (config.ui?.stub !== "ignored") applied = config;
  const hashes = { configRevisionHash: hashOf(config), appliedConfigHash: hashOf(applied) };
  return { valid: true, parsed: { wizard: config.wizard }, ...hashes };
}

if (process.argv[2] === "config") {
  console.log(JSON.stringify({ valid: !stub.issues, issues: stub.issues }, null, 2));
  process.exit(stub.issues ? 1 : 0);
}
const { status } = spawnSync(stub.start ?? "true", { ...shell(), shell: true, stdio: ["ignore", "inherit", "inherit"] });
if (status) process.exit(status);

const server = createServer(async (request, response) => {
  response.setHeader("Content-Type", "application/json");
  if (request.url === "/readyz" && stub.failing) {
    response.statusCode = 503;
    return response.end(JSON.stringify({ ready: false, failing: stub.failing }));
  }
  if (request.method === "GET") return response.end('{"ready":true}');
  if (request.headers[header] !== credential) return response.writeHead(401).end("{}");
  const { messages } = await json(request);
  turns++;
  exec(messages[0].content, shell(), (_, content, errors) => {
    turns--;
    process.stdout.write(errors);
    response.end(JSON.stringify({ choices: [{ message: { content: content.trim() } }] }));
  });
});

// Just enough WebSocket for short requests that arrive one at a time.
server.on("upgrade", (request, socket) => {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = createHash("sha1").update(key).digest("base64");
  const lengthOf = ({ length }) => (length < 126 ? [length] : [126, length >> 8, length & 255]);
  const send = (text) => socket.write(Buffer.concat([Buffer.from([0x81, ...lengthOf(text)]), Buffer.from(text)]));
  socket.write(`HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`);
  send('{"type":"event","event":"connect.challenge"}');
  socket.on("error", () => {}).on("data", (frame) => {
    if (frame[0] !== 0x81) return socket.end(Buffer.from([0x88, 0]));
    const mask = (frame[1] & 127) === 126 ? 4 : 2;
    const { id, method } = JSON.parse(frame.subarray(mask + 4).map((byte, index) => byte ^ frame[mask + (index % 4)]));
    send(JSON.stringify({ type: "res", id, ok: true, payload: answer(method) }));
  });
});

process.on("SIGTERM", () => server.close(() => process.exit(0)));
server.listen(Number(process.argv.at(-1)), gateway.bind === "lan" ? "0.0.0.0" : "127.0.0.1");
