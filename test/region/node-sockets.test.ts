import { setImmediate as settle } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { bareReport } from "../../src/agent/control/bare-report.ts";
import { MAX_AGENT_BODY_BYTES } from "../../src/model/protocol/routes.ts";
import { MAX_MESSAGES_PER_SECOND, MAX_OPEN_REPORTS, readMessage } from "../../src/model/protocol/socket.ts";
import { NodeSockets } from "../../src/region/node-sockets.ts";
import { startRegion } from "./forgetful-region.ts";
import { jobSpec, World } from "./world.ts";

const TTL_MS = 60_000;
const SWEEP_MS = 5000;
const PING_MS = 20_000;
const { createIndex, modifyIndex, ...fingerprint } = new World([{ name: "model" }]).node("model");

/** A region whose nodes each have a socket, with a poll standing on it. They ping until told not to. */
async function withNodes(names: string[], settings = {}) {
  const region = await startRegion({ ...settings, collectSignsOfLife: () => sockets.readPings() });
  const all = [];
  const sockets = new NodeSockets(region.engine, {
    heartbeatTtlMs: TTL_MS,
    now: () => region.nowMs,
    socketsOf: (nodeId) => all.filter((socket) => socket.nodeId === nodeId),
    pingedAtMs: (socket) => socket.pingedAtMs,
    sweepBy: () => {},
    fault: (error) => expect.unreachable(String(error)),
  });

  function connect(nodeId: string, arrival: "opened" | "inherited" = "opened") {
    const socket = {
      nodeId,
      pings: true,
      pingedAtMs: null,
      nextPingMs: Infinity,
      lastId: 0,
      answers: [],
      closedFor: null,
      send: (text: string) => socket.answers.push(readMessage(text)),
      close: (_code: number, reason: string) => Object.assign(socket, { closedFor: reason }),
      statuses: () => socket.answers.map(({ subject }) => Number(subject)),
      async call(kind: string, body: unknown) {
        const id = ++socket.lastId;
        if (kind !== "report") socket.nextPingMs = region.nowMs + PING_MS;
        sockets.received(socket, `${id} ${kind}\n${typeof body === "string" ? body : JSON.stringify(body)}`);
        await settle();
        return socket.answers.findLast((answer) => answer.id === id);
      },
      /** Takes what the region has for the node, and leaves a poll standing. */
      async catchUp() {
        const poll = { known: {}, nodeRevision: 0, watches: {}, boot: "first" };
        const reply = JSON.parse((await socket.call("poll", poll)).body);
        await socket.call("poll", { ...poll, known: reply.allocations, nodeRevision: reply.node.revision });
        socket.answers.length = 0;
        return reply;
      },
    };
    all.push(socket);
    sockets[arrival](socket, nodeId);
    return socket;
  }

  async function pass(ms: number, { withAlarms = true } = {}) {
    for (let passedMs = 0; passedMs < ms; passedMs += 1000) {
      region.nowMs += 1000;
      for (const socket of all.filter(({ pings, nextPingMs }) => pings && nextPingMs <= region.nowMs)) {
        Object.assign(socket, { pingedAtMs: region.nowMs, nextPingMs: region.nowMs + PING_MS });
      }
      if (withAlarms && region.nowMs % SWEEP_MS === 0) sockets.sweep();
      await region.engine.tick();
      await settle();
    }
  }

  const register = (id: string, boot = "first", arrival = {}) =>
    region.engine.execute("registerNode", { ...fingerprint, id, name: id, machine: { id, boot }, arrival });
  const nodes = [];
  for (const name of names) {
    await register(name);
    nodes.push(connect(name));
    await nodes.at(-1).catchUp();
    await pass(3000);
  }
  const state = () => region.engine.loop.core.state;
  const statuses = () => names.map((name) => state().node(name).status).join();
  const commits = async () => (await region.engine.counters()).value.commits;
  return { region, engine: region.engine, sockets, nodes, connect, register, pass, state, statuses, commits };
}

test("pings keep a poll open and its node ready, and write nothing", async () => {
  const { nodes, register, pass, statuses, commits, state } = await withNodes(["a"]);
  await register("later");
  const before = await commits();
  await pass(50_000);
  expect([nodes[0].statuses(), await commits()]).toEqual([[102, 102], before]);
  expect(JSON.parse(nodes[0].answers[1].body)).toMatchObject({
    position: { index: state().index },
    reconnectWithinMs: 4,
  });
  await pass(5 * TTL_MS);
  expect([statuses(), new Set(nodes[0].statuses())]).toEqual(["ready", new Set([102])]);
});

