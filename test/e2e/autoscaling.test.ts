import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  // Nodes report six times in a TTL.
  cluster = await Cluster.start({ nodes: [{ name: "a" }], heartbeatTtl: "18s" });
  cluster.file("worker.cjs", WORKER);
});
afterAll(() => cluster?.stop());

// The instances share out a load among themselves, so that it does not depend on how promptly the test is run. A share
// is so many milliseconds of CPU time, four times a second, or so many megabytes. Each writes what it has taken into a
// file named by its pid, and takes no more than the others have left.
const WORKER = `
const fs = require("node:fs");
const [kind, folder] = process.argv.slice(2);
process.chdir(folder);
const own = String(process.pid);
const read = (name) => { try { return Number(fs.readFileSync(name, "utf8")); } catch { return 0; } };
const spentMs = (since) => Object.values(process.cpuUsage(since)).reduce((a, b) => a + b) / 1000;
// Unlike a buffer that waits to be collected, this gives its memory back as it shrinks.
const sessions = new ArrayBuffer(0, { maxByteLength: 2 ** 29 });
const take = {
  work(share) { for (const start = process.cpuUsage(); spentMs(start) < share; ); },
  hold(share) {
    const held = sessions.byteLength;
    sessions.resize(share * 2 ** 20);
    new Uint8Array(sessions).fill(1, held);
  },
}[kind];
let taken;
process.on("SIGINT", () => { fs.rmSync(own, { force: true }); process.exit(); });
setInterval(() => {
  const load = read("load");
  const others = fs.readdirSync(".").filter((name) => Number(name) && name !== own).map(read);
  const left = others.reduce((rest, theirs) => rest - theirs, load);
  const share = Math.floor(Math.max(0, Math.min(load / (others.length + 1), left)));
  take(share);
  if (share === taken) return;
  fs.writeFileSync(own + ".next", String(share));
  fs.renameSync(own + ".next", own);
  taken = share;
}, 250);`;

function jobFile(id: string, kind: string, max: number, query: string, target: number) {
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
      task "worker" {
        driver = "raw_exec"
        config {
          command = "${process.execPath}"
          args    = ["${cluster.dir}/worker.cjs", "${kind}", "${cluster.dir}/${id}"]
        }
        resources { memory = 500 }
      }
    }
  }`;
  return cluster.file(`${id}.nomad.hcl`, text);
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
    const { id, peak } = sketch;
    mkdirSync(join(cluster.dir, id));
    const setLoad = (load: number) => cluster.file(`${id}/load`, `${load}`);
    setLoad(sketch.load);
    const file = jobFile(id, sketch.kind, sketch.max, sketch.query, sketch.target);
    expect(await cluster.exits(0, "job", "run", file)).not.toMatch(/warning/i);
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

    setLoad(0);
    const fall = (await staysAt(id, 1, 2000)).slice(rise.length - 1);
    expect(fall).toEqual([...new Set(fall)].sort().reverse());
    const history = await cluster.exits(0, "history", "--job", id);
    expect(history).toMatch(new RegExp(`Scaled group web from \\d to ${peak}[^]*${sketch.query} is [\\d.]+%`));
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
