// A region with something of everything in it, and for each route a request that gets as far as its handler.
import { NODE_CREDENTIAL_PREFIX, newSecret, nodeIdOf } from "../../../src/model/acl/secrets.ts";
import { JOIN_TOKEN_HEADER } from "../../../src/model/protocol/registration.ts";
import type { Cluster, Json } from "../../support/cluster.ts";

const SECOND = 1e9;
const JOB_FILE = 'job "web" {\n group "g" {\n task "t" {\n driver = "docker"\n config { image = "a" }\n }\n }\n}';

function richJob(cluster: Cluster) {
  const Checks = [{ Type: "http", Path: "/", Interval: 10 * SECOND, Timeout: SECOND }];
  const group = {
    Constraints: [{ LTarget: "${attr.kernel.name}", Operand: "regexp", RTarget: "^lin" }],
    Affinities: [{ LTarget: "${attr.version}", Operand: "version", RTarget: ">= 1", Weight: 10 }],
    Spreads: [{ Attribute: "${node.datacenter}", Weight: 10, SpreadTarget: [{ Value: "dc1", Percent: 50 }] }],
    Networks: [{ DynamicPorts: [{ Label: "http" }], ReservedPorts: [{ Label: "admin", Value: 8000 }] }],
    Services: [{ Name: "web", Provider: "nomad", PortLabel: "http", Tags: ["a"], Checks }],
    EphemeralDisk: { SizeMB: 100, Migrate: true },
    ReschedulePolicy: { Unlimited: true, Delay: 600 * SECOND, DelayFunction: "constant" },
    Scaling: { Min: 0, Max: 5 },
  };
  const task = { Env: { A: "b" }, Templates: [{ EmbeddedTmpl: "a", DestPath: "local/a" }], Identity: { Env: true } };
  return cluster.job({ group, task, job: { Meta: { a: "b" }, Datacenters: ["dc*"], Priority: 50 } });
}

function fingerprintOf(id: string) {
  return {
    ...{ id, name: "scripted", datacenter: "dc1", pool: "default", nodeClass: "", address: "127.0.0.1" },
    ...{ attributes: { "kernel.name": "linux" }, staticMeta: { rack: "a" }, hostNetworks: {}, hostVolumes: {} },
    drivers: { raw_exec: { healthy: true, description: "" } },
    capacity: { cpuMhz: 4000, memoryMb: 8000, diskMb: 100_000, cores: 4 },
    reserved: { cpuMhz: 0, memoryMb: 0, diskMb: 0, ports: [22] },
  };
}

