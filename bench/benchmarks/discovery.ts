import { Resolver } from "node:dns/promises";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../../test/support/free-port.ts";
import { until } from "../../test/support/until.ts";
import { type Benchmark, percentile, secondsFor } from "../figure.ts";
import { Rig } from "../rig/rig.ts";

const LOOKUPS = 1000;
const FAILURES = 10;
const NAME = "db.service.consul";
/** It passes while the first file is there, and makes the second as it fails. */
const CHECK = 'test -e "$0" || { : > "$1"; exit 2; }';

/** Run in a task, with the resolver that its resolv.conf names. */
const TIME_LOOKUPS = `const dns = require("dns/promises"), times = [];
(async () => {
  while (times.length < ${LOOKUPS}) {
    const began = performance.now();
    await dns.resolve4("${NAME}").then(() => times.push(performance.now() - began), () => {});
  }
  require("fs").writeFileSync("/alloc/data/times", JSON.stringify(times));
})()`;

async function untilListed(resolver: Resolver, isWanted: boolean): Promise<void> {
  const isListed = (): Promise<boolean> =>
    resolver.resolve4(NAME).then(
      () => true,
      (error) => (error.code === "ENOTFOUND" ? false : Promise.reject(error)),
    );
  while ((await isListed()) !== isWanted) await sleep(2);
}

/** An open region with one namespace is the easy case: otherwise the resolver must find which task holds the socket. */
async function lookupInTaskMs({ cluster }: Rig): Promise<number> {
  await cluster.api("/v1/namespace", { Name: "other" });
  const job = { NodePool: "callers" };
  await cluster.submit({ id: "neighbour", job: { ...job, Namespace: "other" } });
  await until("the neighbour runs", () => cluster.running("neighbour").length === 1);
  const Config = { command: process.execPath, args: ["-e", TIME_LOOKUPS] };
  const task = { Driver: "exec", Config, Resources: { MemoryMB: 256 } };
  await cluster.submit({ id: "caller", type: "batch", job, task });
  const times = await until("the task has timed its lookups", async () => {
    const [{ ID }] = await cluster.allocations("caller");
    return JSON.parse(readFileSync(join(cluster.dir, "b/alloc", ID, "alloc/data/times"), "utf8"));
  });
  return percentile(times, 0.5);
}

export const discovery: Benchmark = {
  summary: "looking up a service that runs on another node (needs root and bubblewrap)",
  async *run() {
    const address = `127.0.0.1:${await freePort()}`;
    const caller = { name: "b", pool: "callers", drivers: ["raw_exec", "exec"], args: ["--dns-listen", address] };
    await using rig = await Rig.start({ nodes: [{ name: "a" }, caller] });
    const { cluster } = rig;
    const mark = cluster.file("healthy", "");
    const failed = join(cluster.dir, "failed");
    const check = {
      Type: "script",
      Command: "/bin/sh",
      Args: ["-c", CHECK, mark, failed],
      Interval: 1e9,
      Timeout: 5e9,
    };
    const Services = [{ Name: "db", PortLabel: "db", TaskName: "main", Checks: [check] }];
    await cluster.submit({ id: "db", group: { Networks: [{ DynamicPorts: [{ Label: "db" }] }], Services } });
    const resolver = new Resolver();
    resolver.setServers([address]);
    await until("the service is listed", () => resolver.resolve4(NAME));

    const lookups: number[] = [];
    while (lookups.length < LOOKUPS) lookups.push(await secondsFor(() => resolver.resolve4(NAME)));
    yield { name: `median of ${LOOKUPS} lookups`, value: percentile(lookups, 0.5) * 1000, unit: "ms", atMost: 2 };
    const name = "the same in a task, beside another namespace's";
    yield { name, value: await lookupInTaskMs(rig), unit: "ms", atMost: 2 };

    const failures: number[] = [];
    while (failures.length < FAILURES) {
      for (const path of [failed, mark]) rmSync(path, { force: true });
      while (!existsSync(failed)) await sleep(2);
      failures.push(await secondsFor(() => untilListed(resolver, false)));
      cluster.file("healthy", "");
      await untilListed(resolver, true);
    }
    yield {
      name: `slowest of ${FAILURES} failed checks, until it is unlisted`,
      value: Math.max(...failures),
      unit: "s",
      atMost: 2,
    };
  },
};
