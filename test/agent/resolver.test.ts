import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";
import { decode, encode, streamEncode } from "dns-packet";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { onFrame } from "../../src/agent/dns/resolver/frames.ts";
import { Knowledge } from "../../src/agent/dns/resolver/knowledge.ts";
import { Responder } from "../../src/agent/dns/resolver/responder.ts";
import { serve } from "../../src/agent/dns/resolver/serve.ts";
import { dig, lookUp } from "../support/dns.ts";
import { freePort } from "../support/free-port.ts";

const wanted = [];
const knowledge = new Knowledge((topic) => wanted.push(topic));
const closers = [];
const ports = { bridge: 0, node: 0, machine: 0, upstream: 0, refusing: 0, dead: 0 };
let upstreams = ["upstream"];

const instance = (address, port, more = {}) => ({ address, port, tags: [], datacenter: "dc1", healthy: true, ...more });
const task = (address, namespace, more = {}) => ({
  ...{ allocId: address, name: "main", namespace, jobId: "app", group: "g", groupTasks: ["main", "helper"] },
  ...{ address, pid: null, ...more },
});
const grant = (attached, more) => ({
  ...{ workload: { namespace: "default", jobId: "", group: "", task: "", ...attached } },
  ...{ deniesServices: false, nodes: null, ...more },
});
const tell = (topic, parts) => knowledge.setTopic(topic, { parts: Object.entries(parts), denied: false });

const TASKS = [
  task("127.0.0.1", "default", { jobId: "admin" }),
  task("127.0.0.2", "team"),
  task("127.0.0.3", "default", { jobId: "shut-out" }),
  task("127.0.0.4", "default"),
];

/** It answers every name with an address that tells how it was asked. */
async function startUpstream(port, code) {
  const replyTo = (bytes, data) => {
    const { id, questions } = decode(bytes);
    const answers = code === 0 ? [{ type: "A", name: questions[0].name, data }] : [];
    return { id, type: "response", flags: code, questions, answers };
  };
  const udp = createSocket("udp4", (bytes, from) => udp.send(encode(replyTo(bytes, "192.0.2.1")), from.port));
  const tcp = createServer((socket) => {
    socket.on("error", () => {});
    onFrame(socket, (bytes) => socket.write(streamEncode(replyTo(bytes, "192.0.2.2"))));
  });
  await Promise.all([once(udp.bind(port, "127.0.0.1"), "listening"), once(tcp.listen(port, "127.0.0.1"), "listening")]);
  closers.push(() => [udp.close(), tcp.close()]);
}

beforeAll(async () => {
  const responder = new Responder(knowledge, () => upstreams.map((name) => ({ host: "127.0.0.1", port: ports[name] })));
  for (const kind of ["bridge", "node", "machine"]) {
    ports[kind] = await freePort();
    closers.push((await serve({ kind, host: "127.0.0.1", port: ports[kind], namespace: "team" }, responder)).close);
  }
  for (const [name, code] of Object.entries({ upstream: 0, refusing: 5, dead: null })) {
    ports[name] = await freePort();
    if (code !== null) await startUpstream(ports[name], code);
  }
  knowledge.setTasks(TASKS);
  tell({ kind: "nodes" }, { id: { name: "Rack1.example", address: "10.9.0.1", datacenter: "dc1" } });
  tell({ kind: "grants", namespace: "team" }, {});
  tell({ kind: "services", namespace: "team" }, { web: [instance("10.2.0.1", 80)] });
  tell(
    { kind: "grants", namespace: "default" },
    {
      nodes: grant({ jobId: "admin" }, { nodes: "read" }),
      half: grant({ jobId: "app", task: "main" }, { nodes: "read" }),
      none: grant({ jobId: "shut-out", task: "helper" }, { deniesServices: true }),
    },
  );
  tell(
    { kind: "services", namespace: "default" },
    {
      Web: [
        instance("10.0.0.1", 81, { tags: ["Primary", "v1.2"] }),
        instance("10.0.0.1", 82),
        instance("10.0.0.2", 83, { datacenter: "east", healthy: false, warning: true }),
        instance("10.0.0.3", 84, { healthy: false, provider: "nomad" }),
        instance("10.0.0.4", 85, { restart: { down: true } }),
      ],
      six: [instance("2001:db8::1", 80)],
      sick: [instance("10.0.0.5", 80, { healthy: false })],
      "my.app": [instance("10.0.0.6", 80)],
      hosted: [instance("db.example.test", 5432)],
      loop: [instance("loop.service.consul", 1)],
      many: Array.from({ length: 200 }, (_, number) => instance(`10.1.0.${number}`, 80)),
    },
  );
});
afterAll(() => closers.map((close) => close()));

