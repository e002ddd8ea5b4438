import { expect, test } from "vitest";
import { nextLaunchMs } from "../../../src/model/job/schedule.ts";

function launches(Specs: string[], TimeZone: string, after: string, count: number) {
  const periodic = { Enabled: true, Spec: "", Specs, SpecType: "cron" as const, ProhibitOverlap: false, TimeZone };
  let atMs: number | null = Date.parse(after);
  return Array.from({ length: count }, () => {
    atMs = atMs === null ? null : nextLaunchMs(periodic, atMs);
    return atMs === null ? null : new Date(atMs).toISOString().slice(0, 19);
  });
}

test.each([
  ["@daily", "2027-01-02T00:00:00"],
  ["0/15 * * * *", "2027-01-01T00:15:00"],
  ["*/15 * * * * *", "2027-01-01T00:15:00"],
  ["0 0 1 1 * 2030", "2030-01-01T00:00:00"],
  ["*/2 * * * * * *", "2027-01-01T00:00:02"],
  ["0 0 L february *", "2027-02-28T00:00:00"],
  ["0 0 ? * Monday", "2027-01-04T00:00:00"],
  ["0 0 13 * 1", "2027-01-04T00:00:00"],
  ["0 0 * * 1#2", "2027-01-11T00:00:00"],
  ["0 0 1 1 * 2020", null],
  ["0 0 30 2 *", null],
])("%s launches next at %s", (cron, expected) => {
  expect(launches([cron], "UTC", "2027-01-01T00:00:00Z", 1)).toEqual([expected]);
});

test("several crons interleave, and a time that they share comes once", () => {
  expect(launches(["0 */6 * * *", "0 9,12 * * *"], "UTC", "2027-01-01T05:59:59.999Z", 4)).toEqual(
    ["06", "09", "12", "18"].map((hour) => `2027-01-01T${hour}:00:00`),
  );
});

test("a launch months away has the offset of its own day", () => {
  expect(launches(["0 12 1 7 *"], "Europe/Rome", "2027-01-01T00:00Z", 1)).toEqual(["2027-07-01T10:00:00"]);
  expect(launches(["0 12 1 7 *"], "Asia/Kathmandu", "2027-01-01T00:00Z", 1)).toEqual(["2027-07-01T06:15:00"]);
});

test("a time that daylight saving skips gets no launch", () => {
  expect(launches(["30 2 * * *"], "America/New_York", "2027-03-13T00:00Z", 2)).toEqual([
    "2027-03-13T07:30:00",
    "2027-03-15T06:30:00",
  ]);
});

test("a time that daylight saving repeats gets two", () => {
  expect(launches(["30 1 * * *"], "America/New_York", "2027-11-07T00:00Z", 3)).toEqual([
    "2027-11-07T05:30:00",
    "2027-11-07T06:30:00",
    "2027-11-08T06:30:00",
  ]);
});
