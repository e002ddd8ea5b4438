// Ways to fill a region. Each adds a few megabytes of one thing to the nodes that `base` gives it.
import { jobSpec } from "../world.ts";

const times = (count, make) => Array.from({ length: count }, (_, number) => make(number));
const unique = () => crypto.randomUUID();
const named = (count) => Object.fromEntries(times(count, () => [unique().slice(0, 13), unique()]));
const ports = (count) => ({ Networks: [{ DynamicPorts: times(count, (number) => ({ Label: `port${number}` })) }] });

const RETRY_AT_ONCE = { Attempts: 5, Interval: 3600e9, Delay: 5e9, DelayFunction: "constant", Unlimited: false };
const FEW_ATTRIBUTES = times(9, (number) => [`common.attribute.${number}`, `value ${number}`]);
const MANY_ATTRIBUTES = times(30, (number) => [`common.attribute.${number}`, `the same value ${number}`]);

function join(region, count, more = () => ({}), attributes = FEW_ATTRIBUTES) {
  for (let number = 0; number < count; number++) {
    const name = `node-${unique().slice(0, 8)}`;
    const address = `10.100.${number >> 8}.${number & 255}`;
    region.join({
      ...{ name, address, cpu: 1_000_000, memory: 1_000_000, meta: { rack: `r${number % 20}` } },
      attributes: Object.fromEntries([...attributes, ["unique.hostname", name], ["unique.address", address]]),
      ...more(),
    });
  }
}

function submit(region, count, options) {
  for (let number = 0; number < count; number++) {
    region.do("registerJob", { job: jobSpec({ id: `job-${unique().slice(0, 18)}`, ...options() }) });
  }
}

function run(region, count, options, report) {
  submit(region, count, options);
  region.reportAll(report);
}

function dispatch(region, count, input) {
  const job = { ParameterizedJob: { MetaOptional: ["row"] } };
  for (let parent = 0; parent < count / 200; parent++) {
    const id = `parent-${parent}`;
    region.submit({ id, type: "batch", job });
    for (let number = 0; number < 200; number++) {
      const dispatched = { payload: null, meta: { row: unique() }, idempotencyToken: "", idPrefix: "", ...input?.() };
      region.do("dispatchJob", { ...region.ref(id), ...dispatched });
    }
  }
  region.reportAll();
}

const service = ({ id }) => ({
  services: [
    { id: `_nomad-task-${id}-group-main-web-http`, name: "web", provider: "nomad", tags: ["public", "version-1.2.3"] },
  ].map((fields) => ({ ...fields, meta: {}, address: "10.100.200.10", port: 20_000, healthy: true })),
});

export function base(region) {
  const config = region.core.state.config();
  region.do("setSchedulerConfig", { config: { ...config, algorithm: "spread" } });
  join(region, 200);
  run(region, 1, () => ({ count: 200 }));
}

export const MIXES = {
  nodes(region) {
    join(region, 1500);
    run(region, 1, () => ({ count: 1 }));
  },
  "nodes with many attributes": (region) => join(region, 1000, undefined, MANY_ATTRIBUTES),
  "nodes with much metadata": (region) => join(region, 100, () => ({ meta: named(200) })),
  allocations(region) {
    run(
      region,
      10,
      () => ({ count: 900 }),
      () => ({ health: null }),
    );
    region.reportAll();
  },
  "allocations that replaced others"(region) {
    run(region, 20, () => ({ type: "batch", count: 100, group: { ReschedulePolicy: RETRY_AT_ONCE } }));
    region.reportAll(() => ({ status: "failed" }));
    region.pass(10_000);
    region.reportAll();
  },
  ports: (region) => run(region, 2, () => ({ count: 400, group: ports(20) })),
  services: (region) => run(region, 4, () => ({ count: 900 }), service),
  "small jobs": (region) => run(region, 400, () => ({})),
  "blocked jobs": (region) => submit(region, 400, () => ({ memory: 2_000_000 })),
  "jobs with long texts": (region) => submit(region, 20, () => ({ env: `${unique()}€`.repeat(2000) })),
  "jobs with many variables": (region) => submit(region, 20, () => ({ task: { Env: named(1000) } })),
  "jobs with many groups and constraints"(region) {
    const Constraints = times(20, (number) => ({ LTarget: `\${meta.k${number}}`, Operand: "!=", RTarget: "x" }));
    const [{ Tasks }] = jobSpec().TaskGroups;
    const TaskGroups = times(100, (number) => ({ Name: `group-${number}`, Count: 0, Tasks }));
    submit(region, 15, () => ({ job: { Constraints, TaskGroups } }));
  },
  children: (region) => dispatch(region, 800),
  "children with payloads": (region) => dispatch(region, 200, () => ({ payload: btoa(unique().repeat(400)) })),
  variables(region) {
    for (let number = 0; number < 10_000; number++) {
      region.do("putVariable", { namespace: "default", path: `nomad/jobs/${unique()}`, sealedItems: "{}" });
    }
  },
};
