import { expect, test } from "vitest";
import { parsePolicy } from "../../src/hcl/policy/parse-policy.ts";

const RULES = {
  namespaces: [
    {
      name: "web-*",
      policy: "read",
      capabilities: ["read-logs"],
      variables: [{ path: "shop/*", capabilities: ["read", "list"] }],
    },
    { name: "secret", policy: "deny", capabilities: [], variables: [] },
  ],
  nodePools: [{ name: "gpu", capabilities: ["delete"] }],
  hostVolumes: [{ name: "*", policy: "write", capabilities: [] }],
  node: "read",
  agent: "deny",
  operator: "read",
  operatorCapabilities: ["snapshot-save"],
  quota: "write",
  plugin: "list",
};

test("a policy in HCL", () => {
  const source = `
    namespace "web-*" {
      policy       = "read" # and logs
      capabilities = ["read-logs",]
      variables {
        path "shop/*" { capabilities = ["read", "list"] }
      }
    }
    namespace secret
    { "policy" = "deny" }
    node_pool "gpu" { capabilities = ["delete"] } host_volume "*" { policy = "write" }
    node = { policy = "read" }
    agent { policy = "deny", }
    operator { policy = "read" capabilities = ["snapshot-save"] }
    quota { policy = "write" }
    plugin { policy = "list" }`;
  expect(parsePolicy(source)).toEqual(RULES);
  expect(parsePolicy(`\uFEFF${source.replaceAll("\n", "\r\n")}`)).toEqual(RULES);
});

test("a policy in JSON, with blocks as objects or as lists", () => {
  const web = {
    policy: "read",
    capabilities: ["read-logs"],
    variables: { path: { "shop/*": { capabilities: ["read", "list"] } } },
  };
  const policy = {
    namespace: { "web-*": web, secret: { policy: "deny" } },
    node_pool: [{ gpu: [{ capabilities: ["delete"] }] }],
    host_volume: { "*": { policy: "write" } },
    node: [{ policy: "read" }],
    agent: { policy: "deny" },
    operator: { policy: "read", capabilities: ["snapshot-save"] },
    quota: { policy: "write" },
    plugin: { policy: "list" },
  };
  expect(parsePolicy(JSON.stringify(policy))).toEqual(RULES);
});

test("a namespace rule with no label is for the default namespace", () => {
  expect(parsePolicy('namespace { policy = "scale" }').namespaces).toMatchObject([
    { name: "default", policy: "scale" },
  ]);
});

test.each([
  ["", "no rules"],
  ['namespce "a" { policy = "deny" }', 'Did you mean "namespace"?'],
  ['namespace "a" { polcy = "deny" }', 'Did you mean "policy"?'],
  ['namespace "a" { capabilities = ["submit-jobs"] }', 'Did you mean "submit-job"?'],
  ['namespace "a" { capabilities = "deny" }', "Expected a list"],
  ['namespace "a b" { policy = "read" }', "not a valid name"],
  ['namespace "a" { variables { path "/a" { capabilities = ["read"] } } }', 'no leading "/"'],
  ['namespace "a" { variables {} }', 'needs a "path"'],
  ['node { policy = "scale" }', "Use one of: deny, read, write."],
  ['node { policy = "deny" } node { policy = "write" }', 'only one "node"'],
  ['{"node": {"policy": "deny", "policy": "write"}}', "set twice"],
  ['host_volume { policy = "read" }', "takes one label"],
])("%j is refused", (source, message) => {
  expect(() => parsePolicy(source)).toThrow(message);
});
