import { afterAll, beforeEach, expect, test } from "vitest";
import { derive } from "../../src/model/derived-version.ts";
import { DROVER } from "../../src/model/history.ts";
import { firstKeyList } from "../../src/model/keyring.ts";
import { keyOf } from "../../src/model/records.ts";
import type { RecordStore } from "../../src/store/contract.ts";
import { openStore } from "../../src/store/d1-store.ts";
import { LAYOUTS } from "../../src/store/layouts.ts";
import { pageStatement } from "../../src/store/page-query.ts";
import { RecordReader } from "../../src/store/reader.ts";
import { bind, readRows } from "../../src/store/statements.ts";
import { Transfer } from "../../src/store/transfers.ts";
import { changeStatements } from "../../src/store/write-changes.ts";
import { jobSpec } from "../region/world.ts";
import { LocalD1 } from "./local-d1.ts";

const d1 = new LocalD1(43);
let db: D1Database;
let store: RecordStore;
let index = 0;

beforeEach(async () => {
  db = await d1.fresh();
  store = openStore(db);
  index = await store.takeFence("first");
});

afterAll(() => d1.runtime.dispose());

const owner = { namespace: "default", jobId: "web" };
const change = (kind, record, rest = {}) => ({ kind, key: keyOf(kind, record), record, deleted: false, ...rest });
const alloc = (id, fields = {}, rest = {}) =>
  change("allocation", { ...owner, id, nodeId: "n", versionId: 1, modifiedAtMs: 10, ...fields }, rest);
const version = (id, fields = {}, rest = {}) =>
  change("version", { ...owner, id, version: id, submittedAtMs: 10, ...fields }, rest);
const job = (fields) =>
  change("job", { ...owner, createIndex: 1, stableVersionId: null, deploymentId: null, ...fields });
const next = (changes, rest = {}) => ({
  afterIndex: index,
  index: index + 1,
  token: crypto.randomUUID(),
  changes,
  ...rest,
});
const readerOn = (database, start = async () => {}) =>
  new RecordReader((queries) => readRows(database, queries), start);
const reader = () => readerOn(db);
const keysOf = async (kind, selection) => (await reader().all(kind, selection)).map((row) => keyOf(kind, row.record));

async function commit(changes, rest = {}) {
  const sent = next(changes, rest);
  expect(await store.commit(sent)).toMatchObject({ status: "landed" });
  index = sent.index;
}

async function loadedKeys() {
  const keys = {};
  await store.load((kind, record) => {
    keys[kind] = [...(keys[kind] ?? []), keyOf(kind, record)];
  });
  return keys;
}

test("a new writer's fence shuts out the old one, whose changes are not stored", async () => {
  expect(await openStore(db).takeFence("second")).toBe(index + 1);
  for (const stale of [next([alloc("a")]), next([alloc("a")], { index: index + 5 })]) {
    expect(await store.commit(stale)).toMatchObject({ status: "refused", cause: expect.stringContaining("fence") });
  }
  expect(await keysOf("allocation")).toEqual([]);
});

test("a commit that is sent again is known by its token, and is not applied twice", async () => {
  const first = next([alloc("a", { score: 1 })], { index: index + 3 });
  await store.commit(first);
  index = first.index;
  await commit([alloc("a", { score: 2 })]);
  expect(await store.commit(first)).toMatchObject({ status: "landed" });
  expect(await reader().get("allocation", "a")).toMatchObject({ score: 2 });
});

test("a lost request is unknown, a lost reply has landed, and a failed statement undoes the whole commit", async () => {
  const losingOnce = (send) => {
    let lost = false;
    const batch = async (statements) => {
      if (lost) return db.batch(statements);
      lost = true;
      if (send) await db.batch(statements);
      throw new Error("Network connection lost.");
    };
    return openStore({ prepare: (text) => db.prepare(text), batch });
  };
  const broken = next([job({}), alloc("a", { nodeId: null })]);
  expect(await store.commit(broken)).toMatchObject({ status: "refused", cause: expect.stringContaining("node_id") });
  expect(await keysOf("job")).toEqual([]);

  const sent = next([alloc("a")]);
  expect(await losingOnce(false).commit(sent)).toMatchObject({ status: "unknown" });
  expect(await losingOnce(true).commit(sent)).toMatchObject({ status: "landed" });
});

