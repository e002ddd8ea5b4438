import { once } from "node:events";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { MAX_HANDSHAKE_SESSION_LENGTH } from "../../src/api/limits.ts";
import { opened, openSocket } from "../relay/exec-client.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { isAlive } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { Caller, DENIED, ROOT_SECRET, runIn } from "./callers.ts";

const SHELL = 'namespace "default" { capabilities = ["alloc-exec", "alloc-node-exec"] }';

let cluster: Cluster;
let alloc: Json;
let shell: Caller;

beforeAll(async () => {
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes: [{ name: "a" }] });
  alloc = await runIn(cluster, "default", { id: "app" });
  shell = await Caller.with(cluster, "shell", SHELL);
});
afterAll(() => cluster?.stop());

const handshake = (secret: string) => JSON.stringify({ version: 1, auth_token: secret });

function pathOf(script: string, flag = "true") {
  const query = { task: "main", command: JSON.stringify(["/bin/sh", "-c", script]), ws_handshake: flag };
  return `/v1/client/allocation/${alloc.ID}/exec?${new URLSearchParams(query)}`;
}

/** Connects as a browser does, with no header, and sends these messages at once. */
async function exec(script: string, ...messages: string[]) {
  const socket = openSocket(cluster, pathOf(script));
  const frames: Json[] = [];
  socket.on("message", (message) => frames.push(JSON.parse(message.toString())));
  await opened(socket);
  for (const message of messages) socket.send(message);
  const stdout = () => frames.map((frame) => atob(frame.stdout?.data ?? "")).join("");
  return {
    socket,
    frames,
    stdout,
    pid: () => until("it prints its pid", () => Number.parseInt(stdout(), 10)),
    closed: once(socket, "close").then(([code, reason]) => `${code} ${reason}`),
  };
}

test("a token in the first message opens a session, and input that follows at once is kept", async () => {
  const input = [{ stdin: { data: btoa("early ") } }, { stdin: { data: btoa("words") } }];
  const session = await exec("cat; exit 7", handshake(shell.secret), ...input.map((each) => JSON.stringify(each)));
  await until("it echoes", () => session.stdout() === "early words");
  session.socket.send(JSON.stringify({ stdin: { close: true } }));
  expect(await session.closed).toBe("1000 ");
  expect(session.frames.at(-1)).toEqual({ exited: true, result: { exit_code: 7 } });
});

test("no command runs without a handshake whose token allows it", async () => {
  const weak = await Caller.with(cluster, "weak", 'namespace "default" { policy = "write" }');
  const elsewhere = await Caller.with(cluster, "elsewhere", SHELL.replace("default", "other"));
  const strangers = ["", "made-up", ROOT_SECRET, Caller.ofNode(cluster, "a").secret];
  const cases: [string[], RegExp][] = [
    ...[...strangers, elsewhere.secret].map((each): [string[], RegExp] => [
      [handshake(each)],
      /^1008 Permission denied: (?!.*alloc-node-exec)/,
    ]),
    [[handshake(weak.secret)], /^1008 .*alloc-node-exec/],
    [[handshake("two\nlines")], /^1008 .*auth_token/],
    [[handshake("x".repeat(20_000))], /^1008 .*at most/],
    [[JSON.stringify({ version: 2, auth_token: shell.secret })], /^1008 .*version: must be 1/],
    [["{", handshake(shell.secret)], /^1008 .*must be JSON/],
    [[], /^1008 no handshake came/],
  ];
  const trace = join(cluster.dir, "ran");
  for (const [messages, expected] of cases) {
    expect(await (await exec(`touch '${trace}'`, ...messages)).closed).toMatch(expected);
  }
  expect(existsSync(trace)).toBe(false);
});

test("the parameter puts the check off only for a WebSocket that asks for it", async () => {
  expect(await new Caller(cluster).tries(pathOf("true"))).toMatch(DENIED);
  for (const path of [pathOf("true", "false"), pathOf("true", "maybe"), "/v1/jobs?ws_handshake=true"]) {
    await expect(opened(openSocket(cluster, path))).rejects.toThrow(DENIED);
  }
});

test("the command ends when its client leaves", async () => {
  const session = await exec("echo $$; exec sleep 600", handshake(shell.secret));
  const pid = await session.pid();
  session.socket.terminate();
  await until("it has ended", () => !isAlive(pid));
});

test("the session and its command end when the token is revoked", async () => {
  const caller = await Caller.with(cluster, "brief", SHELL);
  const session = await exec("echo $$; exec sleep 600", handshake(caller.secret));
  const pid = await session.pid();
  await cluster.api(`/v1/acl/token/${caller.accessor}`, undefined, "DELETE");
  expect(await session.closed).toMatch(/^1011/);
  await until("it has ended", () => !isAlive(pid));
});

test("endless output is cut off at the session's limit, even if the client reads none of it", async () => {
  const session = await exec("echo $$; read go; exec yes", handshake(shell.secret));
  const pid = await session.pid();
  session.socket.pause();
  session.socket.send(JSON.stringify({ stdin: { data: btoa("\n") } }));
  await until("it has ended", () => !isAlive(pid));
  session.socket.resume();
  expect(await session.closed).toMatch(`1008 over the limit of ${MAX_HANDSHAKE_SESSION_LENGTH} bytes`);
  expect(session.stdout().length).toBeLessThan(MAX_HANDSHAKE_SESSION_LENGTH);
});
