import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { DISK_PART_BYTES } from "../../src/model/protocol/disks.ts";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const VIEWS = ["jobs", "allocations", "evaluations", "deployments", "vars", "namespaces", "node/pools"];
const ITEMS = JSON.parse('{"password": "hunter2 ✓", "__proto__": "ordinary"}');

let source: Cluster;
let target: Cluster;
let file: string;

const linesOf = (path: string) => gunzipSync(readFileSync(path)).toString().trimEnd().split("\n");
const entriesOf = (path: string) =>
  linesOf(path)
    .map((line) => JSON.parse(line))
    .filter((line) => line.kind);
/** The history grows with each save and restore. */
const isState = ({ kind }) => kind !== "historyPage";
const viewOf = (cluster: Cluster) => Promise.all(VIEWS.map((view) => cluster.api(`/v1/${view}?namespace=*`)));
const indexOf = async (cluster: Cluster) => Number((await cluster.request("/v1/jobs")).headers.get("X-Nomad-Index"));

/** A file with a good checksum, whatever it holds. */
function sealed(lines: string[]) {
  const text = `${lines.join("\n")}\n`;
  return gzipSync(`${text}${JSON.stringify({ sha256: createHash("sha256").update(text).digest("hex") })}\n`, {
    level: 1,
  });
}

async function save(cluster: Cluster, name: string) {
  await cluster.exits(0, "snapshot", "save", name);
  return join(cluster.dir, name);
}

beforeAll(async () => {
  [source, target] = await Promise.all([Cluster.start(), Cluster.start()]);
  await source.api("/v1/quota", { Name: "small", Limits: [{ RegionLimit: { CPU: 500 } }] });
  await source.api("/v1/namespace/team", { Name: "team", Quota: "small" });
  await source.api("/v1/var/db?namespace=team", { Items: ITEMS });
  for (const version of ["1", "2", "3"]) {
    const Job = source.job({ task: { Env: { version, bulk: '"✓'.repeat(150_000) } } });
    await source.api("/v1/jobs", { Job, Submission: { Source: `# ${version}`, Format: "hcl2" } });
  }
  file = await save(source, "backup.snap");
  await target.submit({ id: "doomed" });
  await target.api("/v1/var/doomed", { Items: { a: "b" } });
});
afterAll(() => Promise.all([source?.stop(), target?.stop()]));

test("only its owner can read the file, and inspect describes it", async () => {
  expect(statSync(file).mode & 0o777).toBe(0o600);
  const summary = await source.json("snapshot", "inspect", file);
  expect(summary).toMatchObject({ Version: 2, Region: "global", Records: { job: 1, version: 3, variable: 1 } });
});

describe("a restore changes nothing", () => {
  const damaged = {
    "is cut short": [() => readFileSync(file).subarray(0, -9), /unexpected end/],
    "lacks its checksum": [() => gzipSync(`${linesOf(file).slice(0, -1).join("\n")}\n`), /ends early/],
    "was edited": [() => gzipSync(`${linesOf(file).join("\n").replace("hunter2", "hunter3")}\n`), /checksum/],
    "is something else": [() => "job {}", /as a Drover snapshot/],
    "is from a newer Drover": [() => sealed([linesOf(file)[0].replace(/"version":\d+/, '"version":99')]), /upgrade/],
    "has a record twice": [
      () => sealed([...linesOf(file).slice(0, -2), linesOf(file).at(-3)]),
      /cannot be stored.*\nNothing has changed/,
    ],
  };

  test.each(Object.keys(damaged))("if the file %s", async (name) => {
    const [content, words] = damaged[name];
    const before = await viewOf(target);
    expect(await target.exits(1, "snapshot", "restore", target.file("bad.snap", content()))).toMatch(words);
    expect(await viewOf(target)).toEqual(before);
  });

  test("if it is interrupted, even by a crash of the server", async () => {
    const before = await viewOf(target);
    const entries = entriesOf(file);
    const { ID } = await target.api("/drover/v1/restores", {}, "POST");
    await target.api(`/drover/v1/restores/${ID}/records`, { Offset: 0, Entries: entries.slice(0, 5) });
    await target.restart("server");
    const reply = await target.request(
      `/drover/v1/restores/${ID}/commit`,
      { Index: 9, Records: entries.length, IdentityKey: JSON.parse(linesOf(file)[0]).identityKey },
      "POST",
    );
    expect(`${reply.status} ${await reply.text()}`).toMatch(/^409 the restore has 5 of/);
    expect(await viewOf(target)).toEqual(before);
  });
});

