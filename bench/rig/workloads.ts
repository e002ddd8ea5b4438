export const NODE_MEMORY_MB = 16_384;
export const TASK_MEMORY_MB = 256;

export interface Job {
  readonly ID: string;
  readonly [field: string]: unknown;
}

/** Nodes for `drover fleet`, in three datacenters and twenty racks. */
export function nodeList(count: number): object[] {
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
  readonly script?: string;
}

export function job(id: string, { type, count, group, script = "exec sleep 600" }: JobShape): Job {
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "/bin/sh", args: ["-c", script] },
    Resources: { CPU: 100, MemoryMB: TASK_MEMORY_MB },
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
