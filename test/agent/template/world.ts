import { type Dependency, type DependencyValue, render } from "../../../src/agent/template/render.ts";

interface World {
  variables?: Record<string, Record<string, string>>;
  services?: Record<string, unknown>[];
  env?: Record<string, string>;
  settings?: { LeftDelim?: string; RightDelim?: string; ErrMissingKey?: boolean };
  /** Overrides what is known. */
  lookUp?: (dependency: Dependency) => DependencyValue | undefined;
}

const STAMP = { createIndex: 3, modifyIndex: 7, createdAtMs: 0, modifiedAtMs: 86_461_500, namespace: "default" };
const INSTANCE = { ...STAMP, id: "s", jobId: "web", nodeId: "id-a", nodeName: "a", datacenter: "dc1", meta: {} };
const NODES = ["a", "b"].map((name, n) => ({ id: `id-${name}`, name, address: `10.0.0.${n}`, datacenter: "dc1" }));

function find(dependency: Dependency, world: World) {
  const variables = Object.entries(world.variables ?? {}).map(([path, items]) => ({
    ...STAMP,
    path,
    items: Object.entries(items).sort(),
  }));
  const services = (world.services ?? []).map((service, n) => ({
    ...{ ...INSTANCE, allocId: `alloc${n}`, name: "web", tags: [], address: "127.0.0.1", port: n, healthy: true },
    provider: "nomad",
    ...service,
  }));
  if (dependency.kind === "variable") return variables.find(({ path }) => path === dependency.path) ?? null;
  if (dependency.kind === "variables") return variables.filter(({ path }) => path.startsWith(dependency.prefix));
  if (dependency.kind === "service") return services.filter(({ name }) => name === dependency.name);
  if (dependency.kind === "nodes") return NODES;
  return [...new Map(services.map(({ name, tags }) => [name, { name, tags: tags.toSorted() }])).values()];
}

export function renderIn(source: string, world: World = {}) {
  const env = new Map(Object.entries(world.env ?? {}));
  return render(
    source,
    { LeftDelim: "{{", RightDelim: "}}", ErrMissingKey: false, ...world.settings },
    {
      namespace: "default",
      region: "global",
      nodeName: "b",
      env: (name) => env.get(name),
      lookUp: world.lookUp ?? ((dependency) => ({ found: find(dependency, world) }) as DependencyValue),
    },
  );
}

/** The output, or else the whole outcome, so that a failing test shows it. */
export function output(source: string, world?: World) {
  const { outcome } = renderIn(source, world);
  return outcome.status === "rendered" ? outcome.output : outcome;
}

export function failure(source: string, world?: World) {
  const { outcome } = renderIn(source, world);
  return outcome.status === "failed" ? outcome.reason : JSON.stringify(outcome);
}
