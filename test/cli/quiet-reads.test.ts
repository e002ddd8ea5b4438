import { Miniflare } from "miniflare";
import { expect, test } from "vitest";
import { dropBookmarks, keepReadsFromWriting } from "../../src/cli/local-server/quiet-reads.ts";

const script = `export default {
  async fetch(_request, { DB }) {
    const session = DB.withSession();
    await session.prepare("SELECT 1").all();
    return Response.json(session.getBookmark());
  },
};`;

async function bookmarkOfARead() {
  const options = { modules: true, script, cf: false, compatibilityDate: "2026-04-26", d1Databases: ["DB"] };
  const runtime = new Miniflare(options);
  try {
    return await (await runtime.dispatchFetch("http://localhost/")).json();
  } finally {
    await runtime.dispose();
  }
}

test("the installed Miniflare takes a bookmark for each read, and no longer once it is edited", async () => {
  expect(await bookmarkOfARead()).toMatch(/^[0-9a-f-]+$/);
  keepReadsFromWriting();
  expect(await bookmarkOfARead()).toBeNull();
});

test.each([
  ["in another way", "const bookmark = await storage.getCurrentBookmark();"],
  ["twice", "await this.state.storage.getCurrentBookmark();".repeat(2)],
  ["no longer", ""],
])("a Miniflare that takes it %s is refused", (_how, esModule) => {
  const services = [{ name: "d1", worker: { modules: [{ name: "database.js", esModule }] } }];
  expect(() => dropBookmarks(services)).toThrow(/not the Miniflare that Drover was built for/);
});
