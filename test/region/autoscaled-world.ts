// A region whose agents report usage, with one service that has a scaling policy.

import { admitJob } from "../../src/model/job/admit.ts";
import { targetValueCheck } from "../support/scaling-policy.ts";
import { usageReport } from "./usage-reports.ts";
import { jobSpec, World } from "./world.ts";

export const REPORT_MS = 10_000;
export const MINUTE_MS = 60_000;

/** The task reserves 100 MHz and 100 MB, so its megahertz and megabytes are also percentages of what is allocated. */
export function autoscaled({ min = 1, max = 10, enabled = true, strategy = {}, policy = {}, group, ...options } = {}) {
  const Policy = {
    cooldown: "1m",
    check: [targetValueCheck("avg_cpu-allocated", { target: 50, ...strategy })],
    ...policy,
  };
  return { count: min, ...options, group: { Scaling: { Min: min, Max: max, Enabled: enabled, Policy }, ...group } };
}

/** What the API makes of a file that has no count. */
export function withoutCount(options) {
  const spec = jobSpec(options);
  return admitJob({ ...spec, TaskGroups: spec.TaskGroups.map((group) => ({ ...group, Count: null })) });
}

export class AutoscaledWorld extends World {
  /** The megahertz that the service's running allocations share. */
  load = 0;
  memoryMb = 0;
  /** Nodes that poll, but send no usage. */
  readonly mute = new Set();
  /** What agents say of a new allocation's health. Null is no verdict. */
  healthy = true;

  static running(options = {}, nodes = [{ name: "a" }, { name: "b" }]) {
    const world = new AutoscaledWorld(nodes);
    world.run(autoscaled(options));
    return world;
  }

  /** Lets time pass, while the agents do as they are told and report what their tasks use. */
  serve(ms, eachReport = () => {}) {
    for (const endMs = this.nowMs + ms; this.nowMs < endMs; ) {
      this.pass(REPORT_MS / 2);
      this.settle({ healthy: this.healthy });
      eachReport();
      this.#reportUsage();
      this.pass(REPORT_MS / 2);
      this.settle({ healthy: this.healthy });
    }
  }

  #reportUsage() {
    const running = this.active().filter((alloc) => alloc.reported === "running");
    // A node has 1,000 MHz a core.
    const usage = { cpuPercent: this.load / running.length / 10, memoryMb: this.memoryMb / running.length };
    for (const node of this.core.state.all("node")) {
      if (this.silent.has(node.name) || this.mute.has(node.name)) continue;
      const own = running.filter((alloc) => alloc.nodeId === node.id);
      this.core.usage.take(node.id, usageReport(own.map(({ id }) => ({ allocId: id, ...usage }))), this.nowMs);
    }
  }

  slot(index) {
    return this.active().find((alloc) => alloc.index === index);
  }

  counts() {
    return this.core.state.version(this.job().versionId).spec.TaskGroups.map(({ Count }) => Count);
  }

  get count() {
    return this.counts()[0];
  }

  /** The counts that the job has been scaled to, in order. */
  get steps() {
    return this.job()
      .scalingEvents.map(({ count }) => count)
      .toReversed();
  }

  get status() {
    return new Map(this.ask("groupScales", { job: this.ref() })).get("main").Autoscaler;
  }

  scale(count, meta = null) {
    return this.do("scaleJob", { ...this.ref(), group: "main", count, message: "", error: false, meta });
  }
}
