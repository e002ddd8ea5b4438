export const NODE_MEMORY_MB = 16_384;
export const TASK_MEMORY_MB = 256;

export interface Job {
  readonly ID: string;
  readonly [field: string]: unknown;
}

export interface HollowNode {
  readonly name: string;
  readonly datacenter: string;
  readonly meta: Readonly<Record<string, string>>;
  readonly cpu: number;
  readonly memory: number;
}

/** Nodes for `drover fleet`, in three datacenters and twenty racks. */
export function nodeList(count: number): HollowNode[] {
  return Array.from({ length: count }, (_, position) => ({
    name: `n${position}`,
    datacenter: `dc${position % 3}`,
    meta: { rack: `r${position % 20}`, disk: position % 7 < 3 ? "ssd" : "hdd" },
    cpu: 8000,
    memory: NODE_MEMORY_MB,
  }));
}

export interface JobShape {
  readonly type: "service" | "batch" | "system";
  readonly count: number;
  /** More fields for its one group. */
  readonly group?: object;
  /** More fields for its one task. */
  readonly task?: object;
  readonly script?: string;
}

export function job(id: string, { type, count, group, task: more, script = "exec sleep 600" }: JobShape): Job {
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "/bin/sh", args: ["-c", script] },
    Resources: { CPU: 100, MemoryMB: TASK_MEMORY_MB },
    ...more,
  };
  return {
    ID: id,
    Type: type,
    Constraints: [{ LTarget: "${attr.kernel.name}", Operand: "=", RTarget: "linux" }],
    TaskGroups: [{ Name: "main", Count: count, ...group, Tasks: [task] }],
  };
}

export function jobs(howMany: number, shape: JobShape, prefix = "job"): Job[] {
  return Array.from({ length: howMany }, (_, position) => job(`${prefix}${position}`, shape));
}

/** A service as people write one: one to a node, spread, with ports, a checked registration and a template. */
export function webService(id: string, count: number): Job {
  const check = { Type: "http", Path: "/", Interval: 10e9, Timeout: 2e9 };
  const group = {
    Constraints: [{ Operand: "distinct_hosts", RTarget: "true" }],
    Spreads: [{ Attribute: "${node.datacenter}", Weight: 100 }],
    Networks: [{ DynamicPorts: [{ Label: "http" }, { Label: "metrics" }] }],
    Services: [{ Name: id, Provider: "nomad", PortLabel: "http", Tags: [`host=${id}.example`], Checks: [check] }],
  };
  const template = { DestPath: "local/config", EmbeddedTmpl: `# ${id}\n${"setting = value\n".repeat(100)}` };
  return job(id, { type: "service", count, group, task: { Templates: [template] } });
}
