import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dsvFormat } from "d3-dsv";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { dispatchesOf } from "../../src/cli/fan-out/dispatches.ts";
import { requestsFor } from "../../src/cli/fan-out/requests.ts";
import { readSheetText } from "../../src/cli/files/sheet-text.ts";
import { temporaryFolder } from "../support/programs.ts";

const dir = temporaryFolder();
afterAll(() => rmSync(dir, { recursive: true }));

const CONFIG = { Payload: "optional", MetaRequired: ["city"], MetaOptional: ["note"] };
const CLEAN = 'city,note\nZürich,"5 €, or\n""so"""\nRome,\n';

function read(text, { config, ...terms } = {}) {
  const defaults = { meta: {}, payload: null };
  return dispatchesOf("rows", text, { config: { ...CONFIG, ...config }, defaults, runId: "", ...terms });
}

function saved(bytes, encoding) {
  writeFileSync(join(dir, "rows"), bytes);
  return readSheetText(join(dir, "rows"), encoding);
}

const withoutLines = (dispatches) => dispatches.map(({ line: _line, ...dispatch }) => dispatch);
const tokens = (text, terms) => read(text, terms).map(({ idempotencyToken }) => idempotencyToken);
const payloads = (text, terms) => read(text, terms).map(({ payload }) => payload && atob(payload));

describe("a file", () => {
  test("gives each row's metadata and line, and leaves out an empty cell", () => {
    expect(read(CLEAN).map(({ line, meta }) => [line, meta])).toEqual([
      [2, { city: "Zürich", note: '5 €, or\n"so"' }],
      [4, { city: "Rome" }],
    ]);
  });

  test.each(
    Object.entries({
      "a byte-order mark": `\uFEFF${CLEAN}`,
      "UTF-16": Buffer.from(`\uFEFF${CLEAN}`, "utf16le"),
      "big-endian UTF-16": Buffer.from(`\uFEFF${CLEAN}`, "utf16le").swap16(),
      CRLF: CLEAN.replaceAll("\n", "\r\n"),
      CR: CLEAN.replaceAll("\n", "\r"),
      "no last line end": CLEAN.trimEnd(),
      semicolons: 'city;note\nZürich;"5 €, or\n""so"""\nRome;\n',
      tabs: 'city\tnote\nZürich\t"5 €, or\n""so"""\nRome\t\n',
      "a sep= line": 'sep=|\r\ncity|note\nZürich|"5 €, or\n""so"""\nRome|\n',
      "every cell quoted": '"city","note"\n"Zürich","5 €, or\n""so"""\n"Rome",""',
      "blank rows and columns": ',,,\n,city,note,\n,Zürich,"5 €, or\n""so""",\n  \n,Rome,,\n,,,\n\n',
      "other columns first, capitals and spaces": 'NOTE , City\n"5 €, or\n""so""", Zürich \n,Rome\n',
      "JSON Lines": '{"note": "5 €, or\\n\\"so\\"", "city": "Zürich"}\r\n\r\n{"city": "Rome", "note": null}',
    }),
  )("with %s gives the same children and tokens as a clean one", async (_name, bytes) => {
    expect(withoutLines(read(await saved(bytes)))).toEqual(withoutLines(read(CLEAN)));
  });

  test("in an older code page is refused until that is named", async () => {
    const bytes = Buffer.from(CLEAN.replace("€", "\x80"), "latin1");
    await expect(saved(bytes)).rejects.toThrow(/line 2 is not UTF-8 text.*--encoding/);
    expect(read(await saved(bytes, "windows-1252"))).toEqual(read(CLEAN));
  });

  test("gives back any text that a CSV writer has put in it", () => {
    const cell = fc.string({ unit: fc.constantFrom("a", '"', ",", ";", "\n") }).map((text) => `${text}z`);
    const rows = fc.array(fc.record({ city: cell, note: cell }), { minLength: 1 });
    const property = fc.property(rows, fc.constantFrom(",", ";", "\t"), (written, separator) => {
      expect(read(dsvFormat(separator).format(written)).map(({ meta }) => meta)).toEqual(written);
    });
    fc.assert(property, { seed: 1 });
  });

  test("keeps JSON's numbers as they are written", () => {
    const text = '{"city": 12345678901234567891, "note": 1.10, "payload": {"a": [1e3, "}, "]}}';
    expect(read(text)[0].meta).toEqual({ city: "12345678901234567891", note: "1.10" });
    expect(payloads(text)).toEqual(['{"a":[1e3,"}, "]}']);
  });

  test("gives a payload from its column, and the command's own where it has none", () => {
    const defaults = { meta: { city: "Oslo" }, payload: btoa("shared") };
    expect(payloads("note,payload\na,own\nb,", { defaults })).toEqual(["own", "shared"]);
    expect(payloads("city,Body\na,own", { payloadColumn: "body" })).toEqual(["own"]);
    expect(read("city,payload\na,b", { config: { MetaOptional: ["payload"] } })).toMatchObject([
      { meta: { payload: "b" }, payload: null },
    ]);
  });

  test.each([
    ['city,note\n"a\nb",c\nd', /line 4: it has 1 cell, and the header has 2/],
    ["sep=,\ncity,note\nSmith, John,", /line 3: it has 3 cells/],
    ['city,note\na,b\nc,"d\ne,f\n', /line 3: a quoted cell/],
    ['city,note\n"a"b,c', /line 2: a quoted cell/],
    ["city,\na,b", /line 2: column 2 has a value, but no name/],
    ["city,note\na,b\n,c", /line 3: it lacks "city"/],
    ["note\na\nb", /1 bad line:\n {2}line 1: in the header, it lacks "city"/],
    ["city,size\na,", /line 1: in the header, "size" is not a metadata key that the job permits \(city, note\)/],
    ["city,City\na,b", /line 1: in the header, "City" is given twice/],
    ["city\na\0", /line 2: "city" holds a NUL/],
    [`city,payload\na,${"x".repeat(16_385)}`, /line 2: Payload exceeds/],
    [`city\n${"é".repeat(40_000)}`, /line 2: Meta is over/],
    [
      '{"city": "a"}\n{"city": \n\n[1]\n{"__proto__": "b"}',
      /line 2: it is not one.*\n.*line 4: .*\n.*line 5: "__proto__"/,
    ],
    ['{"city": "a", "city": "b"}', /line 1: it has the key "city" twice/],
    [`city,note\n${"a\n".repeat(25)}`, /25 bad lines[\s\S]*and 5 more/],
    ["city,note\n", /has no rows/],
    ["", /has no rows/],
  ])("is refused for bad row %#", (text, message) => {
    expect(() => read(text)).toThrow(message);
  });

  test("is held to the job's rule on payloads", () => {
    const text = "city,payload\na,x\nb,";
    expect(() => read(text, { config: { Payload: "forbidden" } })).toThrow(/line 2: .*forbidden/);
    expect(() => read(text, { config: { Payload: "required" } })).toThrow(/line 3: .*required/);
  });
});

