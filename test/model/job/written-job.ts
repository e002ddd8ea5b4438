export const SECOND = 1e9;

type Fields = Record<string, unknown>;

/** Extra fields for each level of a one-task job. */
export interface Parts {
  job?: Fields;
  group?: Fields;
  task?: Fields;
}

export const TASK = { Name: "main", Driver: "raw_exec", Config: { command: "/bin/true" } };

/** A job as a person writes it in JSON, with no defaults. */
export function writtenJob({ job, group, task }: Parts = {}) {
  return { ID: "app", TaskGroups: [{ Name: "web", Tasks: [{ ...TASK, ...task }], ...group }], ...job };
}

/** A job that uses every block. Each field of it can be changed alone. */
export function fullJob() {
  const placement = {
    Constraints: [{ LTarget: "${attr.kernel.name}", Operand: "=", RTarget: "linux" }],
    Affinities: [{ LTarget: "${meta.disk}", Operand: "=", RTarget: "ssd" }],
  };
  const Spreads = [{ Attribute: "${node.datacenter}", SpreadTarget: [{ Value: "dc1", Percent: 50 }] }];
  const check = { Type: "http", Path: "/", Header: { Accept: ["text/plain"] }, Interval: 5 * SECOND, Timeout: SECOND };
  return writtenJob({
    job: {
      ...placement,
      Spreads,
      Datacenters: ["dc1", "dc2"],
      Meta: { team: "a" },
      UI: { Description: "The shop", Links: [{ Label: "Docs", Url: "https://example.com" }] },
    },
    group: {
      ...placement,
      Spreads,
      Meta: { tier: "web" },
      Disconnect: { LostAfter: 60 * SECOND },
      Scaling: { Max: 5 },
      Consul: { Namespace: "a" },
      Volumes: { data: { Type: "host", Source: "data" } },
      Networks: [{ DNS: { Servers: ["10.0.0.1"] }, DynamicPorts: [{ Label: "http" }] }],
      Services: [{ PortLabel: "http", Tags: ["a", "b"], CheckRestart: { Limit: 2 }, Checks: [check] }],
    },
    task: {
      ...placement,
      Config: { command: "/bin/echo", args: ["a", "b"] },
      Env: { A: "1", B: "2" },
      Meta: { role: "main" },
      Resources: { Devices: [{ Name: "gpu" }], Networks: [{ ReservedPorts: [{ Label: "ssh", Value: 22 }] }] },
      Lifecycle: { Hook: "poststart" },
      Services: [{ Name: "own" }],
      Templates: ["a", "b"].map((name) => ({ EmbeddedTmpl: name, DestPath: `local/${name}` })),
      Artifacts: [{ GetterSource: "https://example.com/a.tgz" }],
      VolumeMounts: [{ Volume: "data", Destination: "/data" }],
      DispatchPayload: { File: "input" },
      Identity: { Env: true },
      Identities: [{ Name: "other", Audience: ["example.com"] }],
      Vault: { Role: "web" },
      Secrets: [{ Name: "db", Provider: "nomad", Path: "db", Config: { namespace: "a" } }],
      Actions: [{ Name: "flush", Command: "/bin/echo", Args: ["a"] }],
      Consul: { Namespace: "a" },
    },
  });
}

/** The path of every value inside `value`, lists and maps included. */
export function pathsIn(value: unknown): string[][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => [[key], ...pathsIn(child).map((path) => [key, ...path])]);
}

/** A copy of `root` with the value at `path` replaced. */
export function edited<Root extends object>(root: Root, path: string[], edit: (old: unknown) => unknown): Root {
  const copy = structuredClone(root);
  const parent = path.slice(0, -1).reduce<object>((block, key) => Reflect.get(block, key), copy);
  const key = path.at(-1) ?? "";
  Reflect.set(parent, key, edit(Reflect.get(parent, key)));
  return copy;
}

/** Some other value of the same kind. */
export function another(value: unknown): unknown {
  if (typeof value === "number") return value + 1;
  if (typeof value === "boolean") return !value;
  if (typeof value === "string" || value === null) return `${value ?? ""}x`;
  if (Array.isArray(value)) return [...value, value[0] ?? "x"];
  return { ...(value as object), extra: "x" };
}