test("news answers a standing poll, and a report is answered once it is committed", async () => {
  const { region, engine, nodes, state } = await withNodes(["a"]);
  await engine.execute("registerJob", { job: jobSpec({}) });
  await settle();
  const [{ id }] = JSON.parse(nodes[0].answers[0].body).assignments;

  let land = () => {};
  region.stall = new Promise((resolve) => (land = resolve));
  expect(await nodes[0].call("report", { reports: [bareReport(id, 1, "running")] })).toBeUndefined();
  land();
  await settle();
  expect([nodes[0].statuses(), state().allocation(id).reported]).toEqual([[200, 200], "running"]);
});

test("a report that is empty or repeated writes nothing, and one of an unknown allocation passes the fence", async () => {
  const { engine, nodes, commits } = await withNodes(["a"]);
  await engine.execute("registerJob", { job: jobSpec({}) });
  const [{ id }] = (await nodes[0].catchUp()).assignments;
  const commitsFor = async (reports) => {
    const before = await commits();
    expect((await nodes[0].call("report", { reports })).subject).toBe("200");
    return (await commits()) - before;
  };
  const report = bareReport(id, 1, "pending");
  const counts = [await commitsFor([]), await commitsFor([report]), await commitsFor([report])];
  expect([...counts, await commitsFor([{ ...report, id: "unknown" }])]).toEqual([0, 1, 0, 1]);
});

test.each([0, 7000, 14_000])("a node that stops pinging %i ms in is down within the TTL and one sweep", async (ms) => {
  const { region, nodes, pass, statuses, state } = await withNodes(["a", "b", "c"]);
  await pass(TTL_MS + ms);
  nodes[0].pings = false;
  await pass(nodes[0].pingedAtMs + TTL_MS - 1000 - region.nowMs);
  expect(statuses()).toBe("ready,ready,ready");
  await pass(1000 + SWEEP_MS);
  expect([statuses(), state().cluster().holds]).toEqual(["down,ready,ready", []]);
});

test.each([0, 5000, 11_000, 17_000])("nodes that fall silent together %i ms in are held", async (ms) => {
  const { nodes, pass, state } = await withNodes(["a", "b", "c", "d", "e", "f", "g"]);
  await pass(TTL_MS + ms);
  for (const node of nodes) node.pings = false;
  await pass(1.5 * TTL_MS);
  expect([...state().all("node")].map(({ hold }) => hold)).toEqual(Array(7).fill("region"));
});

test("a ping is read before its node is judged, even if no alarm has come", async () => {
  const { pass, statuses } = await withNodes(["a"]);
  await pass(3 * TTL_MS, { withAlarms: false });
  expect(statuses()).toBe("ready");
});

test("a ping brings a node back, but a socket that stays silent is closed", async () => {
  const { engine, nodes, pass, statuses } = await withNodes(["a", "b"]);
  await engine.execute("configureHolds", { holdMs: 0 });
  for (const node of nodes) await node.call("heartbeat", { heartbeatTtlMs: TTL_MS });
  for (const node of nodes) node.pings = false;
  await pass(TTL_MS + SWEEP_MS);
  expect(statuses()).toBe("down,down");
  nodes[0].pings = true;
  await pass(TTL_MS + SWEEP_MS);
  expect([statuses(), nodes[0].closedFor, nodes[1].closedFor]).toEqual([
    "ready,down",
    null,
    expect.stringMatching(/silent/),
  ]);
});

test("nodes that are down with their sockets open do not hold up the news of the others", async () => {
  const { engine, nodes, pass, state } = await withNodes(Array.from({ length: 50 }, (_, number) => `n${number}`));
  const [live, ...gone] = nodes;
  await engine.execute("configureHolds", { holdMs: 0 });
  for (const node of gone) {
    await node.catchUp();
    node.pings = false;
  }
  await pass(TTL_MS);
  expect(state().indexes.readyNodes).toBe(1);
  await engine.execute("registerJob", { job: jobSpec({}) });
  await settle();
  expect(live.statuses().at(-1)).toBe(200);

  gone[0].pings = true;
  await pass(SWEEP_MS);
  expect(gone[0].statuses()).toEqual([200]);
});

test("a ping that is read while its poll's answer waits for a commit does not cost the node that answer", async () => {
  const { region, engine, nodes, pass } = await withNodes(["a"]);
  let land = () => {};
  region.stall = new Promise((resolve) => (land = resolve));
  void engine.execute("registerJob", { job: jobSpec({}) });
  await pass(PING_MS + SWEEP_MS);
  land();
  await settle();
  expect(nodes[0].statuses()).toEqual([200]);
});

test("a poll that a fault has dropped is ended, and not renewed for ever", async () => {
  const { engine, nodes, pass, state } = await withNodes(["a"]);
  vi.spyOn(state(), "cluster").mockImplementationOnce(() => {
    throw new Error("a broken invariant");
  });
  await expect(engine.requestRelay("a", "relay")).rejects.toThrow("a broken invariant");
  await pass(PING_MS + SWEEP_MS);
  expect(nodes[0].statuses()).toEqual([503]);
});

