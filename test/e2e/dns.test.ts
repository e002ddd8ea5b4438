import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readState } from "../../src/agent/files/state-file.ts";
import { allocationOnce, allocPath, eventMessages, NO_RESCHEDULING, stdoutOf, stopJob } from "../agent/sketches.ts";
import type { Json } from "../support/cluster.ts";
import { BUSYBOX } from "../support/podman.ts";
import { programsWith, sendSignal } from "../support/processes.ts";
import { type Program, ROOT } from "../support/programs.ts";
import { MACHINE_RESOLVER, NODE_ADDRESSES, TwoNodes } from "../support/two-nodes.ts";
import { until } from "../support/until.ts";

const DNS_PACKET = `const { decode, encode, streamEncode } = require(${JSON.stringify(join(ROOT, "node_modules/dns-packet"))});`;

/** A DNS server that knows one name. */
const serverAt = (host: string) => `${DNS_PACKET}
const socket = dgram.createSocket("udp4", (bytes, { port, address }) => {
  const { id, questions } = decode(bytes), [{ name, type }] = questions, isKnown = name === "outside.test";
  const answers = isKnown && type === "A" ? [{ name, type, data: "192.0.2.7" }] : [];
  socket.send(encode({ id, type: "response", flags: 128 + (isKnown ? 0 : 3), questions, answers }), port, address);
});
net.createServer().listen(53, "${host}", () => socket.bind(53, "${host}", () => console.log("up")))`;

/** Each round asks the database by name, and looks up another name. */
const CLIENT = `while :; do
  db=$(busybox timeout 30 busybox wget -Y off -qO- http://db.service.consul:5432/ 2>/dev/null)
  case $(busybox nslookup -type=a outside.test 2>/dev/null) in *192.0.2.7*) other=192.0.2.7;; *) other=;; esac
  echo "$db,$other" >> $NOMAD_ALLOC_DIR/data/rounds; busybox sleep 0.2
done`;
const WORKS = "rows,192.0.2.7";

/** As nginx does, it asks from one socket for ever. It says whether the resolver answered, or another server. */
const STEADY_CLIENT = `${DNS_PACKET}
const query = encode({ type: "query", questions: [{ name: "consul", type: "SOA" }] });
const socket = dgram.createSocket("udp4", (bytes) => console.log(decode(bytes).answers[0] ? "resolver" : "other"));
setInterval(() => socket.send(query, 53, process.argv[1]), 100)`;

const PORT_53 = { Networks: [{ ReservedPorts: [{ Label: "dns", Value: 53 }] }] };
const MACHINE_LISTENER = `${NODE_ADDRESSES.a}:8600`;

let nodes: TwoNodes;
let upstream: Program;
const apps: Record<string, Json> = {};

function submit(id: string, node: string, Driver: string, script: string, more: Json = {}) {
  const shell = { command: "/bin/sh", args: ["-c", script] };
  const Config = Driver !== "docker" ? shell : { image: BUSYBOX, ...shell, ...more.config };
  const Constraints = [{ LTarget: "${node.unique.name}", Operand: "=", RTarget: node }];
  const task = { Driver, Config, KillSignal: "SIGKILL", Resources: { MemoryMB: more.memoryMb ?? 64 } };
  return nodes.cluster.submit({ id, task, group: more.group, job: { Constraints, Namespace: more.namespace } });
}

const roundsFile = (app: string) => allocPath(nodes.cluster, apps[app], "alloc/data/rounds");
const roundsOf = (app: string) => readFileSync(roundsFile(app), "utf8").split("\n").slice(0, -1);

/** Gives what each application saw from the start of `work` until two rounds after its end. */
async function roundsThrough(work: () => Promise<unknown>, names = ["plain", "host", "group", "exec"]) {
  const counts = () => names.map((app) => roundsOf(app).length);
  const before = counts();
  await work();
  const after = counts();
  await until("each has asked again", () => counts().every((count, at) => count >= after[at] + 2));
  return [...new Set(names.flatMap((app, at) => roundsOf(app).slice(before[at])))];
}