export async function setStage(cluster: Cluster) {
  const credential = newSecret(NODE_CREDENTIAL_PREFIX);
  const node = nodeIdOf(credential);
  const joinToken = await cluster.api("/drover/v1/join-tokens", {}, "POST");
  const nodeHeaders = { "X-Nomad-Token": credential, [JOIN_TOKEN_HEADER]: joinToken.Secret };
  const registration = { method: "POST", headers: nodeHeaders, body: JSON.stringify(fingerprintOf(node)) };
  await (await fetch(`${cluster.url}/drover/v1/agent/${node}/register`, registration)).json();

  const Job = richJob(cluster);
  const periodic = { Periodic: { Spec: "0 0 1 1 *", TimeZone: "Europe/Paris" } };
  const policy = { Name: "team", Rules: 'namespace "default" { policy = "read" }' };
  const token = { Name: "a", Type: "client", Policies: ["team"], ExpirationTTL: "10h" };
  const { EvalID } = await cluster.api("/v1/jobs", { Job });
  await cluster.submit({ id: "launcher", type: "batch", job: { ParameterizedJob: { MetaOptional: ["a"] } } });
  await cluster.submit({ id: "yearly", type: "batch", job: periodic });
  await cluster.api("/v1/var/team", { Items: { a: "b" } });
  await cluster.api("/v1/namespace/team", { Name: "team" });
  await cluster.api("/v1/quota/team", { Name: "team" });
  await cluster.api("/v1/node/pool/team", { Name: "team" });
  await cluster.api("/v1/acl/policy/team", policy);
  const { AccessorID } = await cluster.api("/v1/acl/token", token);
  const [{ ID: alloc }] = await cluster.allocations();
  const { ID: deployment } = await cluster.api("/v1/job/app/deployment");

  /** The first pattern that a path matches gives its `{id}`. */
  const ids = [
    [/dispatch$|retry$/, "launcher"],
    [/periodic/, "yearly"],
    [/\/job\//, "app"],
    [/deployment/, deployment],
    [/evaluation/, EvalID],
    [/\/node\//, node],
    [/join-tokens/, joinToken.ID],
    [/acl\/token/, AccessorID],
    [/./, alloc],
  ];
  const Submission = { Source: JOB_FILE, Format: "hcl2", VariableFlags: { a: "b" } };
  const volume = { ID: "", Namespace: "", Name: "data", PluginID: "zfs", NodeID: node, HostPath: "/data" };
  const selection = { NodeIDs: [node], Selector: { Pool: "default", Meta: { rack: "a" } } };
  /** Where the example that a schema gives would be refused before any of its faults could matter. */
  const bodies: [RegExp, (example: Json) => Json][] = [
    [/^\/v1\/jobs$/, () => ({ Job, Submission, PreserveCounts: true, EvalPriority: 5 })],
    [/^\/v1\/job\/\{id\}$/, () => ({ Job: cluster.job({ id: "yearly", type: "batch", job: periodic }) })],
    [/plan$|validate/, (example) => ({ Job: { ...Job, Priority: 60 }, ...("Diff" in example && { Diff: true }) })],
    [/parse$/, () => ({ JobHCL: JOB_FILE, Variables: "", Canonicalize: true })],
    [/^\/drover.*dispatch$/, (example) => ({ ...example, Rows: [{ ...example.Rows[0], Payload: "YQ==" }] })],
    [/dispatch$/, (example) => ({ ...example, Payload: "YQ==" })],
    [/scale$/, (example) => ({ ...example, Target: { Group: "main" }, JobModifyIndex: 0 })],
    [/revert$|stable$/, () => ({ JobVersion: 0 })],
    [/allocation-health/, () => ({ HealthyAllocationIDs: [alloc] })],
    [/volume\/host/, (example) => ({ Volume: { ...example.Volume, ...volume } })],
    [/register$/, () => fingerprintOf(node)],
    [/report$/, ({ reports: [report] }) => ({ reports: [{ ...report, id: alloc, status: "running" }] })],
    [/lookup$|identity$/, (example) => ({ ...example, allocId: alloc, task: "main", name: "" })],
    [/\/nodes\//, (example) => ({ ...example, ...selection })],
    [/metadata$/, (example) => ({ ...example, NodeID: node })],
    [/\/var\//, (example) => ({ ...example, Namespace: "default" })],
    [/namespace|pool|quota/, (example) => ({ ...example, Name: "team" })],
    [/acl\/policy/, () => ({ ...policy, JobACL: { Namespace: "default", JobID: "app" } })],
    [/acl\/token/, () => token],
    [/join-tokens/, () => ({ Pool: "team", TTL: "1h" })],
    [/records$/, () => ({ Offset: 0, Entries: [entry("job", { jobId: "a" }), entry("variable", { path: "a" })] })],
  ];
  return {
    nodeHeaders,
    node,
    parameters: (path: string) => {
      const name = path.startsWith("/v1/service/") ? "web" : "team";
      const id = ids.find(([pattern]) => pattern.test(path))[1];
      return { id, name, path: "team", nodeId: node, allocId: alloc, relayId: alloc, number: "1" };
    },
    bodyFor: (path: string, example: Json) => bodies.find(([pattern]) => pattern.test(path))?.[1](example) ?? example,
  };
}

function entry(kind: string, fields: object) {
  const body = JSON.stringify({ namespace: "default", ...fields, createIndex: 1, modifyIndex: 1 });
  return { kind, body, details: '[["a","b"]]' };
}
