type Fields = Record<string, unknown>;

/** A job with one group and one task, both named "main". `job`, `group` and `task` override fields of Nomad's JSON. */
export interface JobSketch {
  id?: string;
  type?: "service" | "batch" | "system" | "sysbatch";
  count?: number;
  /** Shell commands. They pass through the agent's `${...}` interpolation. */
  script?: string;
  cpu?: number;
  memory?: number;
  job?: Fields;
  group?: Fields;
  task?: Fields;
}

const QUICKLY_HEALTHY = { MinHealthyTime: 200_000_000 };

/** The task first appends a line about itself to `recordPath`, so tests can see what really runs. */
export function buildJob(sketch: JobSketch, recordPath: string) {
  const { id = "app", type = "service", count = 1, script = "exec sleep 600", cpu = 50, memory = 32 } = sketch;
  const record = `printf '%s\\t%s\\t%s\\t%s\\n' "$NOMAD_JOB_ID" "$NOMAD_ALLOC_ID" '\${node.unique.name}' $$`;
  const task = {
    Name: "main",
    Driver: "raw_exec",
    Config: { command: "/bin/sh", args: ["-c", `${record} >> '${recordPath}'; ${script}`] },
    Resources: { CPU: cpu, MemoryMB: memory },
    LogConfig: { MaxFiles: 2, MaxFileSizeMB: 1 },
    ...sketch.task,
  };
  const group = {
    Name: "main",
    Count: count,
    ...(type === "service" && { Update: QUICKLY_HEALTHY, Migrate: QUICKLY_HEALTHY }),
    ...(type === "system" && { Update: QUICKLY_HEALTHY }),
    Tasks: [task],
    ...sketch.group,
  };
  return { ID: id, Name: id, Type: type, TaskGroups: [group], ...sketch.job };
}