async function startUpstream() {
  upstream = nodes.engines.a.launchInNetwork([process.execPath, "-e", serverAt(MACHINE_RESOLVER)]);
  await upstream.says(/up/);
}

function resolverOf(node: string) {
  return programsWith(`${nodes.cluster.dir}/${node}/dns `);
}

beforeAll(async () => {
  nodes = await TwoNodes.start({ rootSecret: "a secret for the tests of DNS" });
  const { cluster } = nodes;
  await cluster.kill("a");
  const args = ["--address", NODE_ADDRESSES.a, "--consul-api-address", NODE_ADDRESSES.a];
  await Promise.all([cluster.startAgent({ name: "a", args }), startUpstream()]);
  await cluster.api("/v1/namespace", { Name: "team" });
  const Networks = [{ ReservedPorts: [{ Label: "db", Value: 5432 }] }];
  await submit("db", "b", "docker", "echo -n rows > /tmp/index.html; exec httpd -f -p 5432 -h /tmp", {
    config: { network_mode: "host", dns_servers: [MACHINE_RESOLVER] },
    group: { Networks, Services: [{ Name: "db", PortLabel: "db" }] },
  });
  await Promise.all([
    submit("plain", "a", "docker", CLIENT),
    submit("host", "a", "docker", CLIENT, { config: { network_mode: "host" } }),
    submit("group", "a", "docker", CLIENT, { group: { Networks: [{ Mode: "bridge" }] } }),
    submit("exec", "a", "exec", CLIENT),
    submit("stranger", "a", "exec", CLIENT, { namespace: "team" }),
  ]);
  for (const app of ["plain", "host", "group", "exec"]) apps[app] = await allocationOnce(cluster, app, "running");
  [apps.stranger] = await cluster.api("/v1/job/stranger/allocations?namespace=team");
});
afterAll(() => nodes?.stop());

test("containers and sandboxes find their database on another node, and other names as before", async () => {
  for (const app of ["plain", "host", "group", "exec"])
    await until(`${app} works`, () => roundsOf(app).at(-1) === WORKS);
  // From its very first moment, when the agent may not yet know its address.
  expect(roundsOf("plain")[0]).toMatch(/,192\.0\.2\.7$/);
});

test("so does a sandbox in a network of its own", async () => {
  await submit("bridged", "a", "exec", CLIENT, { group: { Networks: [{ Mode: "bridge" }] } });
  apps.bridged = await allocationOnce(nodes.cluster, "bridged", "running");
  await until("it works", () => roundsOf("bridged").at(-1) === WORKS);
  await stopJob(nodes.cluster, "bridged");
  await allocationOnce(nodes.cluster, "bridged", "complete");
});

test("a task of another namespace, at the same address, does not", async () => {
  await until("it has asked", () => statSync(roundsFile("stranger")).size);
  expect(await roundsThrough(async () => {}, ["stranger"])).toEqual([",192.0.2.7"]);
  await nodes.cluster.api("/v1/job/stranger?namespace=team", undefined, "DELETE");
});

test("the catalogue on the node's address answers its containers, and not the machine next door", async () => {
  const url = `http://${NODE_ADDRESSES.a}:8500/v1/catalog/services`;
  const { State } = await nodes.engines.a.api.call<Json>("GET", `/containers/main-${apps.plain.ID}/json`);
  const curl = ["curl", "-s", "--noproxy", "*", url];
  expect(nodes.runOn("a", "nsenter", "--net", "--target", `${State.Pid}`, ...curl)).toBe('{"db":[]}');
  expect(nodes.runOn("b", ...curl)).toContain("served only to the node itself");
});

