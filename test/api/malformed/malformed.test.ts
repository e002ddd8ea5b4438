// Thousands of seeded, spoiled requests over every route that the server describes. SEED=n tries others.
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../../support/cluster.ts";
import { Dice, exampleOf, spoiled } from "./mutations.ts";
import { setStage } from "./stage.ts";

const SEED = Number(process.env.SEED ?? 1);
const ROOT_SECRET = "a-root-secret-for-this-test";
const PATIENCE = { timeout: 900_000 };

let cluster: Cluster;
let stage: Awaited<ReturnType<typeof setStage>>;
let operations: Json[];
let staged: Json;

beforeAll(async () => {
  cluster = await Cluster.start({ heartbeatTtl: "1h", rootSecret: ROOT_SECRET });
  stage = await setStage(cluster);
  const copy = await cluster.api("/drover/v1/snapshots", {}, "POST");
  staged = { ...copy, Entries: [], Disks: [] };
  while (staged.Entries.length < copy.Records) {
    const page = await cluster.api(`/drover/v1/snapshots/${copy.ID}/read`, { Offset: staged.Entries.length }, "POST");
    staged.Entries.push(...page.Entries);
  }
  const { paths } = await cluster.api("/drover/v1/openapi.json");
  operations = Object.entries(paths).flatMap(([path, item]) =>
    Object.entries(item)
      .filter(([method]) => method !== "post" || !item.put)
      .map(([method, operation]) => ({ path, method: method.toUpperCase(), ...operation })),
  );
});
afterAll(() => cluster?.stop());

/** Undoes the requests that were odd but valid. */
async function resetStage() {
  const { ID } = await cluster.api("/drover/v1/restores", {}, "POST");
  await cluster.api(`/drover/v1/restores/${ID}/records`, { Offset: 0, Entries: staged.Entries });
  await cluster.api(`/drover/v1/restores/${ID}/commit`, staged, "POST");
}

/** `fetch` would tidy a spoiled path. A reply that succeeds is not read to its end, as some have none. */
function send({ method, path, headers, body }: Json): Promise<{ status: number; text: string; index: number }> {
  return new Promise((resolve, reject) => {
    const sent = { "X-Nomad-Token": cluster.token, "Content-Length": Buffer.byteLength(body ?? ""), ...headers };
    const outgoing = request(cluster.url, { method, path, headers: sent, agent: false }, async (reply) => {
      const text = reply.statusCode < 400 ? "" : Buffer.concat(await reply.toArray().catch(() => [])).toString();
      reply.destroy();
      resolve({ status: reply.statusCode, text, index: Number(reply.headers["x-nomad-index"]) });
    });
    outgoing.on("error", reject).end(body);
  });
}

/** Every change moves the region's index, and this route asks the region itself. */
const regionIndex = async () => (await send({ method: "GET", path: "/v1/metrics" })).index;

async function settledIndex() {
  let [before, after] = [0, await regionIndex()];
  while (before !== after) [before, after] = [after, await regionIndex()];
  return after;
}

function spoiledRequest(dice: Dice, operation: Json, parameters: Record<string, string>, fixedQuery = {}) {
  const { method, path, requestBody } = operation;
  const valid = requestBody && stage.bodyFor(path, exampleOf(requestBody.content["application/json"].schema));
  const target = dice.pick(["path", "query", "query", "header", ...Array(valid ? 12 : 0).fill("body")]);
  const odd = () => (dice.below(5) === 0 ? dice.pick(["%", "%zz", "%ff%fe", "%00"]) : escaped(dice.oddText()));
  const query = { wait: "1ms", node_id: stage.node, upload: "a", ...fixedQuery };
  if (target === "query" || (target === "path" && !path.includes("{"))) {
    query[dice.pick(operation.parameters.filter((each) => each.in === "query")).name] = odd();
  }
  const headers = path.startsWith("/drover/v1/agent/") ? { ...stage.nodeHeaders } : {};
  if (path.endsWith("bootstrap")) headers["X-Nomad-Token"] = ROOT_SECRET;
  if (target === "header") headers[dice.pick(["X-Nomad-Token", "Authorization", "Content-Type", "Origin"])] = odd();

  const filled = path.replace(/\{(\w+)\}/g, (_, name) =>
    target === "path" && dice.below(3) > 0 ? odd() : parameters[name],
  );
  const search = Object.entries(query).map((pair) => pair.join("="));
  const body = valid && (target === "body" ? spoiled(dice, valid) : JSON.stringify(valid));
  return { method, path: `${filled}?${search.join("&")}`, headers, body };
}

