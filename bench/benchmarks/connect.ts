import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "../../test/support/cluster.ts";
import { BUSYBOX } from "../../test/support/podman.ts";
import { run } from "../../test/support/programs.ts";
import { NODE_ADDRESSES, type NodeName, TwoNodes } from "../../test/support/two-nodes.ts";
import { until } from "../../test/support/until.ts";
import { type Benchmark, percentile } from "../figure.ts";

const SERVICE_PORT = 8080;
const DIRECT_PORT = 8081;
const UPSTREAM_PORT = 9000;
const REQUESTS = 1000;
const LONGEST_MS = 10_000;

const SERVER = `for (const port of [${SERVICE_PORT}, ${DIRECT_PORT}]) http.createServer((_, reply) => reply.end("ok")).listen(port)`;

/** Takes turns between the URLs, so that a busy moment costs each alike, and prints the times of each. */
const CLIENT = `
const [manner, count, ...urls] = process.argv.slice(1);
const agent = new http.Agent({ keepAlive: manner === "kept" });
const get = (url) => new Promise((done) => http.get(url, { agent }, (reply) => reply.resume().on("end", done)));
(async () => {
  const times = urls.map(() => []);
  for (let round = 0; round < count && performance.now() < ${LONGEST_MS}; round++) {
    for (const [index, url] of urls.entries()) {
      const beganMs = performance.now();
      await get(url);
      times[index].push(performance.now() - beganMs);
    }
  }
  console.log(JSON.stringify(times));
  agent.destroy();
})();`;

/** Its task only holds the group's network, in which the benchmark starts its own programs. Gives the way into that. */
async function startGroup({ cluster }: TwoNodes, node: NodeName, service: Json, ports: Json[]): Promise<string[]> {
  const id = service.Name;
  await cluster.submit({
    id,
    job: { Constraints: [{ LTarget: "${node.unique.name}", Operand: "=", RTarget: node }] },
    group: { Networks: [{ Mode: "bridge", ReservedPorts: ports }], Services: [service] },
    task: { Driver: "docker", Config: { image: BUSYBOX, command: "sleep", args: ["600"] } },
  });
  const isRunning = (alloc: Json): boolean => alloc.ClientStatus === "running";
  const { ID } = await until(`${id} runs`, async () => (await cluster.allocations(id)).find(isRunning));
  const pid = readFileSync(join(cluster.dir, node, "state", ID, "connect/proxy/haproxy.pid"), "utf8").trim();
  return ["nsenter", "--net", "--target", pid];
}

export const connect: Benchmark = {
  summary: "what two sidecars add to a request between two nodes (needs root and .ci/install-programs)",
  async *run() {
    const nodes = await TwoNodes.start();
    try {
      const Upstreams = [{ DestinationName: "api", LocalBindPort: UPSTREAM_PORT }];
      const api = { Name: "api", PortLabel: `${SERVICE_PORT}`, Connect: { SidecarService: {} } };
      const [inApi, inWeb] = await Promise.all([
        startGroup(nodes, "b", api, [{ Label: "direct", Value: DIRECT_PORT }]),
        startGroup(nodes, "a", { Name: "web", Connect: { SidecarService: { Proxy: { Upstreams } } } }, []),
      ]);
      nodes.cluster.launch([...inApi, process.execPath, "-e", SERVER]);
      const urls = [`http://${NODE_ADDRESSES.b}:${DIRECT_PORT}/`, `http://127.0.0.1:${UPSTREAM_PORT}/`];
      const addedMs = async (manner: "kept" | "new", count: number): Promise<number> => {
        const { code, stdout, output } = await run([
          ...inWeb,
          process.execPath,
          "-e",
          CLIENT,
          manner,
          `${count}`,
          ...urls,
        ]);
        if (code !== 0) throw new Error(output);
        const [direct, proxied] = JSON.parse(stdout);
        return percentile(proxied, 0.5) - percentile(direct, 0.5);
      };
      await until("both ways answer", () => addedMs("new", 1).then(() => true));
      yield { name: "median, on a kept connection", value: await addedMs("kept", REQUESTS), unit: "ms", atMost: 1 };
      yield {
        name: "median, with a new connection and its handshake",
        value: await addedMs("new", REQUESTS),
        unit: "ms",
      };
    } finally {
      await nodes.stop();
    }
  },
};