test("a save that fails leaves no file", async () => {
  expect(await source.exits(1, "snapshot", "save", "missing/x.snap")).toMatch(/Cannot save missing\/x.snap/);
  await source.exits(1, "snapshot", "save", "--region", "mars", "x.snap");
  expect(existsSync(join(source.dir, "x.snap"))).toBe(false);
  expect(readdirSync(source.dir).filter((name) => name.endsWith(".partial"))).toEqual([]);
});

test("a restore replaces a used region whole, with its retired records, under another key", async () => {
  const index = await indexOf(target);
  const waiting = target.nextChange("/v1/vars?namespace=*", await target.api("/v1/vars?namespace=*"));
  await target.exits(0, "snapshot", "restore", file);

  expect(await viewOf(target)).toEqual(await viewOf(source));
  expect((await target.api("/v1/job/app/versions")).Versions).toEqual(
    (await source.api("/v1/job/app/versions")).Versions,
  );
  expect((await target.api("/v1/job/app/submission?version=0")).Source).toBe("# 1");
  expect(Object.entries((await target.api("/v1/var/db?namespace=team")).Items).sort()).toEqual(
    Object.entries(ITEMS).sort(),
  );
  expect(await target.api("/v1/quota/small")).toEqual(await source.api("/v1/quota/small"));
  expect(await target.api("/.well-known/jwks.json")).toEqual(await source.api("/.well-known/jwks.json"));
  expect((await waiting).map(({ Path }) => Path)).toEqual(["db"]);
  // The cluster's own record notes the restore, so only its id is the same.
  const comparable = (path: string) =>
    entriesOf(path)
      .filter(isState)
      .map((entry) => (entry.kind === "cluster" ? JSON.parse(entry.body).id : entry));
  expect(comparable(await save(target, "again.snap"))).toEqual(comparable(file));
  const told = (await target.api("/drover/v1/history")).Entries.map(({ JobID, Message }) => `${JobID} ${Message}`);
  const ofBoth = [
    "app Submitted version 2",
    "doomed Submitted version 0",
    expect.stringMatching(/Restored the snapshot/),
  ];
  expect(told).toEqual(expect.arrayContaining(ofBoth));

  const written = await target.submit({ id: "new" });
  expect(written.JobModifyIndex).toBeGreaterThan(Math.max(index, await indexOf(source)));
  const events = (await target.request(`/v1/event/stream?index=${index}`)).body.pipeThrough(new TextDecoderStream());
  let seen = "";
  for await (seen of events) if (seen.includes("Missed")) break;
  expect(seen).toContain(`{"Missed":{"From":${index},`);
});

test("a snapshot is of one index, although the region is written to while it is read", async () => {
  const { ID, Index, Records } = await source.api("/drover/v1/snapshots", {}, "POST");
  const entries = [];
  for (let pages = 0; entries.length < Records; pages++) {
    await source.api("/v1/var/db?namespace=team", { Items: { password: `changed ${pages}` } });
    entries.push(...(await source.api(`/drover/v1/snapshots/${ID}/read`, { Offset: entries.length }, "POST")).Entries);
  }
  expect(await indexOf(source)).toBeGreaterThan(Index + 1);
  expect(entries.filter(isState)).toEqual(entriesOf(file).filter(isState));
});

test("a disk on its way between nodes travels too, and goes when its allocation is restored away", async () => {
  const id = crypto.randomUUID();
  const disk = randomBytes(DISK_PART_BYTES + 1000);
  const [header, ...records] = linesOf(file)
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  const versionId = JSON.parse(records.find(({ kind }) => kind === "job").body).versionId;
  const place = { namespace: "default", jobId: "app", jobType: "service", group: "main", index: 0, nodeId: id };
  const state = { role: "holder", desired: "stop", reported: "complete", exitedAtMs: 1, upload: "done" };
  const body = JSON.stringify({ id, ...place, ...state, versionId, createIndex: 1, modifyIndex: 1 });
  const pieces = [0, 1, 2].map((third) => disk.subarray(third * 6e6, (third + 1) * 6e6).toString("base64"));
  const lines = [
    { ...header, records: header.records + 1 },
    ...records,
    { kind: "allocation", body, details: null },
    ...pieces.map((data) => ({ disk: id, data })),
  ];
  await target.exits(
    0,
    "snapshot",
    "restore",
    target.file("disk.snap", sealed(lines.map((line) => JSON.stringify(line)))),
  );

  const saved = linesOf(await save(target, "disk-again.snap")).map((line) => JSON.parse(line));
  const carried = Buffer.concat(
    saved.filter((line) => line.disk === id).map(({ data }) => Buffer.from(data, "base64")),
  );
  expect(carried.equals(disk)).toBe(true);

  await target.exits(0, "snapshot", "restore", file);
  const status = async () => (await target.request(`/drover/v1/snapshots/disks/${id}`)).status;
  await until("the disk is deleted", async () => (await status()) === 404);
});
