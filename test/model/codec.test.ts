import { expect, test } from "vitest";
import { decode, encode } from "../../src/model/codec.ts";
import { World } from "../region/world.ts";

test("every record that a region writes comes back as it was", () => {
  const world = new World([{ name: "a" }]);
  world.run({ count: 2 });
  expect(world.stored.size).toBeGreaterThan(10);
  for (const { kind, record } of world.stored.values()) expect(decode(kind, encode(kind, record))).toEqual(record);
});

test("a job that was stored without `currentSinceId` has only its latest version current", () => {
  expect(decode("job", '{"jobId":"app","versionId":7}')).toEqual({ jobId: "app", versionId: 7, currentSinceId: 7 });
});
