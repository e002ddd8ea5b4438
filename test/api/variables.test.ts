import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { isAlive } from "../support/processes.ts";
import { DROVER } from "../support/programs.ts";
import { filesHolding } from "../support/stored-bytes.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start();
  await cluster.api("/v1/namespace", { Name: "team" });
});
afterAll(() => cluster?.stop());

const put = (path: string, Items: unknown = { a: "1" }) => cluster.request(`/v1/var/${path}`, { Items });
const remove = (path: string) => cluster.request(`/v1/var/${path}`, undefined, "DELETE");
const paths = async (query: string) =>
  (await cluster.api(`/v1/vars?${query}`)).map(({ Namespace, Path }: Json) => `${Namespace}:${Path}`);

test("a variable is written, read and deleted, whatever its items are called", async () => {
  const items = '{"__proto__":"p","constructor":"é\\n😀","empty":""}';
  const written = await cluster.api("/v1/var/app/db", `{"Path":"app/db","Lock":null,"Items":${items}}`);
  expect(JSON.stringify(written.Items)).toBe(items);
  expect(written).toMatchObject({ Namespace: "default", Path: "app/db", ModifyIndex: written.CreateIndex });
  expect(JSON.stringify(await cluster.api("/v1/var/app%2Fdb"))).toBe(JSON.stringify(written));
  expect((await remove("app/db")).status).toBe(204);
  const gone = await cluster.request("/v1/var/app/db");
  expect([gone.status, await gone.text()]).toEqual([404, "variable not found"]);
});

test("check-and-set lets one of several writers win, and shows the others the current variable", async () => {
  const replies = await Promise.all(["a", "b", "c"].map((by) => put("cas?cas=0", { by })));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  const current = await cluster.api("/v1/var/cas");
  for (const reply of replies) expect(await reply.json()).toEqual(current);

  expect((await remove(`cas?cas=${current.ModifyIndex + 1}`)).status).toBe(409);
  const next = await cluster.api(`/v1/var/cas?cas=${current.ModifyIndex}`, { Items: { by: "d" } });
  expect(next).toMatchObject({ CreateIndex: current.CreateIndex, CreateTime: current.CreateTime });
  expect((await remove(`cas?cas=${next.ModifyIndex}`)).status).toBe(204);
  const absent = await put(`cas?cas=${next.ModifyIndex}`);
  expect([absent.status, await absent.json()]).toMatchObject([409, { Path: "cas", ModifyIndex: 0 }]);
});

test("a lock has one holder, who alone knows its id and may write", async () => {
  await put("lock", { kept: "1" });
  const replies = await Promise.all([1, 2, 3].map(() => cluster.request("/v1/var/lock?lock-acquire", {})));
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409, 409]);
  const bodies: Json[] = await Promise.all(replies.map((reply) => reply.json()));
  const [{ Lock, Items }, ...others] = bodies.filter((body) => body.Lock.ID !== "");
  expect([Lock, Items, others]).toMatchObject([{ TTL: "15s", LockDelay: "15s" }, { kept: "1" }, []]);
  expect(JSON.stringify([await cluster.api("/v1/var/lock"), await cluster.api("/v1/vars")])).not.toContain(Lock.ID);

  const status = async (query: string, body: object) => (await cluster.request(`/v1/var/lock${query}`, body)).status;
  expect([(await put("lock")).status, (await remove("lock")).status]).toEqual([409, 409]);
  for (const query of ["?lock-renew", "?lock-release"]) expect(await status(query, { Lock: { ID: "x" } })).toBe(409);
  expect(await status("", { Items: { by: "holder" }, Lock: { ...Lock, TTL: "20s" } })).toBe(400);
  expect(await status("", { Items: { by: "holder" }, Lock })).toBe(200);
  expect(await cluster.api("/v1/var/lock?lock-renew", { Lock })).toMatchObject({ Lock });
  expect(await cluster.api("/v1/var/lock?lock-release", { Lock })).not.toHaveProperty("Lock");
  expect(await status("", { Items: { by: "late" }, Lock })).toBe(409);
  expect((await cluster.api("/v1/var/lock")).Items).toEqual({ by: "holder" });
});

test("var lock runs one command at a time, and ends it with its children when the lock is lost", async () => {
  const holder = cluster.launch([
    ...DROVER,
    "var",
    "lock",
    "-ttl=10s",
    "-delay=1s",
    "leader",
    "sleep 600 & echo pid $!; wait",
  ]);
  const [, pid] = await holder.says(/pid (\d+)/);
  expect(await cluster.exits(0, "var", "lock", "-early-return", "leader", "exit 9")).toContain("nothing was run");
  await remove("leader?break_lock=true");
  expect(await holder.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("is lost") });
  await until("its child has ended", () => !isAlive(Number(pid)));
  const file = cluster.file("leader.hcl", 'path = "leader"\nitems { a = "1" }\nlock { ttl = "20s" }');
  const shown = await cluster.exits(
    9,
    "var",
    "lock",
    "-shell=false",
    `@${file}`,
    "sh",
    "-c",
    '"$@" var get leader; exit 9',
    "sh",
    ...DROVER,
  );
  expect(shown).toMatch(/TTL 20s, delay 15s.*a +1/s);
  expect(await cluster.api("/v1/var/leader")).not.toHaveProperty("Lock");
});