test("the machine next door is not answered", () => {
  const [bridge] = /169\.254\.\d+\.\d+/.exec(nodes.runOn("a", "ip", "address", "show", "dev", "lo")) ?? [];
  nodes.runOn("b", "ip", "route", "add", `${bridge}/32`, "via", NODE_ADDRESSES.a);
  const ask = `const resolver = new dns.promises.Resolver({ timeout: 5000, tries: 10 });
    resolver.setServers(["${bridge}"]);
    const unanswered = [resolver.resolve4("outside.test"), resolver.resolve4("db.service.consul")];
    const answered = resolver.resolveSoa("consul").finally(() => setTimeout(() => resolver.cancel(), 500));
    Promise.allSettled([answered, ...unanswered]).then((all) => console.log(all.map(({ reason }) => reason?.code ?? "reached").join()))`;
  expect(nodes.runOn("b", process.execPath, "-e", ask).trim()).toBe("reached,ECANCELLED,ECANCELLED");
});

test("behind a firewall that would drop its queries, a container keeps the machine's resolvers", async () => {
  const { cluster } = nodes;
  nodes.runOn("b", "iptables", "-A", "INPUT", "-p", "udp", "--dport", "53", "-j", "REJECT");
  await submit("walled", "b", "docker", "cat /etc/resolv.conf > /alloc/data/rounds; sleep 600 # db.service.consul");
  apps.walled = await allocationOnce(cluster, "walled", "running");
  await until("it has run", () => roundsOf("walled").length);
  expect(roundsOf("walled").join()).not.toContain("169.254.");
  await until("the node says why", async () =>
    /firewall/.test((await cluster.node("b")).Attributes["drover.dns.obstacle.bridge"]),
  );
  await until("the task says why", async () =>
    JSON.stringify(await cluster.allocations("walled")).includes("firewall"),
  );
});

test("a resolver that no task uses leaves port 53 to a DNS server, also while that is starting", async () => {
  const { cluster } = nodes;
  expect(resolverOf("b")).toHaveLength(1);
  const go = join(cluster.dir, "go");
  const script = `until test -e ${go}; do sleep 0.1; done; exec busybox httpd -f -p 53 -h /dev`;
  await submit("server", "b", "raw_exec", script, { group: PORT_53 });
  await allocationOnce(cluster, "server", "running");
  await submit(
    "meanwhile",
    "b",
    "exec",
    `until busybox nslookup -type=a db.service.consul; do sleep 0.1; done; sleep 600`,
  );
  const meanwhile = await allocationOnce(cluster, "meanwhile", "running");
  cluster.file("go", "");
  await until("it has the port", () => /(\*|0\.0\.0\.0):53 /.test(nodes.runOn("b", "ss", "-Hltn")));
  await until("the other task has found its database", () => stdoutOf(cluster, meanwhile).includes(NODE_ADDRESSES.b));
  // As a firewall does when it is loaded anew. A later test sees to what comes of it.
  for (const table of ["raw", "nat"]) nodes.runOn("b", "iptables", "--table", table, "--flush", "OUTPUT");
});

test("a DNS server is told why it cannot have port 53, where containers could not follow the resolver", async () => {
  const { cluster } = nodes;
  const rule = ["INPUT", "-p", "udp", "--dport", "253", "-j", "REJECT"];
  nodes.runOn("a", "iptables", "-A", ...rule);
  const RestartPolicy = { Attempts: 1, Delay: 1e6, Mode: "fail" };
  const rounds = await roundsThrough(async () => {
    const group = { ...PORT_53, ...NO_RESCHEDULING, RestartPolicy };
    await submit("refused", "a", "raw_exec", "exec busybox httpd -f -p 53 -h /dev", { group });
    const failed = await allocationOnce(cluster, "refused", "failed");
    expect(eventMessages(failed)).toMatch(/cannot have port 53 on every address.*firewall accept ports 53 and 253/);
  });
  nodes.runOn("a", "iptables", "-D", ...rule);
  expect(rounds).toEqual([WORKS]);
});

