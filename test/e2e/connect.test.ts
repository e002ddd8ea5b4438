import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT_SECRET } from "../security/callers.ts";
import type { Cluster, Json } from "../support/cluster.ts";
import { BUSYBOX } from "../support/podman.ts";
import { run } from "../support/programs.ts";
import { NODE_ADDRESSES, type NodeName, TwoNodes } from "../support/two-nodes.ts";
import { until } from "../support/until.ts";

const SERVE = [
  "mkdir /tmp/www; cd /tmp/www; echo ok > health; echo ${node.unique.name}$VERSION > index.html",
  "trap exit TERM; httpd -f -p 8080 & wait",
].join("; ");

const CALL = [
  "trap exit TERM INT; while :",
  "do (busybox wget -Y off -qO- http://$NOMAD_UPSTREAM_ADDR_api/ 2>/dev/null || echo failed) >> /alloc/data/calls",
  "sleep 0.06; done",
].join("; ");

const task = (script: string, driver = "docker") => `
    task "main" {
      driver = "${driver}"
      config {
        ${driver === "docker" ? `image = "${BUSYBOX}"` : ""}
        command = "/bin/sh"
        args    = ["-c", ${JSON.stringify(script)}]
      }
      resources { memory = 32 }
    }`;

const caller = (driver: string, upstream = "") => `
  group "web" {
    constraint {
      attribute = "\${node.unique.name}"
      value     = "a"
    }
    network { mode = "bridge" }
    service {
      name = "web"
      connect {
        sidecar_service {
          proxy {
            upstreams {
              destination_name = "api"
              local_bind_port  = 9001
              datacenter       = "site-b"
            }
            upstreams {
              destination_name = "api"
              local_bind_port  = 9000
              ${upstream}
            }
          }
        }
      }
    }
    ${task(CALL, driver)}
  }`;

const shop = (version: number) => `
job "shop" {
  update { min_healthy_time = "100ms" }
  group "api" {
    count = 2
    spread { attribute = "\${node.unique.name}" }
    migrate { min_healthy_time = "100ms" }
    network { mode = "bridge" }
    service {
      name = "api"
      port = "8080"
      connect {
        sidecar_service { tags = ["mesh"] }
      }
      check {
        type     = "http"
        path     = "/health"
        expose   = true
        interval = "1s"
        timeout  = "30s"
      }
    }
    ${task(`VERSION=${version}; ${SERVE}`)}
  }
  ${caller("docker")}
}`;

let nodes: TwoNodes;
let cluster: Cluster;
let web: Json;

beforeAll(async () => {
  nodes = await TwoNodes.start({ rootSecret: ROOT_SECRET });
  ({ cluster } = nodes);
  await deploy(1);
  [web] = await running("web");
});
afterAll(() => nodes?.stop());

/** Following it would fail as soon as an engine is slow to answer, and its driver counts as unhealthy for a while. */
async function deploy(version: number) {
  const { code, output } = await cluster.drover("job", "run", "--detach", cluster.file("shop.hcl", shop(version)));
  expect([0, 2], output).toContain(code);
  const isDeployed = async () => {
    const { JobVersion, Status } = await cluster.api("/v1/job/shop/deployment");
    return JobVersion === version - 1 && Status === "successful";
  };
  await until(`version ${version} is deployed`, isDeployed, 120_000);
}

async function running(group: string) {
  const all = await cluster.allocations("shop");
  const found = all.filter((alloc) => alloc.TaskGroup === group && alloc.ClientStatus === "running");
  return Promise.all(found.map((alloc) => cluster.api(`/v1/allocation/${alloc.ID}`)));
}

function calls(alloc = web) {
  const path = join(cluster.dir, "a/alloc", alloc.ID, "alloc/data/calls");
  return existsSync(path) ? readFileSync(path, "utf8").split("\n").slice(0, -1) : [];
}

/** Waits until four new calls in a row have had these answers, and no others. */
function answersBecome(expected: string[], alloc = web) {
  const before = calls(alloc).length;
  return until(`the answers are ${expected}`, () => {
    const latest = calls(alloc).slice(before).slice(-4);
    expect([latest.length, [...new Set(latest)].sort()]).toEqual([4, expected]);
    return true;
  });
}

const stateFile = (alloc: Json, name: string) => join(cluster.dir, alloc.NodeName, "state", alloc.ID, "connect", name);
const proxyPid = (alloc: Json) => Number(readFileSync(stateFile(alloc, "proxy/haproxy.pid"), "utf8"));
const isAlive = (pid: number) => existsSync(`/proc/${pid}/ns/net`);

const inside = (alloc: Json) => ["nsenter", "--net", "--target", `${proxyPid(alloc)}`];

function addressOf(alloc: Json, label: string) {
  const { Value } = alloc.AllocatedResources.Shared.Ports.find((port: Json) => port.Label === label);
  return `${NODE_ADDRESSES[alloc.NodeName as NodeName]}:${Value}`;
}

async function curl(inNetwork: string[], ...args: string[]) {
  const { code, stdout } = await run([...inNetwork, "curl", "-sfkg", "--noproxy", "*", "--max-time", "30", ...args]);
  return code === 0 ? stdout.trim() : "refused";
}