test.each([
  ["alone", []],
  ["among others", [alloc("other")]],
])("a record written %s comes back as it went in, and its details stay until replaced", async (_, others) => {
  const awkward = JSON.parse('{"__proto__":"\\u0000\\ud800 é 😀 \\" \\\\","time":1798227529961,"score":1e-7}');
  await commit([alloc("a", { awkward }, { details: JSON.stringify(awkward) }), ...others]);
  await commit([alloc("a", { awkward, score: 2 }), ...others]);
  const row = await reader().getWithDetails("allocation", "a");
  expect(JSON.stringify(row.record.awkward)).toBe(JSON.stringify(awkward));
  expect(row).toMatchObject({ record: { score: 2 }, details: JSON.stringify(awkward) });

  await commit([alloc("a", {}, { deleted: true })]);
  expect(await reader().get("allocation", "a")).toBeNull();
});

test("the largest job version fits beside its source, and several load", async () => {
  const details = JSON.stringify({ Source: '"'.repeat(445_000) });
  const ids = [1, 2, 3, 4, 5];
  await commit(ids.map((id) => version(id, { spec: "é".repeat(499_000) }, { details })));
  await commit(ids.map((id) => alloc(`a${id}`, { versionId: id })));
  expect((await reader().getWithDetails("version", "3")).details).toBe(details);
  expect((await loadedKeys()).version.sort()).toEqual(["1", "2", "3", "4", "5"]);
});

test("more rows than a statement or a page holds are all stored, loaded and listed in order", async () => {
  const ids = Array.from({ length: LAYOUTS.allocation.pageRows * 5 + 7 }, () => crypto.randomUUID());
  await commit(ids.map((id) => alloc(id)));
  await commit([alloc(ids[0], { score: 1 })]);
  expect((await loadedKeys()).allocation).toEqual(ids);
  expect(await keysOf("allocation", { job: owner, order: "creation", reverse: true })).toEqual(ids.toReversed());
  expect(await keysOf("allocation")).toEqual(ids.toSorted());
});

test("a node's allocations are found without reading the others, however far apart they are stored", async () => {
  const ids = Array.from({ length: 9000 }, (_, number) => `a${number}`);
  await commit(ids.map((id, number) => alloc(id, { nodeId: number % 4499 === 0 ? "wanted" : `n${number % 50}` })));
  await db.prepare("UPDATE allocations SET seq = 900000000 WHERE key = 'a8999'").run();
  await commit([alloc("late", { nodeId: "wanted" })]);

  const expected = ["a0", "a4499", "a8998", "late"];
  for (const variant of [{}, { order: "creation" }, { order: "creation", from: "1" }, { fields: { jobId: "web" } }]) {
    const selection = { nodeId: "wanted", ...variant };
    expect(await keysOf("allocation", { ...selection, pageRows: 3 })).toEqual(expected);
    expect(await keysOf("allocation", { ...selection, reverse: true, from: undefined })).toEqual(expected.toReversed());
    const { meta } = await bind(db, pageStatement("allocation", selection, null, 100)).all();
    expect(meta.rows_read).toBeLessThan(50);
  }
});

test("a prefix is plain text", async () => {
  await commit(["a%b", "a_b", "aXb", "A%b", "a%😀"].map((jobId) => job({ jobId })));
  expect(await keysOf("job", { namePrefix: "a%" })).toEqual(["default/a%b", "default/a%😀"]);
});

async function storeRetired() {
  const evaluation = (id, status, modifiedAtMs) => change("evaluation", { ...owner, id, status, modifiedAtMs });
  const deployment = (id, modifiedAtMs) => change("deployment", { ...owner, id, modifiedAtMs });
  await commit([
    job({ createIndex: 2, version: 12, versionId: 12, stableVersionId: 2, deploymentId: "latest" }),
    job({ jobId: "bare", version: 0, versionId: 99 }),
    version(1, { version: 11 }),
    ...[2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12].map((id) => version(id)),
    version(50, { jobId: "purged" }),
    alloc("live", { versionId: 3 }),
    alloc("old", { versionId: 4, retired: true }),
    alloc("recent", { versionId: 5, retired: true, modifiedAtMs: 11 }),
    ...[evaluation("blocked", "blocked", 1), evaluation("old", "complete", 10), evaluation("recent", "complete", 11)],
    ...[deployment("latest", 1), deployment("old", 10), deployment("recent", 11)],
  ]);
}

