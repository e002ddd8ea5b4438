import { expect, test } from "vitest";
import { commandsBetween, proxyConfig, type SidecarPlan } from "../../src/agent/connect/haproxy-config.ts";

const TARGET = { address: "127.0.0.1", port: 8080 };
const instances = (count: number) =>
  Array.from({ length: count }, (_, index) => ({ address: "10.0.0.1", port: 20_000 + index }));

function config(changes: Partial<SidecarPlan> = {}, known = instances(2), name = "db") {
  const upstream = {
    listener: { ...TARGET, port: 9000 },
    destination: { namespace: "default", name },
    instances: known,
  };
  const plan = {
    name: "api",
    inbound: { listenerPort: 21_000, target: TARGET },
    credentials: { own: "own", root: "root" },
    rules: [],
    accepting: true,
    exposed: [],
    upstreams: [upstream],
  };
  return proxyConfig([{ ...plan, ...changes }], 128);
}

test("no text of a user's is in the configuration as it was written", () => {
  const text = 'odd "$HOME" }\nodd #';
  const rules = [{ action: "allow", namespace: text, destination: text, source: text, sourceNamespace: text }] as const;
  const exposed = [{ listenerPort: 21_001, path: text, http2: false, target: TARGET }];
  expect(config({ name: text, rules, exposed }, instances(1), text).text).not.toContain("odd");
  for (const address of ["10.0.0.1 backup", "fe80::1%odd", "example.com"]) {
    expect(() => config({}, [{ address, port: 1 }])).toThrow("is not an address");
  }
});

test("instances come and go, and a service closes, in the running process", () => {
  const [before, after] = [config(), config({ accepting: false }, instances(3))];
  expect(after.shape).toBe(before.shape);
  expect(commandsBetween(before, after)).toEqual([
    "set server gate_0/s0 state maint",
    "set server up_0_0/s2 addr 10.0.0.1 port 20002",
    "set server up_0_0/s2 state ready",
  ]);
});

test("a new certificate, or more instances than there are slots, takes a new process", () => {
  expect(config({ credentials: { own: "new", root: "root" } }).shape).not.toBe(config().shape);
  expect(config({}, instances(9)).shape).not.toBe(config().shape);
  expect([...config({}, instances(9)).servers.values()]).toEqual(expect.arrayContaining(instances(9)));
});
