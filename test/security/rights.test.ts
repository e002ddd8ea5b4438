import fc from "fast-check";
import { expect, test } from "vitest";
import { checkBindAddress } from "../../src/cli/local-server/root-secret.ts";
import { parsePolicy } from "../../src/hcl/policy/parse-policy.ts";
import { matchesGlob } from "../../src/model/acl/patterns.ts";
import { NAMESPACE_CAPABILITIES } from "../../src/model/acl/policy-rules.ts";
import { Rights } from "../../src/model/acl/rights.ts";

const parsed = (policies: string[]) => policies.map((policy) => parsePolicy(policy));
const rightsOf = (...policies: string[]) => new Rights(parsed(policies));
const level = (name: string, policy: string) => `namespace "${name}" { policy = "${policy}" }`;
const paths = (name: string, path: string, ...capabilities: string[]) =>
  `namespace "${name}" { variables { path "${path}" { capabilities = ${JSON.stringify(capabilities)} } } }`;

test("a glob matches what its regular expression does", () => {
  const text = (...letters: string[]) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 7 });
  const agrees = (glob: string, name: string) =>
    matchesGlob(glob, name) === new RegExp(`^${glob.replaceAll("*", ".*")}$`).test(name);
  fc.assert(fc.property(text("a", "b", "*"), text("a", "b"), agrees), { seed: 1, numRuns: 5000 });
});

test.each([
  [[level("a", "read")], "a", "read-job", true],
  [[level("a", "read")], "a", "read-logs", false],
  [[level("a", "read")], "ab", "read-job", false],
  [[level("a", "write")], "a", "purge-job", true],
  [[level("a", "write")], "a", "tag-job-version", true],
  [[level("a", "write")], "a", "alloc-node-exec", false],
  [[level("a", "scale")], "a", "scale-job", true],
  [[level("a", "write"), level("a", "deny")], "a", "read-job", false],
  [[level("*", "write"), level("prod-*", "deny")], "prod-web", "read-job", false],
  [[level("*", "write"), level("prod-*", "read")], "prod-web", "register-job", false],
  [[level("*", "deny"), level("a", "read")], "a", "read-job", true],
  [[level("a*", "write"), level("a", "read")], "a", "register-job", false],
  [[level("a*", "write"), level("*b", "deny")], "ab", "read-job", false],
  [[level("*", "write"), level("prod", "deny")], "prod/x", "read-job", false],
  [[level("*", "read")], "constructor", "read-job", true],
  [['namespace "a" { capabilities = ["register-job"] }'], "a", "deregister-job", false],
] as const)("%j in %s has %s: %s", (policies, namespace, capability, expected) => {
  expect(rightsOf(...policies).inNamespace(namespace, capability)).toBe(expected);
});

test.each([
  [[level("a", "write")], "x", "read", false],
  [[paths("a", "x/*", "read")], "x/y/z", "list", true],
  [[paths("a", "x/*", "read")], "x", "read", false],
  [[paths("a", "x/*", "write")], "x/y", "read", false],
  [[paths("b", "*", "read")], "x", "read", false],
  [[paths("*", "*", "read"), paths("a", "x/*", "deny")], "x/y", "read", false],
  [[paths("a", "x", "read"), paths("a", "x", "deny")], "x", "read", false],
  [[paths("*", "*", "read"), level("a", "deny")], "x", "read", false],
  [[paths("*", "*", "deny"), paths("a", "x/*", "read")], "x/y", "read", true],
  [[paths("a", "*", "deny"), paths("*", "x/*", "read")], "x/y", "read", false],
  [[paths("*", "x", "deny"), paths("a", "*", "read")], "x", "read", false],
] as const)("%j on variable %s has %s: %s", (policies, path, capability, expected) => {
  expect(rightsOf(...policies).onVariable({ namespace: "a", path }, capability)).toBe(expected);
});

test("a task reads the variables on its own path, unless a policy denies them", () => {
  const task = { namespace: "a", jobId: "w*", group: "g", task: "t" };
  const reads = (path: string, ...policies: string[]) =>
    new Rights(parsed(policies), task).onVariable({ namespace: "a", path }, "read");
  const own = ["nomad/jobs", "nomad/jobs/w*", "nomad/jobs/w*/g", "nomad/jobs/w*/g/t"];
  expect([...own, "nomad/jobs/web", "nomad/jobs/w*/h", "consul/w*"].filter((path) => reads(path))).toEqual(own);
  expect(reads("nomad/jobs", paths("a", "nomad/*", "deny"))).toBe(false);
  expect(new Rights([], task).onVariable({ namespace: "b", path: "nomad/jobs" }, "read")).toBe(false);
  expect(new Rights([], task).onVariable({ namespace: "a", path: "nomad/jobs" }, "write")).toBe(false);
});

test("each level of a namespace grants what it does in Nomad, of what Drover has", () => {
  const scaling = ["read-job", "read-job-scaling", "list-scaling-policies", "read-scaling-policy"];
  const read = [...scaling, "list-jobs", "parse-job", "host-volume-read"];
  const grantedBy = (policy: string) =>
    NAMESPACE_CAPABILITIES.filter((capability) => rightsOf(level("a", policy)).inNamespace("a", capability)).sort();
  expect(grantedBy("scale")).toEqual([...scaling, "scale-job"].sort());
  expect(grantedBy("read")).toEqual(read.toSorted());
  const write = ["scale-job", "submit-job", "dispatch-job", "read-logs", "read-fs", "alloc-exec", "alloc-lifecycle"];
  expect(grantedBy("write")).toEqual(expect.arrayContaining([...read, ...write, "host-volume-create"]));
});

test("a task reads the services of every namespace that it is not denied", () => {
  const rights = new Rights(parsed([level("closed", "deny")]), { namespace: "a", jobId: "w", group: "g", task: "t" });
  expect(["a", "b", "closed"].filter((namespace) => rights.readsServicesIn(namespace))).toEqual(["a", "b"]);
  expect(rightsOf(level("a", "read")).readsServicesIn("b")).toBe(false);
});

test("one allocation's share of a per_alloc volume is judged as that volume", () => {
  const rights = rightsOf('host_volume "*" { policy = "write" }', 'host_volume "db" { policy = "deny" }');
  const names = ["db", "db[0]", "db[12]", "cache[0]"];
  expect(names.filter((name) => rights.onHostVolume(name, "mount-readonly"))).toEqual(["cache[0]"]);
});

test("for nodes and the operator, write includes read and deny wins", () => {
  expect(rightsOf('node { policy = "write" }').inArea("node", "read")).toBe(true);
  expect(rightsOf('node { policy = "read" }').inArea("node", "write")).toBe(false);
  expect(rightsOf('node { policy = "write" }', 'node { policy = "deny" }').inArea("node", "read")).toBe(false);
  expect(
    rightsOf('operator { policy = "write" }', 'operator { capabilities = ["deny"] }').inArea("operator", "read"),
  ).toBe(false);
});

test("only loopback may be bound without a root secret", () => {
  for (const address of ["127.0.0.1", "127.8.0.1", "::1"]) expect(() => checkBindAddress(address, null)).not.toThrow();
  for (const address of ["0.0.0.0", "::", "192.0.2.1"]) {
    expect(() => checkBindAddress(address, null)).toThrow(/DROVER_ROOT_SECRET/);
    expect(() => checkBindAddress(address, "a secret")).not.toThrow();
  }
});