test("a DNS server takes port 53 on every address, and no task that uses the resolver notices", async () => {
  const { cluster, engines } = nodes;
  const { addresses } = readState<Json>(join(cluster.dir, "a/dns/state.json"));
  const steady = engines.a.launchInNetwork([process.execPath, "-e", STEADY_CLIENT, addresses.node]);
  await steady.says(/resolver/);
  // The machine's own resolver is in the way too, as systemd-resolved would be, so it goes for a while.
  const go = join(cluster.dir, "take-over");
  const script = `until test -e ${go}; do sleep 0.1; done; exec ${process.execPath} -e '${serverAt("0.0.0.0")}'`;
  const rounds = await roundsThrough(async () => {
    await submit("hole", "a", "raw_exec", script, { group: PORT_53, memoryMb: 256 });
    apps.hole = await allocationOnce(cluster, "hole", "running");
  });
  expect(rounds).toEqual([WORKS]);
  await upstream.kill();
  cluster.file("take-over", "");
  await until("it has the port", () => stdoutOf(cluster, apps.hole) === "up\n");
  const heard = steady.stdout.length;
  await until("the steady client has asked again", () => steady.stdout.length > heard);
  expect(steady.stdout).not.toContain("other");
  const { State } = await engines.a.api.call<Json>("GET", `/containers/main-${apps.plain.ID}/json`);
  const overTcp = `${DNS_PACKET}
    net.connect(53, "${addresses.bridge}").on("data", (reply) => console.log(reply.includes("hostmaster")))
    .end(streamEncode({ questions: [{ name: "consul", type: "SOA" }] }))`;
  expect(nodes.runOn("a", "nsenter", "--net", "--target", `${State.Pid}`, process.execPath, "-e", overTcp)).toBe(
    "true\n",
  );

  await Promise.all([steady.kill(), stopJob(cluster, "hole")]);
  await allocationOnce(cluster, "hole", "complete");
  await startUpstream();
  await until("all work again", async () => (await roundsThrough(async () => {})).join() === WORKS);
});

test("no lookup fails while the server and the agent are away, nor as the agent returns", async () => {
  const { cluster } = nodes;
  const [resolver] = resolverOf("a");
  const stop = () => Promise.all([cluster.kill("server"), cluster.kill("a")]);
  expect(await roundsThrough(stop)).toEqual([WORKS]);
  const ephemeral = {
    name: "a",
    args: ["--address", NODE_ADDRESSES.a, "--ephemeral", "--dns-listen", MACHINE_LISTENER],
  };
  const restart = async () => (await cluster.launchAgent(ephemeral)).agent.says(/cannot reach/);
  expect(await roundsThrough(restart)).toEqual([WORKS]);
  expect(resolverOf("a").map(({ pid }) => pid)).toEqual([resolver.pid]);
});

test("on the node's own address, the machine is answered and its neighbour is not", async () => {
  const ask = (patience: string) => `const resolver = new dns.promises.Resolver({ timeout: 5000, tries: 10 });
    resolver.setServers(["${MACHINE_LISTENER}"]); ${patience}
    resolver.resolve4("db.service.consul").then(String, ({ code }) => code).then(console.log)`;
  await until("it listens", () => nodes.runOn("a", "ss", "-Hltn").includes(MACHINE_LISTENER));
  expect(nodes.runOn("a", process.execPath, "-e", ask("")).trim()).toBe(NODE_ADDRESSES.b);
  const briefly = ask("setTimeout(() => resolver.cancel(), 500);");
  expect(nodes.runOn("b", process.execPath, "-e", briefly).trim()).toBe("ECANCELLED");
});

test("the resolver puts back the rules that a firewall has dropped", async () => {
  await until("they are back", () => nodes.runOn("b", "iptables-save").match(/^-A OUTPUT .*253$/gm)?.length === 3);
});

test("a resolver that is killed comes back with what the node had on its disk", async () => {
  sendSignal(resolverOf("a")[0].pid, "SIGKILL");
  await nodes.cluster.program("a").says(/the resolver has ended/);
  await until("all work again", async () => (await roundsThrough(async () => {})).join() === WORKS);
});

test("an agent that ends its tasks ends the resolver, which leaves no address behind", async () => {
  await nodes.cluster.kill("a", "SIGINT");
  await until("it has ended", () => resolverOf("a").length === 0);
  expect(nodes.runOn("a", "ip", "address", "show", "dev", "lo")).not.toContain("169.254.");
  expect(nodes.runOn("a", "iptables-save")).not.toContain("--dport 53");
});
