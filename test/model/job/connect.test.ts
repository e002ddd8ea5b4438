import { expect, test } from "vitest";
import { admitJob, checkJob } from "../../../src/model/job/admit.ts";
import { restartReason } from "../../../src/model/job/field-classes.ts";
import { SECOND, writtenJob } from "./written-job.ts";

const BRIDGE = { Mode: "bridge", DynamicPorts: [{ Label: "http", To: 80 }] };
const DB = { DestinationName: "db", LocalBindPort: 5432 };
const CHECK = { Type: "http", Path: "/health", Interval: SECOND, Timeout: SECOND };

const service = (fields: object, network: object = BRIDGE) => {
  const Services = [{ Name: "api", PortLabel: "8080", Connect: { SidecarService: {} }, ...fields }];
  return writtenJob({ group: { Networks: [network], Services } });
};
const connect = (fields: object) => service({ Connect: { SidecarService: {}, ...fields } });
const proxy = (fields: object) => connect({ SidecarService: { Proxy: fields } });
const upstream = (fields: object) => proxy({ Upstreams: [{ ...DB, ...fields }] });
const check = (fields: object) => service({ Checks: [{ ...CHECK, ...fields }] });

test.each([
  ["Gateway: gateways are not supported; for ingress", connect({ Gateway: {} })],
  ["Native: native integration is not supported; use a sidecar_service", connect({ Native: true })],
  ["TransparentProxy: transparent proxying is not supported; list", proxy({ TransparentProxy: {} })],
  ["Proxy.Config: Envoy's own settings", proxy({ Config: { protocol: "http" } })],
  ["Upstreams[0].Config: Envoy's own settings", upstream({ Config: { connect_timeout_ms: 5 } })],
  ["MeshGateway.Mode: mesh gateways", upstream({ MeshGateway: { Mode: "local" } })],
  ["DestinationPeer: an upstream is always", upstream({ DestinationPeer: "far" })],
  ["LocalBindSocketPath: an upstream cannot", upstream({ LocalBindSocketPath: "/s" })],
  ["SidecarTask.Config: cannot be set", connect({ SidecarTask: { Config: { image: "envoy" } } })],
  ["Resources.Cores: cannot be set", connect({ SidecarTask: { Resources: { Cores: 1 } } })],
  ["Connect: needs a sidecar_service", service({ Connect: {} })],
  ['needs a network with Mode "bridge"', service({}, { Mode: "host" })],
  ["only for a group's service", writtenJob({ task: { Services: [{ Connect: { SidecarService: {} } }] } })],
  ["Name: with a sidecar, it must be known", service({ Name: "api-${NOMAD_ALLOC_INDEX}" })],
  ["is not the name of a service", upstream({ DestinationName: "db ssl" })],
  ["must be a loopback address", upstream({ LocalBindAddress: "0.0.0.0" })],
  ["must be a loopback address", proxy({ LocalServiceAddress: "127.0.0.1\nbind :1" })],
  ['"127.0.0.1:5432" appears more than once', proxy({ Upstreams: [DB, { ...DB, DestinationName: "other" }] })],
  ['network "8080" appears more than once', upstream({ LocalBindPort: 8080 })],
  ['Port: no network defines a port "mesh"', connect({ SidecarService: { Port: "mesh" } })],
  ["ListenerPort: no network", proxy({ Expose: { Paths: [{ Path: "/m", LocalPathPort: 1, ListenerPort: "m" }] } })],
  ["closed to all but the sidecar", check({})],
  ["only for http and grpc checks", check({ Type: "tcp", Expose: true })],
  ["Expose: needs a service with a sidecar_service", service({ Connect: null, Checks: [{ ...CHECK, Expose: true }] })],
])("refused: %s", (words, job) => {
  expect(checkJob(job).errors.join("\n")).toContain(words);
});

test("a sidecar and its exposed checks get dynamic ports, once", () => {
  const { job, warnings } = admitJob(service({ Name: "${NOMAD_JOB_NAME}-api", Checks: [{ ...CHECK, Expose: true }] }));
  const labels = job.TaskGroups[0].Networks[0].DynamicPorts.map(({ Label }) => Label);
  expect(labels).toEqual(["http", "connect-proxy-app-api", "connect-checks-app-api"]);
  expect(warnings).toEqual([]);
  expect(admitJob(JSON.parse(JSON.stringify(job))).job).toEqual(job);
});

test("a job without Connect has none of its fields", () => {
  const { job } = admitJob(service({ Connect: null, Checks: [{ ...CHECK, Expose: false }] }));
  expect(JSON.stringify(job)).not.toMatch(/Connect"|Expose/);
});

test("publishing a service's own port is warned of", () => {
  for (const PortLabel of ["http", "80"]) {
    expect(admitJob(service({ PortLabel, Checks: [CHECK] })).warnings).toEqual([
      expect.stringContaining("around the sidecar"),
    ]);
  }
});

test("a change of upstreams replaces the allocation, and one of tags does not", () => {
  const reason = (from: object, to: object) => restartReason(admitJob(from).job, admitJob(to).job, "web");
  expect(reason(upstream({}), upstream({ LocalBindPort: 1 }))).toBe('group "web": Connect changed');
  expect(reason(service({}), service({ PortLabel: "8081" }))).toBe('group "web": Connect changed');
  expect(reason(service({}), service({ Tags: ["new"] }))).toBeNull();
});