test("a service answers only through its sidecar, to callers with the region's certificates", async () => {
  await answersBecome(["a1", "b1"]);
  const api = (await running("api")).find((alloc) => alloc.NodeName === "a");
  const [fromA, fromB] = [nodes.engines.a.inNetwork, nodes.engines.b.inNetwork];
  const sidecar = `https://${addressOf(api, "connect-proxy-api")}/`;
  expect(await curl(fromB, "--cert", stateFile(web, "proxy/own-0.pem"), sidecar)).toBe("a1");
  expect(await curl(fromB, sidecar)).toBe("refused");
  const homeMade = join(cluster.dir, "home-made.pem");
  const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", homeMade];
  execFileSync("openssl", ["req", "-x509", ...newKey, "-subj", "/OU=default/CN=web", "-out", homeMade], {
    stdio: "pipe",
  });
  expect(await curl(fromB, "--cert", homeMade, sidecar)).toBe("refused");

  const checks = `http://${addressOf(api, "connect-checks-api")}`;
  expect([await curl(fromB, `${checks}/health`), await curl(fromB, `${checks}/`)]).toEqual(["ok", "refused"]);

  const [program, ...args] = [...inside(api), "ip", "-json", "address", "show", "eth0"];
  const [{ addr_info: addresses }] = JSON.parse(execFileSync(program, args, { encoding: "utf8" }));
  const own = addresses.find(({ family }: Json) => family === "inet").local;
  const checksPort = checks.split(":").at(-1);
  expect(await curl(inside(api), `http://${own}:8080/`)).toBe("a1");
  for (const outside of [fromA, inside(web)]) {
    expect(await curl(outside, `http://${own}:${checksPort}/health`)).toBe("ok");
    expect(await curl(outside, `http://${own}:8080/`)).toBe("refused");
  }
  // Even on an IPv4 bridge, where the kernel has IPv6.
  for (const { local } of addresses.filter(({ family }: Json) => family === "inet6")) {
    expect(await curl(inside(api), `http://[${local}%25eth0]:8080/`)).toBe("a1");
    expect(await curl(inside(web), `http://[${local}%25eth0]:8080/`)).toBe("refused");
  }
});

test("an upstream's datacenter narrows its instances, and a sidecar with tags is listed", async () => {
  const answers = await curl(inside(web), ...Array(4).fill("http://127.0.0.1:9001/"));
  expect(answers.split("\n")).toEqual(["b1", "b1", "b1", "b1"]);
  const listed: Json[] = await cluster.api("/v1/service/api-sidecar-proxy");
  const sidecars = (await running("api")).map((api) => `mesh ${addressOf(api, "connect-proxy-api")}`);
  expect(listed.map(({ Tags, Address, Port }) => `${Tags} ${Address}:${Port}`).sort()).toEqual(sidecars.sort());
});

test("no call fails through a rotation, an update, an outage, restarts of the agents, a renewal and a drain", async () => {
  const start = calls().length;
  // The new instances are certified after it, and their caller before.
  await cluster.api("/v1/operator/keyring/rotate", {});
  await deploy(2);
  await answersBecome(["a2", "b2"]);

  await Promise.all(["server", "a", "b"].map((name) => cluster.kill(name)));
  const certificate = stateFile(web, "certificate-0.json");
  const saved = JSON.parse(readFileSync(certificate, "utf8"));
  writeFileSync(certificate, JSON.stringify({ ...saved, state: { ...saved.state, renewAtMs: 0 } }));
  const held = nodes.engines.a.launchInNetwork([
    ...[...inside(web), process.execPath, "-e"],
    `const socket = net.connect(9000, "127.0.0.1", () => console.log("open"));
    socket.pipe(process.stdout);
    process.on("SIGUSR2", () => socket.write("GET / HTTP/1.0\\r\\n\\r\\n"));`,
  ]);
  await Promise.all([held.says(/open/), answersBecome(["a2", "b2"])]);
  const proxies = proxyPid(web);
  await Promise.all(["a", "b"].map((name) => cluster.launchAgent({ name })));
  await until("the agent has taken over its proxy", () => proxyPid(web) !== proxies);
  await answersBecome(["a2", "b2"]);

  await cluster.startServer();
  const inUse = () => readFileSync(stateFile(web, "proxy/own-0.pem"), "utf8");
  await until("the certificate is renewed", () => inUse() !== saved.state.credentials.own);
  await answersBecome(["a2", "b2"]);
  process.kill(held.pid, "SIGUSR2");
  await held.says(/200 OK/);

  await cluster.exits(0, "node", "drain", "--enable", "--yes", "b");
  await answersBecome(["a2"]);
  expect(calls().slice(start)).not.toContain("failed");
}, 300_000);

test("a proxy that has died is started again", async () => {
  process.kill(proxyPid(web), "SIGKILL");
  await answersBecome(["a2"]);
});

test("rules take effect on running sidecars, and another namespace is refused until one allows it", async () => {
  await cluster.api("/v1/namespace", { Name: "other" });
  const job = `job "guest" {\n namespace = "other"\n ${caller("exec", 'destination_namespace = "default"')} \n}`;
  await cluster.exits(0, "job", "run", "--detach", cluster.file("guest.hcl", job));
  const guest = await until(
    "it is placed",
    async () => (await cluster.api("/v1/job/guest/allocations?namespace=other"))[0],
  );
  await answersBecome(["failed"], guest);
  const [api] = await running("api");
  const asGuest = ["--cert", stateFile(guest, "proxy/own-0.pem"), `https://${addressOf(api, "connect-proxy-api")}/`];
  expect(await curl(nodes.engines.b.inNetwork, ...asGuest)).toBe("refused");

  await cluster.exits(0, "intention", "allow", "other/web", "api");
  await cluster.exits(0, "intention", "deny", "web", "*");
  await Promise.all([answersBecome(["a2"], guest), answersBecome(["failed"])]);
  expect(await cluster.exits(0, "intention", "list")).toMatch(/other\/web +default\/api +allow/);
  await cluster.exits(0, "intention", "delete", "web", "*");
  await answersBecome(["a2"]);

  const pid = proxyPid(guest);
  await cluster.api("/v1/job/guest?namespace=other", undefined, "DELETE");
  await until("its proxy and keys are gone", () => !isAlive(pid) && !existsSync(stateFile(guest, "")));
});
