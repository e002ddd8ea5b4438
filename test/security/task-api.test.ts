import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, statSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { Caller, ROOT_SECRET, runIn } from "./callers.ts";

/** So that the socket's path is longer than any that can be bound or connected to. */
const NAME = "t".repeat(80);

describe.each([undefined, ROOT_SECRET])("with the root secret %s", (rootSecret) => {
  let cluster: Cluster;
  let allocId: string;
  let folder: string;
  let folderFd: number;
  let identity: string;

  beforeAll(async () => {
    cluster = await Cluster.start({ rootSecret, nodes: [{ name: "a" }] });
    await cluster.api("/v1/var/nomad/jobs/app", { Items: { key: "own" } });
    const read = `NOMAD_ADDR=$NOMAD_UNIX_ADDR ${DROVER.join(" ")} var get --item key nomad/jobs/app`;
    const task = { Name: NAME, Identity: { Env: true, File: true } };
    ({ ID: allocId } = await runIn(cluster, "default", {
      id: "app",
      memory: 300,
      script: `${read} > local/read; exec sleep 600`,
      task,
    }));
    folder = join(cluster.dir, "a/alloc", allocId, NAME);
    folderFd = openSync(join(folder, "secrets"), "r");
    identity = readFileSync(join(folder, "secrets/nomad_token"), "utf8");
  });
  afterAll(async () => {
    if (folderFd) closeSync(folderFd);
    await cluster?.stop();
  });

  const socketPath = () => `/proc/${process.pid}/fd/${folderFd}/api.sock`;

  async function open(path: string, secret: string, body?: object): Promise<IncomingMessage> {
    const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
    const sent = request({ socketPath: socketPath(), path, headers, method: body ? "POST" : "GET", agent: false });
    return (await once(sent.end(body && JSON.stringify(body)), "response"))[0];
  }

  async function tries(...asked: Parameters<typeof open>) {
    const reply = await open(...asked);
    return `${reply.statusCode} ${await text(reply)}`;
  }

  test("the task reads its variable at NOMAD_UNIX_ADDR", async () => {
    const path = join(folder, "local/read");
    expect(await until("it has read", () => existsSync(path) && readFileSync(path, "utf8"))).toBe("own");
  });

  test("only an identity or a token is let in, and never as the node", async () => {
    const node = Caller.ofNode(cluster, "a").secret;
    expect(await tries("/v1/agent/health", "")).toMatch(/^401/);
    for (const secret of ["junk", "a.b.c", node, ROOT_SECRET])
      expect(await tries("/v1/agent/health", secret)).toMatch(/^403/);
    expect(await tries("/v1/agent/health", identity)).toMatch(/^200/);
    expect(await tries("/v1/../ui/", identity)).toMatch(/^404/);
    expect(await tries(`/drover/v1/agent/${(await cluster.node("a")).ID}/heartbeat`, identity, {})).toMatch(/^403/);
    expect(await tries("/v1/var/other", identity, { Items: { a: "1" } })).toMatch(rootSecret ? /^403/ : /^200/);
  });

  test("blocking queries, streams and exec pass", async () => {
    const secret = cluster.token || identity;
    const { headers } = (await open("/v1/var/later", secret)).resume();
    const waiting = tries(`/v1/var/later?index=${headers["x-nomad-index"]}&wait=60s`, secret);
    const events = await open("/v1/event/stream?topic=Job", secret);
    await cluster.api("/v1/var/later", { Items: { a: "appeared" } });
    expect(await waiting).toContain("appeared");
    await cluster.submit({ id: "news", count: 0 });
    for await (const chunk of events) if (`${chunk}`.includes('"news"')) break;

    const env = { NOMAD_ADDR: `unix://${socketPath()}`, NOMAD_TOKEN: secret };
    const exec = (...args: string[]) =>
      cluster.launch([...DROVER, "alloc", "exec", ...args], { env, input: "hi" }).ended;
    expect(await exec(allocId, "cat")).toMatchObject({ code: 0, stdout: "hi" });
    expect(await exec("--task", NAME, allocId, "absent")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not found"),
    });
  });

  if (rootSecret) return;

  test.skipIf(process.getuid?.() !== 0)("with a user, the socket is that user's alone", async () => {
    const { ID } = await runIn(cluster, "default", { id: "owned", task: { User: "nobody" } });
    const { uid, mode } = statSync(join(cluster.dir, "a/alloc", ID, "main/secrets/api.sock"));
    expect([uid, mode & 0o777]).toEqual([65_534, 0o600]);
  });

  test("a restarted agent serves it again, and says when the server is away", async () => {
    await cluster.restart("a");
    await until("it answers", async () => (await tries("/v1/agent/health", identity)).startsWith("200"));
    await cluster.kill("server");
    expect(await tries("/v1/agent/health", identity)).toMatch(/^502 the server cannot be reached/);
  });
});
