import { expect, test } from "vitest";
import { jsonArrayResponse, LongItem } from "../../src/api/kit/streams.ts";

const page = (length: number) => Array.from({ length }, (_, position) => ({ position, text: "x".repeat(100) }));

test.each([0, 4])("lists within a list come out whole, with an indent of %i", async (indent) => {
  const lists = {
    Long: { pages: [page(3000), [], page(3000)], whenEmpty: "null" },
    Absent: { pages: [[]], whenEmpty: "null" },
    Empty: { pages: [], whenEmpty: "[]" },
  };
  const response = await jsonArrayResponse([[1, new LongItem({ ID: "}" }, lists)], [2]], indent);
  const item = { ID: "}", Long: [...page(3000), ...page(3000)], Absent: null, Empty: [] };
  expect(await response.json()).toEqual([1, item, 2]);
});

test("a list within a list is read only as far as the client reads", async () => {
  let isClosed = false;
  function* endless() {
    try {
      while (true) yield page(1000);
    } finally {
      isClosed = true;
    }
  }
  const item = new LongItem({ ID: "a" }, { Long: { pages: endless(), whenEmpty: "null" } });
  const reader = (await jsonArrayResponse([[item]], 0)).body.getReader();
  expect(new TextDecoder().decode((await reader.read()).value)).toMatch(/^\[\{"ID":"a","Long":\[\{"position":0,/);
  await reader.cancel();
  expect(isClosed).toBe(true);
});
