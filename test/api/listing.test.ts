import { expect, test, vi } from "vitest";
import { listQuery, listResponse } from "../../src/api/kit/listing.ts";
import { MAX_PAGE_LENGTH } from "../../src/api/limits.ts";

vi.mock("cloudflare:workers", () => ({ DurableObject: class {} }));

test("a page of large records ends early, with a token for the first that it left out", async () => {
  const rows = ["a", "b", "c", "d"].map((cursor) => ({ cursor, record: {}, length: MAX_PAGE_LENGTH / 2 }));
  const call = {
    query: listQuery.parse({ per_page: "100" }),
    access: { rights: { isManagement: true } },
    store: { pages: () => [rows.slice(0, 1), rows.slice(1)] },
  };
  const present = (page) => page.map(({ cursor }) => cursor);
  const reply = await listResponse(call, { kind: "job", selection: {}, present });
  expect([await reply.json(), reply.headers.get("X-Nomad-NextToken")]).toEqual([["a", "b"], "c"]);
});
