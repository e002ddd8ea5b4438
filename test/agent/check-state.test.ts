import { describe, expect, test } from "vitest";
import { CheckState } from "../../src/agent/services/check-state.ts";
import { resolveEndpoint } from "../../src/agent/services/endpoint.ts";
import type { Level } from "../../src/agent/services/probes.ts";
import type { ServiceCheck } from "../../src/model/job/job.ts";

const LEVELS: Record<string, Level> = { p: "passing", w: "warning", c: "critical" };

function stateOf(fields: Partial<ServiceCheck>) {
  const unset = { SuccessBeforePassing: 0, FailuresBeforeCritical: 0, FailuresBeforeWarning: 0, CheckRestart: null };
  return new CheckState({ ...unset, OnUpdate: "require_healthy", ...fields } as ServiceCheck, null);
}

describe("a check's level", () => {
  // One letter for each outcome, and for the level after it; "-" is pending.
  test.each([
    [{}, "pcwp", "pcwp"],
    [{ SuccessBeforePassing: 2 }, "ppcpcpp", "-pccccp"],
    [{ FailuresBeforeCritical: 3 }, "cpccpccc", "-ppppppc"],
    [{ FailuresBeforeWarning: 1, FailuresBeforeCritical: 3 }, "pcccp", "pwwcp"],
  ])("with %j, %s gives %s", (fields, outcomes, expected) => {
    const state = stateOf(fields);
    const levels = [...outcomes].map((letter) => {
      state.record(LEVELS[letter]);
      return state.level?.[0] ?? "-";
    });
    expect(levels.join("")).toBe(expected);
  });

  test.each([
    ["require_healthy", "failure"],
    ["ignore_warnings", "success"],
  ] as const)("a warning with on_update = %s is a %s", (OnUpdate, status) => {
    const state = stateOf({ OnUpdate });
    state.record("warning");
    expect(state.status).toBe(status);
  });
});

describe("check_restart", () => {
  // An outcome comes each second, from the task's start on.
  test.each([
    [{ Limit: 2, Grace: 0, IgnoreWarnings: false }, "cpcwcccc", [3]],
    [{ Limit: 2, Grace: 0, IgnoreWarnings: true }, "cwcwcc", [5]],
    [{ Limit: 2, Grace: 3e9, IgnoreWarnings: false }, "cccccc", [4]],
    [{ Limit: 0, Grace: 0, IgnoreWarnings: false }, "cccc", []],
  ])("with %j, %s restarts at %j", (CheckRestart, outcomes, expected) => {
    const state = stateOf({ CheckRestart });
    state.startGrace(0);
    const restarts = [...outcomes].flatMap((letter, second) => {
      state.record(LEVELS[letter]);
      return state.takeRestart(second * 1000) ? [second] : [];
    });
    expect(restarts).toEqual(expected);
  });
});

describe("addresses", () => {
  const ports = ["http", "mapped"].map((label, index) => ({
    label,
    value: 20_000 + index,
    to: 80,
    hostIp: "10.0.0.2",
  }));
  const inner = { ipv4: "172.17.0.2", ipv6: "", portMap: new Map([["mapped", 81]]) };
  const addressing = { nodeAddress: "10.0.0.1", ports, inner };

  test.each([
    ["auto", "http", "", "10.0.0.2:20000"],
    ["auto", "", "", "10.0.0.1:0"],
    ["auto", "443", "db.example.test", "db.example.test:443"],
    ["host", "mapped", "", "10.0.0.2:20001"],
    ["alloc", "http", "", "172.17.0.2:80"],
    ["driver", "mapped", "", "172.17.0.2:81"],
    ["driver", "6379", "", "172.17.0.2:6379"],
  ] as const)("mode %s, port %j and address %j give %s", (mode, portLabel, address, expected) => {
    expect(Object.values(resolveEndpoint({ mode, portLabel, address }, addressing)).join(":")).toBe(expected);
  });

  test("a container that advertises its address has it in mode auto, and not in mode host", () => {
    const advertising = { ...addressing, advertisesInner: true };
    const endpointIn = (mode: "auto" | "host") =>
      resolveEndpoint({ mode, portLabel: "http", address: "" }, advertising);
    expect(endpointIn("auto")).toEqual({ address: "172.17.0.2", port: 80 });
    expect(endpointIn("host")).toEqual({ address: "10.0.0.2", port: 20_000 });
  });

  test("an unknown label, or an address that the network lacks, is an error", () => {
    expect(() => resolveEndpoint({ mode: "auto", portLabel: "nope", address: "" }, addressing)).toThrow('"nope"');
    expect(() => resolveEndpoint({ mode: "alloc_ipv6", portLabel: "", address: "" }, addressing)).toThrow("no address");
  });
});