test("a region that cannot commit renews nothing, and marks no node down for it", async () => {
  const { region, engine, nodes, pass, statuses } = await withNodes(["a"]);
  let land = () => {};
  region.stall = new Promise((resolve) => (land = resolve));
  void engine.execute("evaluateAll", {});
  await pass(30_000);
  nodes[0].pings = false;
  await pass(TTL_MS);
  expect(nodes[0].answers).toEqual([]);
  land();
  await pass(30_000);
  expect(statuses()).toBe("ready");
});

test("a node is made to poll again when memory is lost", async () => {
  const { engine, nodes, connect } = await withNodes(["a"]);
  await engine.reloadAfter(async () => {});
  expect(nodes[0].answers).toMatchObject([{ id: nodes[0].lastId, subject: "503" }]);
  expect(connect("a", "inherited").answers).toEqual([{ id: 0, subject: "503", body: "the region has restarted" }]);
});

test("a node that is purged loses its socket, whether it polls or only sends heartbeats", async () => {
  const { engine, nodes, pass } = await withNodes(["a", "b"]);
  await nodes[1].call("heartbeat", { heartbeatTtlMs: TTL_MS });
  for (const nodeId of ["a", "b"]) await engine.execute("purgeNode", { nodeId });
  await pass(PING_MS + SWEEP_MS);
  expect(nodes.map((node) => [node.statuses().at(-1), node.closedFor])).toEqual(Array(2).fill([404, "node not found"]));
});

test("a machine whose place another has taken loses its socket, and cannot close the other's", async () => {
  const { nodes, register, connect } = await withNodes(["a"]);
  await register("a", "second", { isUnanswered: true });
  const successor = connect("a");
  await successor.call("heartbeat", { heartbeatTtlMs: TTL_MS });
  const stale = { known: {}, nodeRevision: 0, watches: {}, boot: "first" };
  expect((await nodes[0].call("poll", stale)).body).toMatch(/another machine/);

  const later = [connect("a"), connect("a")];
  expect([nodes[0], successor, ...later].map(({ closedFor }) => closedFor)).toEqual([
    "node not found",
    null,
    "the node has a newer socket",
    null,
  ]);
});

test("a closed socket leaves no poll behind", async () => {
  const { engine, sockets, nodes } = await withNodes(["a", "b"]);
  sockets.closed(nodes[0]);
  expect([sockets.size, (await engine.counters()).value.parkedPolls]).toEqual([1, 1]);
});

test("a heartbeat with another TTL is told the right one", async () => {
  const { nodes } = await withNodes(["a"]);
  expect(await nodes[0].call("heartbeat", { heartbeatTtlMs: 1 })).toMatchObject({ body: '{"heartbeatTtlMs":60000}' });
});

test.each([
  ["report", "{", /^400 the request body is not JSON/],
  ["report", { reports: [{ id: 1 }] }, /^400 invalid request: reports\[0\]\.id/],
  ["report", `${"[".repeat(40)}${"]".repeat(40)}`, /^400 the request body nests/],
  ["report", `"${"é".repeat(MAX_AGENT_BODY_BYTES / 2)}"`, /^413 .* limit of 8000000 bytes/],
  ["poll", { known: [] }, /^400 invalid request: known/],
  ["register", {}, /^400 "register" is not one of poll, heartbeat, report/],
])("bad call %# is refused as over HTTP, and the standing poll stays", async (kind, body, refusal) => {
  const { nodes, pass, statuses } = await withNodes(["a"]);
  const answer = await nodes[0].call(kind, body);
  expect(`${answer.subject} ${answer.body}`).toMatch(refusal);
  await pass(2 * TTL_MS);
  expect([statuses(), nodes[0].closedFor]).toEqual(["ready", null]);
});

test.each(["hello", "0 poll\n{}", new ArrayBuffer(4)])("a message such as %j closes the socket", async (message) => {
  const { sockets, nodes } = await withNodes(["a"]);
  sockets.received(nodes[0], message);
  expect(nodes[0].closedFor).toMatch(/a message must be text/);
});

test("open reports and the rate of messages are limited", async () => {
  const { region, nodes } = await withNodes(["a"]);
  region.stall = new Promise(() => {});
  const reports = [bareReport("unknown", 1, "running")];
  for (let sent = 0; sent < MAX_MESSAGES_PER_SECOND; sent++) await nodes[0].call("report", { reports });
  expect(nodes[0].statuses()).toEqual(Array(MAX_MESSAGES_PER_SECOND - MAX_OPEN_REPORTS).fill(429));
  expect(nodes[0].closedFor).toBeNull();
  await nodes[0].call("report", { reports });
  expect(nodes[0].closedFor).toMatch(/messages a second/);
});