test("a load leaves retired records out", async () => {
  await storeRetired();
  const { allocation, evaluation, deployment, version } = await loadedKeys();
  expect([allocation, evaluation, deployment]).toEqual([["live"], ["blocked"], ["latest"]]);
  expect(version.sort()).toEqual(["12", "2", "3"]);
});

test("retired records go a thousand rows at a time, and commits land in between", async () => {
  await commit(
    Array.from({ length: 5000 }, (_, number) => alloc(`a${number}`, { retired: number % 2 === 0 || undefined })),
  );
  const left = [];
  for await (const _batch of store.deleteRetired(10)) {
    left.push((await keysOf("allocation")).length);
    await commit([]);
  }
  expect([...left, (await keysOf("allocation")).length]).toEqual([4000, 3000, 2500]);
});

test("collection deletes old retired records, and spares what is live, recent, referred to or among the last six", async () => {
  await storeRetired();
  for await (const _batch of store.deleteRetired(10));
  expect(await keysOf("allocation")).toEqual(["live", "recent"]);
  expect(await keysOf("evaluation")).toEqual(["blocked", "recent"]);
  expect(await keysOf("deployment")).toEqual(["latest", "recent"]);
  expect(await keysOf("version")).toEqual(["10", "11", "12", "2", "3", "5", "7", "8", "9"]);
});

test("a batch job's own records are kept longer, while the job exists and the rows are among the latest", async () => {
  const retired = (id, fields) => [
    alloc(id, { retired: true, createIndex: 5, ...fields }),
    change("evaluation", { ...owner, id, status: "complete", modifiedAtMs: 10, createIndex: 5, ...fields }),
  ];
  await commit([
    ...[job({ type: "batch", createIndex: 5 }), job({ jobId: "service", type: "service" })],
    ...[...retired("kept", {}), ...retired("old", { modifiedAtMs: 5 }), ...retired("purged", { createIndex: 4 })],
    ...[...retired("service", { jobId: "service" }), ...retired("collected", { jobId: "gone" })],
  ]);
  for await (const _batch of store.deleteRetired(10, 5));
  expect([await keysOf("allocation"), await keysOf("evaluation")]).toEqual([["kept"], ["kept"]]);

  await commit(retired("latest", {}));
  await db.prepare("UPDATE allocations SET seq = seq + 200000 WHERE key = 'latest'").run();
  for await (const _batch of store.deleteRetired(10, 5));
  expect([await keysOf("allocation"), await keysOf("evaluation")]).toEqual([["latest"], ["kept", "latest"]]);
});

const SPEC = jobSpec({ id: "web" });

/** A child's version, or with `jobId` "web" one of the job's own. */
function derived(id, baseId, { jobId = `web/${id}`, ...fields } = {}) {
  return version(id, { jobId, ...fields, ...derive({ id: baseId, spec: SPEC }, { ...SPEC, ID: jobId }) });
}

async function deleteRetired() {
  for await (const _batch of store.deleteRetired(10));
}

test("a derived version is read whole, with one more query a page", async () => {
  await commit([derived(3, 1), derived(4, 2), version(1, { spec: SPEC }), version(2, { spec: SPEC })]);
  expect(await db.prepare("SELECT body FROM versions WHERE key = '3'").first("body")).not.toContain("TaskGroups");
  expect((await reader().get("version", "3")).spec).toEqual({ ...SPEC, ID: "web/3" });

  let queries = 0;
  const prepare = (text) => {
    if (text.includes('"versions"')) queries++;
    return db.prepare(text);
  };
  const counting = readerOn({ prepare, batch: (statements) => db.batch(statements) });
  const specs = [...(await counting.getMany("version", ["3", "4"])).values()].map(({ spec }) => spec);
  expect(specs).toEqual(["web/3", "web/4"].map((ID) => ({ ...SPEC, ID })));
  expect(queries).toBe(2);
});

