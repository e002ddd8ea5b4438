import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { afterAll, beforeAll, expect, test } from "vitest";
import { RELAY_CHUNK_BYTES, RELAY_WINDOW_BYTES, relayRoute } from "../../src/model/protocol/relay.ts";
import { agentRoute } from "../../src/model/protocol/routes.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";
import { opened, openSocket } from "./exec-client.ts";

// These tests play the node's part themselves, so that it can be silent or wrong.

let cluster: Cluster;

beforeAll(async () => {
  cluster = await Cluster.start();
});
afterAll(() => cluster?.stop());

async function register(name: string, into = cluster) {
  const id = randomUUID();
  const fingerprint = {
    ...{ id, name, datacenter: "dc1", pool: "default", nodeClass: "", address: "127.0.0.1" },
    ...{ attributes: {}, staticMeta: {}, drivers: {}, hostNetworks: {}, hostVolumes: {} },
    capacity: { cpuMhz: 1000, memoryMb: 1000, diskMb: 1000, cores: 1 },
    reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [] },
  };
  await into.api(agentRoute.register(id), fingerprint, "POST");
  return id;
}

/** Asks a new node for its statistics, and takes the request from its poll. */
async function requestRelay(name: string) {
  const nodeId = await register(name);
  const reply = cluster.request(`/v1/client/stats?node_id=${nodeId}`);
  reply.catch(() => {});
  const poll = () => cluster.api(agentRoute.poll(nodeId), { known: {}, nodeRevision: 0, watches: {} }, "POST");
  const relayId: string = await until("the request", async () => (await poll()).relays[0]);
  return { nodeId, relayId, reply };
}

async function pickUp({ nodeId, relayId }: { nodeId: string; relayId: string }) {
  const socket = openSocket(cluster, relayRoute.control(nodeId, relayId));
  const [[first]] = await Promise.all([once(socket, "message"), opened(socket)]);
  expect(JSON.parse(first)).toEqual({ type: "request", request: { kind: "hostStats" } });
  return socket;
}

async function outcome(reply: Promise<Response>) {
  return `${(await reply).status} ${await (await reply).text()}`;
}

test.concurrent("only the node that was asked is admitted, and only once", async () => {
  const asked = await requestRelay("asked");
  const { nodeId, relayId } = asked;
  const dial = (path: string) => opened(openSocket(cluster, path));
  await expect(dial(relayRoute.control(await register("other"), relayId))).rejects.toThrow(/^404/);
  await expect(dial(relayRoute.control(nodeId, "nonsense"))).rejects.toThrow(/^404/);
  await expect(dial(relayRoute.session(nodeId, relayId))).rejects.toThrow(/^404/);
  const socket = await pickUp(asked);
  await expect(dial(relayRoute.control(nodeId, relayId))).rejects.toThrow(/^404/);
  for (const message of ['{"type":"accept"}', Buffer.from("[1]"), '{"type":"end"}']) socket.send(message);
  expect(await outcome(asked.reply)).toBe("200 [1]");
});

test.concurrent("a node that does not dial in is named, and its request is withdrawn", async () => {
  const asked = await requestRelay("silent");
  expect(await outcome(asked.reply)).toBe("503 node silent did not answer within 10 s");
  await expect(pickUp(asked)).rejects.toThrow(/^404/);
});

test.concurrent("a node that is down is not waited for", async () => {
  const hasty = await Cluster.start({ heartbeatTtl: "1s" });
  try {
    const nodeId = await register("gone", hasty);
    await until("it is down", async () => (await hasty.node("gone")).Status === "down");
    expect(await outcome(hasty.request(`/v1/client/stats?node_id=${nodeId}`))).toMatch(/^503 node gone is down/);
  } finally {
    await hasty.stop();
  }
});

test.concurrent("a node that hangs up or talks nonsense is an error", async () => {
  const [leaving, babbling] = [await requestRelay("leaving"), await requestRelay("babbling")];
  (await pickUp(leaving)).close();
  (await pickUp(babbling)).send('{"type":"refuse","status":200}');
  expect(await outcome(leaving.reply)).toBe("503 the node hung up without answering");
  expect(await outcome(babbling.reply)).toBe("503 the node broke the relay's protocol");
});

test.concurrent("a node that sends beyond its credit is cut off", async () => {
  const asked = await requestRelay("flooding");
  const socket = await pickUp(asked);
  socket.send('{"type":"accept"}');
  const reply = await asked.reply;
  socket.send(Buffer.alloc(RELAY_WINDOW_BYTES + RELAY_CHUNK_BYTES));
  await once(socket, "close");
  expect(await reply.text()).toBe("\nerror: the node broke the relay's protocol\n");
});