test("the service consul is the node's catalogue, for those who can reach it", async () => {
  onTestFinished(() => {
    knowledge.consulApi = null;
  });
  const both = () =>
    Promise.all([ports.machine, ports.bridge].map((port) => lookUp(port, "consul.service.lab.consul")));
  expect(await both()).toEqual(["NXDOMAIN", "NXDOMAIN"]);
  knowledge.consulApi = { addresses: [], port: 8500 };
  expect(await both()).toEqual([["127.0.0.1"], "NXDOMAIN"]);
  knowledge.consulApi = { addresses: ["127.0.0.2", "10.9.0.1"], port: 8500 };
  expect(await both()).toEqual([["10.9.0.1"], ["10.9.0.1"]]);
  expect(await lookUp(ports.bridge, "absent.service.consul")).toBe("NXDOMAIN");
});

describe.each([false, true])("over TCP: %s", (tcp) => {
  test.each([
    ["web.service.consul", "A", ["10.0.0.1", "10.0.0.2"]],
    ["WEB.Service.Drover", "A", ["10.0.0.1", "10.0.0.2"]],
    ["primary.web.service.consul", "A", ["10.0.0.1"]],
    ["v1.2.web.service.consul", "A", ["10.0.0.1"]],
    ["web.service.east.consul", "A", ["10.0.0.2"]],
    ["web.service.default.ns.east.dc.consul", "A", ["10.0.0.2"]],
    ["my.app.service.consul", "A", ["10.0.0.6"]],
    ["six.service.consul", "AAAA", ["2001:db8::1"]],
    ["hosted.service.consul", "A", ["192.0.2.1", "db.example.test"]],
    ["rack1.example.node.consul", "A", ["10.9.0.1"]],
    ["rack1.example.node.dc1.consul", "A", ["10.9.0.1"]],
    ["0a000001.addr.dc1.consul", "A", ["10.0.0.1"]],
    ["web.service.consul", "AAAA", []],
    ["web.service.consul", "TXT", []],
    ["service.consul", "A", []],
    ["sick.service.consul", "A", "NXDOMAIN"],
    ["other.web.service.consul", "A", "NXDOMAIN"],
    ["web.service.west.consul", "A", "NXDOMAIN"],
    ["web.query.consul", "A", "NXDOMAIN"],
    ["rack2.node.consul", "A", "NXDOMAIN"],
    ["0a00.addr.consul", "A", "NXDOMAIN"],
    ["web.service.team.ns.consul", "A", "REFUSED"],
    ["example.test", "A", [tcp ? "192.0.2.2" : "192.0.2.1"]],
  ])("%s %s", async (name, type, expected) => {
    expect(await lookUp(ports.bridge, name, { type, tcp })).toEqual(expected);
  });
});

test.each([
  ["web.service.consul", [81, 82, 83]],
  ["_web._tcp.service.consul", [81, 82, 83]],
  ["_web._tcp.consul", [81, 82, 83]],
  ["_web._primary.service.dc1.consul", [81]],
  ["six.service.drover", [80]],
])("SRV records of %s have ports, and targets that resolve", async (name, expected) => {
  const { answers, additionals } = await dig(ports.bridge, name, { type: "SRV" });
  expect(answers.map(({ data }) => data.port).sort()).toEqual(expected);
  for (const { data, ttl } of answers) {
    const { type, data: address } = additionals.find((record) => record.name === data.target);
    expect([ttl, await lookUp(ports.bridge, data.target, { type })]).toEqual([0, [address]]);
  }
});