test("lists go by prefix, namespace and page, and hold no items", async () => {
  await Promise.all(["list/b", "list/a", "listless", "list/a?namespace=team"].map((path) => put(path)));
  expect(await paths("prefix=list/")).toEqual(["default:list/a", "default:list/b"]);
  expect(await paths("prefix=list/a&namespace=*")).toEqual(["default:list/a", "team:list/a"]);
  const page = await cluster.request("/v1/vars?prefix=list/&per_page=1");
  expect(await page.text()).not.toContain("Items");
  const token = encodeURIComponent(page.headers.get("X-Nomad-NextToken") ?? "");
  expect(await paths(`prefix=list/&per_page=1&next_token=${token}`)).toEqual(["default:list/b"]);
});

test("a blocking query waits for a variable to appear", async () => {
  const index = (await cluster.request("/v1/var/later")).headers.get("X-Nomad-Index");
  const waiting = cluster.api(`/v1/var/later?index=${index}&wait=60s`);
  await put("unrelated");
  await put("later", { a: "2" });
  expect((await waiting).Items).toEqual({ a: "2" });
});

test("the size limit counts the bytes of names and values", async () => {
  expect((await put("large", { ab: "é".repeat(32_767) })).status).toBe(200);
  expect(await (await put("large", { abc: "é".repeat(32_767) })).text()).toContain("64KiB");
  expect(Object.keys((await cluster.api("/v1/var/large")).Items)).toEqual(["ab"]);
});

test.each([
  ["a.b", { Items: { a: "1" } }, 'invalid path "a.b"'],
  ["x".repeat(129), { Items: { a: "1" } }, "1 to 128"],
  ["nomad/x", { Items: { a: "1" } }, '"nomad" is reserved'],
  ["bad", { Items: {} }, "missing required Items"],
  ["bad", { Items: { a: 1 } }, "Items.a: must be a string"],
  ["bad?cas=x", { Items: { a: "1" } }, "cas"],
  ["bad?lock-acquire", { Lock: { TTL: "9s" } }, "TTL: must be between 10 seconds and 24 hours"],
  ["bad?lock-acquire", { Lock: { LockDelay: "soon" } }, "LockDelay: must be a duration"],
  ["bad?lock-acquire&cas=0", {}, "cas cannot be used"],
  ["bad?lock-acquire&lock-renew", {}, "multiple lock operations"],
  ["bad?lock-renew", {}, "missing lock ID"],
  ["bad?lock-release", { Items: { a: "1" }, Lock: { ID: "x" } }, "doesn't take variable items"],
  ["bad", { Items: { a: "1" }, Lock: { TTL: "10s" } }, "only by lock-acquire"],
  ["bad?namespace=none", { Items: { a: "1" } }, "amespace"],
])("%s with %j is refused", async (path, body, reason) => {
  const reply = await cluster.request(`/v1/var/${path}`, body);
  expect([Math.floor(reply.status / 100), await reply.text()]).toEqual([4, expect.stringContaining(reason)]);
  expect(await paths("prefix=bad&namespace=*")).toEqual([]);
});

test("items are in no stored file in the clear, and open again after a restart", async () => {
  await put("stored-path", { "stored-name": "stored-value" });
  await cluster.restart("server");
  const isStored = (text: string) => filesHolding(join(cluster.dir, "server"), text).length > 0;
  expect(["stored-path", "stored-name", "stored-value"].filter(isStored)).toEqual(["stored-path"]);
  expect((await cluster.api("/v1/var/stored-path")).Items).toEqual({ "stored-name": "stored-value" });
});

test("a refused check-and-set commits nothing", async () => {
  const regionIndex = async () => (await cluster.request("/v1/metrics")).headers.get("X-Nomad-Index");
  const body = { Items: { a: "1" } };
  await cluster.api("/v1/var/guarded", body);
  const before = await regionIndex();
  expect((await cluster.request("/v1/var/guarded?cas=0", body)).status).toBe(409);
  expect((await cluster.request("/v1/var/guarded?cas=1", undefined, "DELETE")).status).toBe(409);
  expect((await cluster.request("/v1/var/unwritten?cas=1", body)).status).toBe(409);
  expect(await regionIndex()).toBe(before);
});
