import { expect, test } from "vitest";
import { parseVolume } from "../../src/hcl/job/parse-volume.ts";

const read = (text: string) => parseVolume(text, "volume.hcl");

test("a file as Windows saves it gives the API's form, and its parameters stay text", () => {
  const lines = ['\uFEFFtype = "host"', 'name = "données"', "parameters {", " uid = 1000", ' "a.b" = "${x}"', "}"];
  expect(read(lines.join("\r\n"))).toEqual({ Name: "données", Parameters: { uid: "1000", "a.b": "${x}" } });
});

test.each([
  ["10GiB", 10 * 2 ** 30],
  ["1.5 gb", 1.5e9],
  ["2G", 2e9],
  ["512", 512],
])("the size %s", (size, bytes) => {
  expect(read(`type = "host"\ncapacity_min = "${size}"`)).toEqual({ RequestedCapacityMinBytes: bytes });
});

test.each([
  ['name = "data"', 'needs type = "host"'],
  ['type = "host"\ncapacity = "lots"', "is not a size"],
  ['type = "host"\nplugin = "mkdir"', 'has no "plugin"'],
  ['{"type": "host", "capability": "any"}', "must be an object"],
])("%j is refused", (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});
