import { afterAll, beforeEach, expect, test } from "vitest";
import { readHistory } from "../../src/api/reads/history.ts";
import { Rights } from "../../src/model/acl/rights.ts";
import { DROVER, PAGE_SPAN_MS, pageIdFloor } from "../../src/model/history.ts";
import { firstKeyList } from "../../src/model/keyring.ts";
import { DAY_MS } from "../../src/model/units.ts";
import { Recorder } from "../../src/region/history/recorder.ts";
import { openStore } from "../../src/store/d1-store.ts";
import { RecordReader } from "../../src/store/reader.ts";
import { readRows } from "../../src/store/statements.ts";
import { Transfer } from "../../src/store/transfers.ts";
import { LocalD1 } from "./local-d1.ts";

const START_MS = Date.UTC(2020, 0, 1);
const d1 = new LocalD1();
const db = await d1.fresh();
const store = openStore(db);
let [recorder, index, nowMs] = [new Recorder(), 0, 0];
let queries = 0;
const reader = new RecordReader(
  (some) => {
    queries++;
    return readRows(db, some);
  },
  async () => {},
);

beforeEach(async () => {
  await db.prepare("DELETE FROM history_pages").run();
  [recorder, index, nowMs] = [new Recorder(), await store.takeFence("test"), START_MS];
});
afterAll(() => d1.runtime.dispose());

const note = (message, more = {}) => ({ type: "job", namespace: "default", jobId: "web", message, ...more });

function record(...notes) {
  recorder.record({ state: { journal: [], nextIndex: index + 1 }, notes, author: DROVER, nowMs });
}

/** Gives the rows written, beside the fence's. */
async function commit(...notes) {
  record(...notes);
  const changes = recorder.takeChanges(index + 1);
  const outcome = await store.commit({ afterIndex: index, index: ++index, token: crypto.randomUUID(), changes });
  expect(outcome.status).toBe("landed");
  return outcome.rowsWritten - 1;
}

async function messages(filter = {}, most = 1000) {
  const found = [];
  for (let token: string | undefined; token !== ""; ) {
    const page = await readHistory(reader, Rights.ALL, { namespace: null, sinceMs: 0, ...filter }, { most, token });
    found.push(...page.Entries.map(({ Message }) => Message));
    token = page.NextToken;
  }
  return found.reverse();
}

test("a commit's entries take one row, or two if they begin a page, and any text comes back as it was", async () => {
  const odd = ['"]', "]]]", "界\u0000\u001e\n\\"];
  expect(await commit(note("first"))).toBe(2);
  expect(await commit(...odd.map((text) => note(text)))).toBe(1);
  expect(await messages()).toEqual(["first", ...odd]);
});

test("pages of any size give each entry once and in order, while more are added", async () => {
  const all = Array.from({ length: 900 }, (_, number) => `${number} ${"x".repeat(700)}`);
  for (let at = 0; at < all.length; at += 300) await commit(...all.slice(at, at + 300).map((text) => note(text)));
  for (const most of [37, 1000]) expect(await messages({}, most)).toEqual(all);

  const everything = { namespace: null, sinceMs: 0 };
  const { NextToken: token } = await readHistory(reader, Rights.ALL, everything, { most: 1 });
  await commit(note("later"));
  expect((await readHistory(reader, Rights.ALL, everything, { most: 1, token })).Entries[0].Message).toBe(all.at(-2));
});

test("each filter finds its own entries and no others", async () => {
  const [nodeId, allocId, id] = ["aaaaaaaa-1111", "bbbbbbbb-2222", "cccccccc-3333"];
  const notes = [
    note("child", { jobId: "web/periodic-1" }),
    note("namesake", { jobId: "web/api" }),
    note("elsewhere", { namespace: "other" }),
    note("placed", { jobId: 'a "b"', allocId, nodeId, nodeName: "worker-10" }),
    { type: "node", message: "down", nodeId: "dddddddd", nodeName: "worker-1" },
    { type: "access", message: "granted", author: { kind: "token", name: "Ops", id } },
  ];
  for (const each of notes) {
    await commit(each);
    nowMs += PAGE_SPAN_MS / 2;
  }
  const cases = [
    [{ job: "web", namespace: "default" }, "child"],
    [{ job: "web" }, "child,elsewhere"],
    [{ job: "web/periodic-1" }, "child"],
    [{ job: 'a "b"' }, "placed"],
    [{ alloc: "bb" }, "placed"],
    [{ alloc: allocId }, "placed"],
    [{ node: "worker-1" }, "down"],
    [{ node: nodeId }, "placed"],
    [{ author: "ops" }, "granted"],
    [{ author: "cccccccc" }, "granted"],
    [{ types: ["node", "access"] }, "down,granted"],
    [{ sinceMs: START_MS + PAGE_SPAN_MS / 2, untilMs: START_MS + PAGE_SPAN_MS }, "namesake,elsewhere"],
  ];
  for (const [filter, wanted] of cases) expect((await messages(filter)).join(), JSON.stringify(filter)).toBe(wanted);
});

test("a search passes over the pages that lack its terms, a stretch at a time", async () => {
  record(note("needle", { jobId: "rare" }));
  for (let page = 0; page < 4500; page++) {
    nowMs += PAGE_SPAN_MS;
    record(note("hay"));
  }
  await commit();
  queries = 0;
  expect([await messages({ job: "rare" }), queries]).toEqual([["needle"], 3]);

  // What a token may not see is found out only by reading, so that request ends early.
  const page = await readHistory(reader, Rights.NONE, { namespace: null, sinceMs: 0 }, { most: 10 });
  expect([page.Entries, page.NextToken !== "", queries]).toEqual([[], true, 23]);
});

test("a trim deletes what is too old, and then the oldest until the rest fits", async () => {
  for (let day = 0; day < 500; day++, nowMs += DAY_MS) record(note(String(day), { reason: "x".repeat(1500) }));
  await commit();
  await store.trimHistory(pageIdFloor(START_MS + 10 * DAY_MS), 1e9);
  expect((await messages())[0]).toBe("10");

  await store.trimHistory("", 100_000);
  const { bytes } = await reader.historySize();
  expect([bytes <= 100_000, bytes > 95_000, (await messages()).at(-1)]).toEqual([true, true, "499"]);
});

test("a restore adds the snapshot's history to the region's, with the longer copy of a page, and is recorded", async () => {
  const save = async () => {
    const snapshot = await Transfer.open(db, "snapshot");
    await snapshot.copyRegion();
    return (await snapshot.page(0)).filter(({ kind }) => kind === "historyPage");
  };
  const restore = async (entries, snapshotIndex) => {
    const transfer = await Transfer.open(db, "restore");
    await transfer.gather(0, entries);
    await transfer.replaceRegion(snapshotIndex, firstKeyList(0), DROVER);
  };
  await commit(note("a"));
  const early = await save();
  await commit(note("b"));
  const late = await save();
  await restore(early, 1);
  expect(await messages()).toEqual(["a", "b", "Restored the snapshot of index 1"]);

  await db.prepare("DELETE FROM history_pages").run();
  await restore(early, 1);
  await restore(late, 2);
  expect(await messages({ job: "web" })).toEqual(["a", "b"]);
});