test("a base is loaded and kept for as long as what is derived from it, though its own job is gone", async () => {
  const child = job({ jobId: "web/4", createIndex: 4, version: 0, versionId: 4 });
  const retired = alloc("recent", { jobId: "web/5", versionId: 5, retired: true, modifiedAtMs: 11 });
  const bases = [1, 2, 3].map((id) => version(id, { spec: SPEC }));
  await commit([child, retired, derived(4, 1), derived(5, 2), derived(6, 3), ...bases]);

  const loaded = new Map();
  await store.load((kind, record) => kind === "version" && loaded.set(record.id, record));
  expect([...loaded.keys()].sort()).toEqual([1, 4]);
  expect(loaded.get(4).spec.TaskGroups).toBe(loaded.get(1).spec.TaskGroups);

  await deleteRetired();
  expect(await keysOf("version")).toEqual(["1", "2", "4", "5"]);
  await commit([{ ...child, deleted: true }, version(5, { jobId: "web/5", spec: SPEC })]);
  await deleteRetired();
  expect((await db.prepare("SELECT key FROM versions").raw()).flat()).toEqual(["5"]);
});

test("a derived version whose base is missing is left out, and the rest is loaded", async () => {
  await commit([derived(2, 1), version(3), alloc("a", { versionId: 2 }), alloc("b", { versionId: 3 })]);
  expect((await loadedKeys()).version).toEqual(["3"]);
  expect(await keysOf("version")).toEqual(["3"]);
});

test("scalings do not use up the six versions that a job keeps", async () => {
  const submitted = [1, 2, 3, 4, 5, 6, 7].map((id) => version(id, { spec: SPEC }));
  const scalings = Array.from({ length: 20 }, (_, turn) => derived(8 + turn, 7, { jobId: "web", scaled: true }));
  await commit([job({ version: 27, versionId: 27 }), ...submitted, ...scalings]);
  await deleteRetired();
  expect(await keysOf("version", { scaled: false })).toEqual(["2", "3", "4", "5", "6", "7"]);
  expect(await keysOf("version", { scaled: true })).toEqual(["22", "23", "24", "25", "26", "27"]);
});

const shelved = (jobId, id, shelving, more = {}) => [
  job({ jobId, versionId: id, createIndex: id, version: 0, shelved: { bytes: 1, ...shelving } }),
  version(id, { jobId, version: 0, derivation: { baseId: 1, fields: {} }, ...more }),
];
const idsIn = ({ jobs, versions, allocations }) => [
  jobs.map(({ jobId }) => jobId),
  versions.map(({ id }) => id).sort(),
  allocations.map(({ id }) => id),
];

test("shelved children are not loaded or swept, and are read in order, by key and by token", async () => {
  await commit([
    version(1, { spec: jobSpec() }),
    ...shelved("web/late", 3, { shelf: "waiting/1/50", turn: 3, token: "t" }),
    ...shelved("web/early", 2, { shelf: "waiting/1/50", turn: 2 }),
    ...shelved("web/done", 4, { shelf: "finished/default", turn: 10 }),
    alloc("holder", { jobId: "web/done", versionId: 4, shelved: true }),
    alloc("replaced", { jobId: "web/done", versionId: 4, retired: true }),
    alloc("orphan", { jobId: "web/gone", shelved: true }),
  ]);
  expect(await loadedKeys()).toEqual({});
  expect(await keysOf("job", { unshelved: true })).toEqual([]);
  for await (const _batch of store.deleteRetired(100));
  expect(await keysOf("allocation")).toEqual(["holder"]);

  const front = (most) => store.readFront({ shelf: "waiting/1/50", most, whole: true });
  expect(idsIn(await front(1))).toEqual([["web/early"], [1, 2], []]);
  expect(idsIn(await front(5))).toEqual([["web/early", "web/late"], [1, 2, 3], []]);
  const named = await store.readNamed({ keys: ["default/web/done", "default/none"], tokens: ["t", "other"] });
  expect(idsIn(named)).toEqual([["web/done", "web/late"], [1, 4], ["holder"]]);
});

