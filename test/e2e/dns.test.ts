import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allocationOnce, allocPath, stopJob } from "../agent/sketches.ts";
import type { Json } from "../support/cluster.ts";
import { BUSYBOX } from "../support/podman.ts";
import { programsWith, sendSignal } from "../support/processes.ts";
import { ROOT } from "../support/programs.ts";
import { MACHINE_RESOLVER, NODE_ADDRESSES, TwoNodes } from "../support/two-nodes.ts";
import { until } from "../support/until.ts";

/** The machine's resolver: it knows one name. */
const UPSTREAM = `const { decode, encode } = require(${JSON.stringify(join(ROOT, "node_modules/dns-packet"))});
const socket = dgram.createSocket("udp4", (bytes, { port, address }) => {
  const { id, questions } = decode(bytes), [{ name, type }] = questions, isKnown = name === "outside.test";
  const answers = isKnown && type === "A" ? [{ name, type, data: "192.0.2.7" }] : [];
  socket.send(encode({ id, type: "response", flags: 128 + (isKnown ? 0 : 3), questions, answers }), port, address);
}).bind(53, "${MACHINE_RESOLVER}", () => console.log("up"))`;

/** Each round asks the database by name, and looks up another name. */
const CLIENT = `while :; do
  db=$(busybox timeout 8 busybox wget -Y off -qO- http://db.service.consul:5432/ 2>/dev/null)
  case $(busybox nslookup -type=a outside.test 2>/dev/null) in *192.0.2.7*) other=192.0.2.7;; *) other=;; esac
  echo "$db,$other" >> $NOMAD_ALLOC_DIR/data/rounds; busybox sleep 0.2
done`;
const WORKS = "rows,192.0.2.7";

const CATALOGUE = ["--consul-api-address", "lan"];

let nodes: TwoNodes;
const apps: Record<string, Json> = {};

function submit(id: string, node: string, Driver: string, script: string, more: Json = {}) {
  const shell = { command: "/bin/sh", args: ["-c", script] };
  const Config = Driver !== "docker" ? shell : { image: BUSYBOX, ...shell, ...more.config };
  const Constraints = [{ LTarget: "${node.unique.name}", Operand: "=", RTarget: node }];
  const task = { Driver, Config, KillSignal: "SIGKILL", Resources: { MemoryMB: 64 } };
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

function resolverOf(node: string) {
  return programsWith(`${nodes.cluster.dir}/${node}/dns `);
}

beforeAll(async () => {
  nodes = await TwoNodes.start({ rootSecret: "a secret for the tests of DNS" }, { args: CATALOGUE });
  const { cluster, engines } = nodes;
  await engines.a.launchInNetwork([process.execPath, "-e", UPSTREAM]).says(/up/);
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
  const ask = `const resolver = new dns.promises.Resolver({ timeout: 500, tries: 1 });
    resolver.setServers(["${bridge}"]);
    const asked = [resolver.resolveSoa("consul"), resolver.resolve4("outside.test"), resolver.resolve4("db.service.consul")];
    Promise.allSettled(asked).then((all) => console.log(all.map(({ reason }) => reason?.code ?? "reached").join()))`;
  expect(nodes.runOn("b", process.execPath, "-e", ask).trim()).toBe("reached,ETIMEOUT,ETIMEOUT");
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
  await submit("server", "b", "raw_exec", script, {
    group: { Networks: [{ ReservedPorts: [{ Label: "dns", Value: 53 }] }] },
  });
  await allocationOnce(cluster, "server", "running");
  await submit("meanwhile", "b", "exec", "sleep 600");
  await allocationOnce(cluster, "meanwhile", "running");
  cluster.file("go", "");
  await until("it has the port", () => /(\*|0\.0\.0\.0):53 /.test(nodes.runOn("b", "ss", "-Hltn")));
});

test("no lookup fails while the server and the agent are away, nor as the agent returns", async () => {
  const { cluster } = nodes;
  const [resolver] = resolverOf("a");
  const stop = () => Promise.all([cluster.kill("server"), cluster.kill("a")]);
  expect(await roundsThrough(stop)).toEqual([WORKS]);
  const ephemeral = { name: "a", args: ["--address", NODE_ADDRESSES.a, "--ephemeral"] };
  const restart = async () => (await cluster.launchAgent(ephemeral)).agent.says(/cannot reach/);
  expect(await roundsThrough(restart)).toEqual([WORKS]);
  expect(resolverOf("a").map(({ pid }) => pid)).toEqual([resolver.pid]);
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
});