function escaped(text: string) {
  return Buffer.from(text)
    .toString("latin1")
    .replace(/\W/g, (byte) => `%${Buffer.from(byte, "latin1").toString("hex")}`);
}

/** A job has far more ways to be wrong than any other body. */
function triesFor({ path, requestBody }: Json) {
  if (/^\/v1\/jobs$|plan$/.test(path) && requestBody) return 250;
  return requestBody ? 40 : 8;
}

function faultOf(sent: Json, status: number, text: string) {
  return `${sent.method} ${sent.path.slice(0, 200)} ${String(sent.body ?? "").slice(0, 2000)} -> ${status} ${text}`;
}

async function parametersFor(path: string) {
  const [, transfers] = path.match(/^(\/drover\/v1\/(?:snapshots|restores))\/\{id\}/) ?? [];
  return { ...stage.parameters(path), ...(transfers && { id: (await cluster.api(transfers, {}, "POST")).ID }) };
}

const needsAgent = ({ path }: Json) => /^\/v1\/client\/(?!metadata)/.test(path);

test(`none gets a 5xx, and none that is refused changes anything (seed ${SEED})`, PATIENCE, async () => {
  const dice = new Dice(SEED);
  const faults: string[] = [];
  const statuses: number[] = [];
  let index = await settledIndex();
  for (const operation of operations.filter((each) => !needsAgent(each))) {
    const parameters = await parametersFor(operation.path);
    // The history has recorded the snapshot that was made for it.
    if (operation.path.includes("/snapshots/")) index = await settledIndex();
    const startIndex = index;
    for (let tries = triesFor(operation); tries > 0; tries--) {
      const sent = spoiledRequest(dice, operation, parameters);
      const { status, text } = await send(sent);
      statuses.push(status);
      if (status >= 500) faults.push(faultOf(sent, status, text));
      if (operation.method === "GET") continue;
      if (status >= 400 && (await regionIndex()) !== index) faults.push(faultOf(sent, status, "changed the region"));
      if (status < 400 || faults.length > 0) index = await settledIndex();
    }
    if (operation.method === "GET" && (await regionIndex()) !== index)
      faults.push(`${operation.path} changed the region`);
    if (index === startIndex) continue;
    await resetStage();
    index = await settledIndex();
  }

  expect(faults).toEqual([]);
  expect(cluster.program("server").stderr).not.toMatch(/region global:/);
  expect(statuses.filter((status) => status >= 400).length).toBeGreaterThan(1500);
  expect(statuses.filter((status) => status < 400).length).toBeGreaterThan(300);
});

test(`none that is relayed to a real agent gets a 5xx, or ends the agent (seed ${SEED})`, PATIENCE, async () => {
  await cluster.startAgent({ name: "real", pool: "real" });
  await cluster.submit({ id: "real", job: { NodePool: "real" } });
  const [{ allocId }] = await cluster.runsOn(["real"], "real");
  const query = {
    node_id: (await cluster.node("real")).ID,
    task: "main",
    type: "stdout",
    path: "alloc/logs/main.stdout.0",
  };

  const dice = new Dice(SEED);
  const faults: string[] = [];
  for (const operation of operations.filter(needsAgent)) {
    for (let tries = 30; tries > 0; tries--) {
      const sent = spoiledRequest(dice, operation, { id: allocId }, query);
      const { status, text } = await send(sent);
      if (status >= 500) faults.push(faultOf(sent, status, text));
    }
  }
  expect(faults).toEqual([]);
  expect(cluster.program("real").running).toBe(true);
});