test("a shelf's reads are cut by bytes, which count its children's bases and allocations", async () => {
  const bulk = "x".repeat(900_000);
  const numbers = Array.from({ length: 8 }, (_, number) => number);
  for (const number of numbers) {
    const derivation = { baseId: 100 + number, fields: {} };
    await commit([
      version(100 + number, { spec: { bulk } }),
      ...shelved(`web/${number}`, 200 + number, { shelf: "bases", turn: number }, { derivation }),
      ...shelved(`web/ran${number}`, 300 + number, { shelf: "allocations", turn: number }),
      alloc(`a${number}`, { jobId: `web/ran${number}`, versionId: 300 + number, shelved: true, bulk }),
    ]);
  }
  let longestReply = 0;
  const measured = async (statement) => {
    const rows = await statement.raw();
    longestReply = Math.max(longestReply, JSON.stringify(rows).length);
    return rows;
  };
  const prepare = (text) => ({ bind: (...values) => ({ raw: () => measured(db.prepare(text).bind(...values)) }) });
  const watched = openStore({ prepare });
  const countsIn = (found) => idsIn(found).map(({ length }) => length);
  const front = async (shelf) => countsIn(await watched.readFront({ shelf, most: 100, whole: true }));
  expect(await front("bases")).toEqual([5, 10, 0]);
  expect(await front("allocations")).toEqual([5, 5, 5]);
  const keys = numbers.flatMap((number) => [`default/web/${number}`, `default/web/ran${number}`]);
  expect(countsIn(await watched.readNamed({ keys, tokens: [] }))).toEqual([16, 24, 8]);
  expect(longestReply).toBeLessThan(5_000_000);
});

test("a load, a shelf's reads and a list of parents read no more rows beside thousands of shelved children", async () => {
  const children = Array.from({ length: 2000 }, (_, number) => [
    ...shelved(`web/${number}`, number + 2, { shelf: "finished/default", turn: number, token: `t${number}` }),
    alloc(`a${number}`, { jobId: `web/${number}`, versionId: number + 2, shelved: true }),
    change("evaluation", { ...owner, id: `e${number}`, status: "complete", modifiedAtMs: 10 }),
  ]);
  await commit([job({ versionId: 1 }), version(1, { spec: jobSpec() }), ...children.flat()]);
  const sent = [];
  const prepare = (text) => ({ bind: (...values) => sent[sent.push(db.prepare(text).bind(...values)) - 1] });
  const watched = openStore({ prepare });
  await watched.load(() => {});
  await watched.readFront({ shelf: "finished/default", most: 5, whole: true });
  await watched.readNamed({ keys: ["default/web/1500"], tokens: ["t1900"] });
  for (const selection of [{ keyPrefix: "default/web" }, { namePrefix: "web" }, { order: "creation", reverse: true }]) {
    bind({ prepare }, pageStatement("job", { ...selection, unshelved: true }, null, 20));
  }
  const results = await db.batch(sent);
  expect(results.map(({ meta }) => meta.rows_read).filter((rows) => rows > 100)).toEqual([]);
});

test.each([false, true])(
  "a search of many children reads a stretch at a time, and each row about once (reverse: %s)",
  async (reverse) => {
    const outcomeOf = (number) => ({ kind: number % 450 === 99 ? "failed" : "succeeded" });
    await commit(
      Array.from({ length: 1000 }, (_, number) => job({ jobId: `web/${1000 + number}`, outcome: outcomeOf(number) })),
    );
    const rowsRead = [];
    const counted = async (statement) => {
      const result = await statement.all();
      rowsRead.push(result.meta.rows_read);
      return result;
    };
    const prepare = (text) => ({ bind: (...values) => ({ all: () => counted(db.prepare(text).bind(...values)) }) });
    const watched = readerOn({ prepare, batch: (statements) => Promise.all(statements.map(({ all }) => all())) });
    watched.jobsPerStretch = 100;
    await commit([]);
    const rows = await watched.all("job", { keyPrefix: "default/web/", outcomes: ["failed"], reverse, pageRows: 1 });
    const failed = ["web/1099", "web/1549", "web/1999"];
    expect(rows.map(({ record }) => record.jobId)).toEqual(reverse ? failed.toReversed() : failed);
    expect(Math.max(...rowsRead)).toBeLessThan(250);
  },
);

test.each([
  [true, 7],
  [false, 40],
])(
  "a snapshot saved while an earlier restore awaited its nodes (%s) has them declare from index %i",
  async (awaitsNodes, from) => {
    const body = JSON.stringify({ id: "c", holds: [], restore: { id: "r", snapshotIndex: 7, index: 30, awaitsNodes } });
    const transfer = await Transfer.open(db, "restore");
    await transfer.gather(0, [{ kind: "cluster", body, details: null }]);
    await transfer.replaceRegion(40, firstKeyList(0), DROVER);
    const { restore } = await reader().get("cluster", "region");
    expect(restore).toEqual({ id: transfer.id, snapshotIndex: from, index: 41, awaitsNodes: true });
  },
);