describe("a row's token", () => {
  test("differs for an equal row, and in another run", () => {
    expect(new Set([...tokens("city\na\na"), ...tokens("city\na\na", { runId: "again" })]).size).toBe(4);
  });

  test("stays when rows are added and reordered", () => {
    expect(tokens("city\nc\nb\na\na\na")).toEqual(expect.arrayContaining(tokens("city\na\nb\na")));
  });
});

describe("the requests", () => {
  const cities = (count) => `city\n${Array.from({ length: count }, (_, index) => `c${index}\n`).join("")}`;
  const found = (requests) => requests.flatMap(({ Rows }) => Rows).filter(({ OnlyFind }) => OnlyFind).length;

  test("only look up what an earlier fan-out of the same rows got through, and never set it back", () => {
    const [, { FanOut }] = requestsFor(read(cities(1200)), []);
    const resumed = [...requestsFor(read(cities(1300)), [FanOut])];
    expect(found(resumed)).toBe(1000);
    expect(resumed.map((request) => request.FanOut?.Rows)).toEqual([undefined, 1000, 1300]);
    expect(found([...requestsFor(read(cities(1200).replace("c7\n", "other\n")), [FanOut])])).toBe(0);
  });

  test("of files with the same first row are remembered apart, unless the earlier was interrupted", () => {
    const last = (text, earlier) => [...requestsFor(read(text), earlier)].at(-1).FanOut;
    const monday = last("city\na\nb", []);
    const tuesday = last("city\na\nc", [monday]);
    expect(tuesday.ID).not.toBe(monday.ID);
    expect(found([...requestsFor(read("city\na\nb"), [tuesday, monday])])).toBe(2);

    const [{ FanOut: interrupted }] = requestsFor(read(cities(600)), []);
    expect(last(cities(600).replace("c7\n", "other\n"), [interrupted]).ID).toBe(interrupted.ID);
  });

  test("stay within the limit on a body", () => {
    const requests = [...requestsFor(read(`city,payload\n${`a,${"x".repeat(16_000)}\n`.repeat(400)}`), [])];
    expect(requests.flatMap(({ Rows }) => Rows)).toHaveLength(400);
    expect(Math.max(...requests.map((request) => JSON.stringify(request).length))).toBeLessThan(4_000_000);
  });
});