test("a reply keeps the question's case, and no absence may be cached", async () => {
  expect((await dig(ports.bridge, "wEb.service.CONSUL")).answers[0].name).toBe("wEb.service.CONSUL");
  const { authorities } = await dig(ports.bridge, "none.service.consul");
  expect(authorities).toMatchObject([{ type: "SOA", name: "consul", ttl: 0, data: { minimum: 0 } }]);
});

test("a long answer is cut to the client's size, says so, and is whole over TCP", async () => {
  for (const [edns, bytes] of [
    [undefined, 512],
    [1000, 1000],
    [4096, 1232],
  ]) {
    const reply = await dig(ports.bridge, "many.service.consul", { edns });
    expect(reply.flag_tc).toBe(true);
    expect(encode(reply).length).toBeLessThanOrEqual(bytes);
    expect(encode(reply).length).toBeGreaterThan(bytes - 50);
  }
  expect(await lookUp(ports.bridge, "many.service.consul", { tcp: true })).toHaveLength(200);
});

test("an alias of itself, and bytes that are no query, do no harm", async () => {
  expect((await dig(ports.bridge, "loop.service.consul")).answers.length).toBeLessThan(5);
  const socket = createSocket("udp4");
  await new Promise((resolve) => socket.send("not DNS", ports.bridge, "127.0.0.1", resolve));
  socket.close();
  expect(await lookUp(ports.bridge, "my.app.service.consul")).toEqual(["10.0.0.6"]);
});

test("other names go to the next server when one is gone or refuses", async () => {
  for (const tcp of [false, true]) {
    upstreams = ["dead", "refusing", "upstream"];
    expect(await lookUp(ports.bridge, "example.test", { tcp })).toHaveLength(1);
    upstreams = ["dead"];
    expect(await lookUp(ports.bridge, "example.test", { tcp })).toBe("SERVFAIL");
  }
  upstreams = ["upstream"];
});

test("a task learns only what every task of its group may read", async () => {
  expect(await lookUp(ports.bridge, "web.service.consul", { from: "127.0.0.2" })).toEqual(["10.2.0.1"]);
  expect(await lookUp(ports.bridge, "my.app.service.consul", { from: "127.0.0.2" })).toBe("NXDOMAIN");
  expect(await lookUp(ports.bridge, "web.service.consul", { from: "127.0.0.3" })).toBe("REFUSED");
  expect(await lookUp(ports.bridge, "rack1.example.node.consul", { from: "127.0.0.4" })).toBe("REFUSED");
});

test("an address that is no task's is not answered, until it turns out to be one", async () => {
  const from = "127.0.0.9";
  await expect(dig(ports.bridge, "example.test", { from, timeoutMs: 100 })).rejects.toThrow(/abort/);
  const early = lookUp(ports.bridge, "web.service.consul", { from });
  await dig(ports.bridge, "web.service.consul");
  knowledge.setTasks([...TASKS, task(from, "new")]);
  await expect.poll(() => wanted).toContainEqual({ kind: "grants", namespace: "new" });
  tell({ kind: "grants", namespace: "new" }, {});
  tell({ kind: "services", namespace: "new" }, { web: [instance("10.3.0.1", 80)] });
  expect(await early).toEqual(["10.3.0.1"]);
});

test.each([false, true])("in the node's network, the task that holds the socket asks (TCP: %s)", async (tcp) => {
  const neighbour = task(null, "default", { allocId: "neighbour", pid: process.ppid });
  knowledge.setTasks([neighbour, task(null, "team", { pid: process.pid })]);
  expect(await lookUp(ports.node, "web.service.consul", { tcp })).toEqual(["10.2.0.1"]);
  knowledge.setTasks([neighbour]);
  expect(await lookUp(ports.node, "web.service.consul", { tcp })).toBe("REFUSED");
});

test("the machine's address serves one namespace, and passes nothing on", async () => {
  expect(await lookUp(ports.machine, "web.service.consul")).toEqual(["10.2.0.1"]);
  expect(await lookUp(ports.machine, "example.test")).toBe("REFUSED");
});