async function rowsReadBy(kind, selection, after = null) {
  const { results, meta } = await bind(db, pageStatement(kind, selection, after, 5)).all();
  return { keys: results.map(({ body }) => keyOf(kind, JSON.parse(body))), read: meta.rows_read };
}

test("evaluations are found by job, and open ones by status, without reading the others", async () => {
  const evaluation = (id, fields) =>
    change("evaluation", { ...owner, id, status: "complete", modifiedAtMs: 10, ...fields });
  const others = Array.from({ length: 1000 }, (_, number) => evaluation(`e${number}`, {}));
  await commit([...others, evaluation("api", { jobId: "api" }), evaluation("waiting", { status: "blocked" })]);
  for (const namespaces of [null, ["default"]]) {
    const selection = { order: "creation", namespaces };
    const ofJob = await rowsReadBy("evaluation", { ...selection, jobId: "api" }, 1);
    const blocked = await rowsReadBy("evaluation", { ...selection, live: true, fields: { status: "blocked" } }, 1);
    expect([ofJob.keys, blocked.keys]).toEqual([["api"], ["waiting"]]);
    expect(ofJob.read + blocked.read).toBeLessThan(50);
  }
});

test("failed evaluations are found without reading the others", async () => {
  const statuses = [...Array(500).fill("complete"), "failed", "canceled"];
  await commit(
    statuses.map((status, id) => change("evaluation", { ...owner, id: `e${id}`, status, modifiedAtMs: 10 })),
  );
  const failed = await rowsReadBy("evaluation", {
    order: "creation",
    namespaces: ["default"],
    unusualStatus: "failed",
  });
  expect(failed.keys).toEqual(["e500"]);
  expect(failed.read).toBeLessThan(20);
});

test.each([false, true])("a small namespace is listed without reading a large one (reverse: %s)", async (reverse) => {
  const all = Array.from({ length: 5000 }, (_, number) =>
    alloc(`a${number}`, { namespace: number % 2000 === 1000 ? "small" : "default", jobId: `j${number % 7}` }),
  );
  await commit(all);
  for (const [namespace, mostRead] of [
    ["small", 30],
    ["default", 2100],
  ]) {
    const selection = { order: "creation", namespaces: [namespace], reverse };
    const wanted = all.filter(({ record }) => record.namespace === namespace).map(({ key }) => key);
    expect(await keysOf("allocation", selection)).toEqual(reverse ? wanted.toReversed() : wanted);
    const { read } = await rowsReadBy("allocation", selection);

    expect(read).toBeLessThan(mostRead);
  }
});

test.each([false, true])("a prefix is sought in each namespace (reverse: %s)", async (reverse) => {
  const names = ["a", "a-b", "b"];
  const ids = Array.from({ length: 300 }, (_, number) => [`db${number}`, `web${number}`, `zoo${number}`]).flat();
  await commit(names.flatMap((namespace) => ids.map((jobId) => job({ namespace, jobId }))));
  const wanted = names.flatMap((name) => ids.filter((id) => id.startsWith("web1")).map((id) => `${name}/${id}`)).sort();
  const found = await keysOf("job", { namePrefix: "web1", reverse, pageRows: 50 });
  expect(found).toEqual(reverse ? wanted.toReversed() : wanted);
  for (const after of [null, "a/web150"]) {
    expect((await rowsReadBy("job", { namePrefix: "web", reverse }, after)).read).toBeLessThan(150);
  }
});

test("a load's pages are cut by size, and hold thousands of small records", async () => {
  const nodes = Array.from({ length: 100 }, (_, number) => change("node", { id: `n${number}`, bulk: "x".repeat(1e5) }));
  await commit([...nodes, ...Array.from({ length: 6000 }, (_, number) => alloc(`a${number}`))]);
  const queries = [];
  const watched = openStore({ prepare: (text) => queries.push(text) && db.prepare(text) });
  let loaded = 0;
  await watched.load(() => loaded++);
  const of = (table) => queries.filter((text) => text.includes(`"${table}"."seq" > ?`)).length;
  expect([loaded, of("nodes"), of("allocations")]).toEqual([6100, 4, 2]);
});

