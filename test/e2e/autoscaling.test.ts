import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  // Nodes report six times in a TTL.
  cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "9s" });
});
afterAll(() => cluster?.stop());

// A request takes the same CPU time however busy the machine is, and a share of the sessions the same memory.
const SERVER = `
let sessions = Buffer.alloc(0);
require("node:http").createServer((request, reply) => {
  const [, kind, amount] = request.url.split("/");
  const spentMs = (since) => Object.values(process.cpuUsage(since)).reduce((a, b) => a + b) / 1000;
  if (kind === "work") for (const start = process.cpuUsage(); spentMs(start) < Number(amount); );
  if (kind === "hold" && sessions.length !== amount * 2 ** 20) {
    sessions = null;
    gc();
    sessions = Buffer.alloc(amount * 2 ** 20, 1);
  }
  reply.end();
}).listen(process.env.NOMAD_PORT_http, "127.0.0.1");`;

function jobFile(id: string, max: number, query: string, target: number) {
  const text = `job "${id}" {
    update { min_healthy_time = "200ms" }
    group "web" {
      scaling {
        min = 1
        max = ${max}
        policy {
          evaluation_interval  = "1s"
          cooldown             = "6s"
          cooldown_on_scale_up = "1s"
          check "load" {
            query = "${query}"
            strategy "target-value" { target = ${target} }
          }
        }
      }
      network {
        port "http" {}
      }
      service {
        name     = "${id}"
        port     = "http"
        provider = "nomad"
      }
      task "server" {
        driver = "raw_exec"
        config {
          command = "${process.execPath}"
          args    = ["--expose-gc", "${cluster.file("server.cjs", SERVER)}"]
        }
        resources { memory = 500 }
      }
    }
  }`;
  return cluster.file(`${id}.nomad.hcl`, text);
}

/** Spreads a load over the job's instances four times a second, until the function that it gives is called. */
function balance(id: string, pathFor: (instances: number) => string) {
  let isOn = true;
  const running = (async () => {
    for (let round = 0, ports: number[] = []; isOn; round++) {
      if (round % 2 === 0) ports = (await cluster.api(`/v1/service/${id}`)).map(({ Port }: Json) => Port);
      // An instance is listed a moment before it listens.
      const send = (port: number) => fetch(`http://127.0.0.1:${port}${pathFor(ports.length)}`).catch(() => {});
      await Promise.all([sleep(250), ...ports.map(send)]);
    }
  })();
  return () => {
    isOn = false;
    return running;
  };
}

const scaleOf = async (id: string) => (await cluster.api(`/v1/job/${id}/scale`)).TaskGroups.web;

/** Waits until the autoscaler has been content with a count for so long. Gives the counts that it has stepped to. */
async function staysAt(id: string, count: number, forMs: number): Promise<number[]> {
  let sinceNs: number | undefined;
  return until(
    `${id} stays at ${count}`,
    async () => {
      await sleep(400);
      const { Autoscaler, Running, Events } = await scaleOf(id);
      if (Running !== count || !Autoscaler.Reason.startsWith(`Staying at ${count}:`))
        throw new Error(Autoscaler.Reason);
      sinceNs ??= Autoscaler.SeenAt as number;
      return Autoscaler.SeenAt - sinceNs >= forMs * 1e6 && (Events ?? []).map(({ Count }: Json) => Count).toReversed();
    },
    90_000,
  );
}

// The CPU load calls for more than the max. The memory settles below it, whether a Node.js counts as 5 MB or 55.
test.concurrent.each([
  { id: "cpu", max: 2, query: "avg_cpu", target: 4, peak: 2, kind: "work", load: 60 },
  { id: "memory", max: 6, query: "avg_memory-allocated", target: 36, peak: 3, kind: "hold", load: 360 },
])(
  "a service scales up under a load on its $id, and back down, without flapping",
  async (sketch) => {
    const { id, peak, kind } = sketch;
    const file = jobFile(id, sketch.max, sketch.query, sketch.target);
    expect(await cluster.exits(0, "job", "run", file)).not.toMatch(/warning/i);
    let { load } = sketch;
    const stopLoad = balance(id, (instances) => `/${kind}/${load / instances}`);
    try {
      const rise = await staysAt(id, peak, 8000);
      expect(rise).toEqual([...new Set(rise)].sort());
      expect(rise.at(-1)).toBe(peak);

      const [status, plan, again] = await Promise.all([
        cluster.exits(0, "job", "status", id),
        cluster.nomad("job", "plan", file),
        cluster.nomad("job", "run", "-detach", file),
      ]);
      expect(status).toMatch(new RegExp(`Count +${peak} \\(min 1, max \\d\\)[^]*Last seen +${sketch.query} [\\d.]+%`));
      expect([plan.code, again.code, (await scaleOf(id)).Desired], plan.output + again.output).toEqual([0, 0, peak]);

      load = 0;
      const fall = (await staysAt(id, 1, 2000)).slice(rise.length - 1);
      expect(fall).toEqual([...new Set(fall)].sort().reverse());
      const history = await cluster.exits(0, "history", "--job", id);
      expect(history).toMatch(new RegExp(`Scaled group web from \\d to ${peak}[^]*${sketch.query} is [\\d.]+%`));
    } finally {
      await stopLoad();
    }
  },
  240_000,
);

test("the example's policy is one that Drover evaluates, and another is said to be an outside autoscaler's", async () => {
  const example = readFileSync(join(ROOT, "examples/autoscale.nomad.hcl"), "utf8");
  expect(await cluster.exits(0, "job", "validate", cluster.file("own.hcl", example))).not.toMatch(/warning/i);
  const outside = cluster.file("outside.hcl", example.replace('"nomad-apm"', '"prometheus"'));
  const { output } = await cluster.nomad("job", "run", "-detach", outside);
  expect(output).toContain('left to an outside autoscaler: check.cpu.source must be "nomad-apm"');
  expect(await cluster.api("/v1/scaling/policies?job=hasher")).toMatchObject([{ Enabled: true }]);
});
