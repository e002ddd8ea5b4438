import { createPrivateKey, X509Certificate } from "node:crypto";
import { afterAll, beforeAll, expect, test } from "vitest";
import { newCertificateRequest } from "../../src/agent/connect/certificate-request.ts";
import { CONNECT_ATTRIBUTE } from "../../src/model/job/sidecars.ts";
import { FIRST_KEY_ID } from "../../src/model/keyring.ts";
import { certificateRoute, certifiedHost } from "../../src/model/protocol/certificate.ts";
import { refusal, ScriptedNode } from "../api/scripted-node.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const INTENTIONS = "/drover/v1/intentions";

let cluster: Cluster;
let host: ScriptedNode;
let other: ScriptedNode;
let allocId: string;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "10m" });
  host = await ScriptedNode.join(cluster, "host", { attributes: { [CONNECT_ATTRIBUTE]: "2.6.12" } });
  other = await ScriptedNode.join(cluster, "other");
  const Services = [{ Name: "api", PortLabel: "80", Connect: { SidecarService: {} } }, { Name: "plain" }];
  await cluster.submit({ group: { Networks: [{ Mode: "bridge" }], Services } });
  ({ ID: allocId } = await until("it is placed", async () => (await cluster.allocations())[0]));
});
afterAll(() => cluster?.stop());

async function ask(node: ScriptedNode, changes = {}) {
  const { csr } = await newCertificateRequest();
  return cluster.request(certificateRoute(node.id), { allocId, service: "api", csr, ...changes }, "POST");
}

test("a certificate is for the node's key, names the service, and outlasts its renewal by two days", async () => {
  const { key, csr } = await newCertificateRequest();
  const reply = await (await ask(host, { csr })).json();
  const [leaf, root] = [new X509Certificate(reply.certificate), new X509Certificate(reply.root)];
  expect([leaf.verify(root.publicKey), leaf.checkPrivateKey(createPrivateKey(key)), leaf.ca]).toEqual([
    true,
    true,
    false,
  ]);
  expect(leaf.subject).toBe("OU=default\nCN=api");
  expect(leaf.subjectAltName).toBe(`DNS:${certifiedHost({ namespace: "default", name: "api" })}`);
  expect((Date.parse(leaf.validTo) - Date.now() - reply.renewInMs) / 3_600_000).toBeCloseTo(48, 0);
});

test("a snapshot carries the rules and the authority", async () => {
  const { root } = await (await ask(host)).json();
  const rule = await cluster.api(INTENTIONS, { Source: "*", Destination: "api", Action: "deny" });
  await cluster.exits(0, "snapshot", "save", "--no-encrypt", "saved");
  await cluster.api(`${INTENTIONS}?source=*&destination=api`, undefined, "DELETE");
  expect(await cluster.exits(0, "snapshot", "restore", "--yes", "saved")).toContain("default/* to default/api");
  expect(await cluster.api(INTENTIONS)).toEqual([rule]);
  expect((await (await ask(host)).json()).root).toBe(root);
});

test("sidecars that were certified before a rotation and after it trust each other", async () => {
  const before = await (await ask(host)).json();
  await cluster.api("/v1/operator/keyring/rotate", {});
  const after = await (await ask(host)).json();
  const rootsOf = ({ root }: Json) => root.split(/(?<=END CERTIFICATE-----)\n/).map((pem) => new X509Certificate(pem));
  const trusts = (peer: Json, { certificate }: Json) =>
    rootsOf(peer).some((root) => new X509Certificate(certificate).verify(root.publicKey));
  expect([trusts(before, after), trusts(after, before)]).toEqual([true, true]);
  expect(new Set(rootsOf(after).map(({ subject }) => subject)).size).toBe(2);

  const removeFirst = (query: string) =>
    cluster.request(`/v1/operator/keyring/key/${FIRST_KEY_ID}${query}`, undefined, "DELETE");
  expect(await refusal(removeFirst(""))).toMatch(/^409 .*a certificate for 1 running allocation/);
  expect((await removeFirst("?force=true")).status).toBe(200);
  const last = await (await ask(host)).json();
  expect([trusts(after, last), trusts(last, before)]).toEqual([true, false]);
});

test("a rule that makes no sense is refused", async () => {
  const put = (fields: object) =>
    refusal(cluster.request(INTENTIONS, { Source: "a", Destination: "b", Action: "deny", ...fields }));
  expect(await put({ Source: "web*" })).toMatch(/^400 .*Source: must be the name of a service/);
  expect(await put({ Action: "log" })).toMatch(/^400 .*Action: must be one of/);
  expect(await put({ Permissions: [{}] })).toMatch(/^400 .*Permissions/);
  expect(await refusal(cluster.request(`${INTENTIONS}?source=a&destination=b`, undefined, "DELETE"))).toMatch(/^404/);
});

test("only the node of a running sidecar gets one", async () => {
  expect(await refusal(ask(other))).toMatch(/^404 this node runs no such allocation/);
  expect(await refusal(ask(host, { service: "plain" }))).toMatch(/^404 sidecar not found/);
  expect(await refusal(ask(host, { csr: "text" }))).toMatch(/^400 .*not a certificate request/);
  await cluster.api("/v1/job/app", undefined, "DELETE");
  await until("it is refused", async () => {
    await host.obey();
    return (await ask(host)).status === 404;
  });
});