test("a snapshot packs its records into few rows, and gives them back whole from any offset", async () => {
  const large = version(2, { spec: "é".repeat(540_000) }, { details: JSON.stringify("x".repeat(890_000)) });
  const allocs = Array.from({ length: 2500 }, (_, number) =>
    alloc(`a${number}`, { note: "\u001e\n€" }, number >= 1200 ? { details: `{"n":${number}}` } : {}),
  );
  const changes = [version(1), large, version(3), job({ versionId: 1, currentSinceId: 1 }), ...allocs];
  for (const each of changes.slice(0, 4)) await commit([each]);
  await commit(allocs);
  const transfer = await Transfer.open(db, "snapshot");
  expect(await transfer.copyRegion()).toEqual({ index, records: changes.length });
  expect(await db.prepare(`SELECT count(*) AS rows FROM transfer_${transfer.id}_snapshot`).first("rows")).toBeLessThan(
    10,
  );

  const entries = [];
  for (let page = await transfer.page(0); page.length > 0; page = await transfer.page(entries.length)) {
    entries.push(...page);
  }
  const stored = changes.map(({ kind, record, details = null }) => ({ kind, body: record, details }));
  expect(entries.map((entry) => ({ ...entry, body: JSON.parse(entry.body) }))).toEqual(stored);
  expect((await transfer.page(1234))[0]).toEqual(entries[1234]);
});

test("old fence rows are pruned", async () => {
  await commit([], { index: 50_999 });
  await commit([]);
  expect((await db.prepare("SELECT idx FROM commits").raw()).flat()).toEqual([50_999, 51_000]);
});

test("a read of a region that has not started starts it, and reports the index that it then saw", async () => {
  const first = readerOn(db, () => commit([change("namespace", { name: "default" })]));
  expect(await first.get("namespace", "default")).toEqual({ name: "default" });
  expect(first.index).toBe(2);
});

test("new allocations that are alike are stored whole and in order, among others that are not", async () => {
  const alike = (from, count, fields = {}) =>
    Array.from({ length: count }, (_, position) =>
      alloc(`a${from + position}`, { index: position, nodeId: `n"${position}`, score: position / 7, ...fields }),
    );
  const changes = [
    ...alike(100, 30, { group: 'we"b', ports: [{ label: "http", value: 80 }] }),
    alloc("odd", { group: 'we"b', canary: true }),
    ...alike(200, 25, { group: "api" }),
    ...alike(300, 25),
    ...alike(400, 25, { versionId: 2, jobId: "other" }),
    ...alike(500, 3),
  ];
  expect(changeStatements(changes)).toHaveLength(6);
  await commit(changes);

  const rows = await reader().all("allocation", { order: "creation" });
  expect(rows.map((row) => row.record)).toEqual(changes.map((each) => each.record));
  expect(await keysOf("allocation", { nodeId: 'n"29' })).toEqual(["a129"]);
  expect(await keysOf("allocation", { job: { namespace: "default", jobId: "other" } })).toHaveLength(25);
});

test("children whose parent is gone are found without reading the shelved children of the others", async () => {
  const children = (parentId, count, firstIndex, shelf = "finished/default") =>
    Array.from({ length: count }, (_, number) => {
      const fields = { parentId, createIndex: firstIndex + number, shelved: shelf ? { shelf, turn: 1 } : undefined };
      return job({ jobId: `${parentId}/dispatch-${firstIndex + number}`, ...fields });
    });
  await commit([
    ...[job({ jobId: "kept" }), ...children("kept", 3000, 1000), ...children("kept", 1, 9000, "")],
    ...[...children("purged", 3000, 1000), ...children("purged", 1, 9000, "")],
    ...[...children("remade", 1, 1000), job({ jobId: "remade", createIndex: 2000 }), ...children("remade", 1, 3000)],
  ]);
  const found = await keysOf("job", { orphans: true });
  expect(found.slice(99)).toEqual(
    ["purged/dispatch-1099", "purged/dispatch-9000", "remade/dispatch-1000"].map((id) => `default/${id}`),
  );
  for (const narrowed of [{ namespaces: null }, { namespaces: ["default", "other"] }, { keyPrefix: "default/" }]) {
    expect((await rowsReadBy("job", { orphans: true, ...narrowed })).read).toBeLessThan(1500);
  }
});
