import { describe, expect, test } from "vitest";
import { admitJob } from "../../../src/model/job/admit.ts";
import { type ClassTable, FIELD_CLASSES, restartReason, sameSpec } from "../../../src/model/job/field-classes.ts";
import { another, edited, fullJob, type Parts, TASK, writtenJob } from "./written-job.ts";

const admitted = (parts?: Parts) => admitJob(writtenJob(parts)).job;

function fieldsOf(table: ClassTable, prefix: string[] = []) {
  return Object.entries(table).flatMap(([field, entry]): { path: string[]; fieldClass: string }[] =>
    typeof entry === "string" ? [{ path: [...prefix, field], fieldClass: entry }] : fieldsOf(entry, [...prefix, field]),
  );
}

describe.each([
  { level: "job", table: FIELD_CLASSES.job, at: [] },
  { level: "group", table: FIELD_CLASSES.group, at: ["TaskGroups", "0"] },
  { level: "task", table: FIELD_CLASSES.task, at: ["TaskGroups", "0", "Tasks", "0"] },
])("a $level's fields", ({ table, at }) => {
  const { job } = admitJob(fullJob());

  test.each(fieldsOf(table))("$path is $fieldClass", ({ path, fieldClass }) => {
    const changed = edited(job, [...at, ...path], another);
    expect(sameSpec(job, changed)).toBe(false);
    expect(restartReason(job, changed, "web") !== null).toBe(fieldClass === "restart");
  });
});

describe("restartReason", () => {
  test.each<[string, Parts]>([
    ["the node pool", { job: { NodePool: "edge" } }],
    ["the datacenters", { job: { Datacenters: ["dc2"] } }],
    ["a constraint", { task: { Constraints: [{ LTarget: "${meta.a}", Operand: "is_set" }] } }],
    ["the count", { group: { Count: 9 } }],
    ["the update block", { job: { Update: { MaxParallel: 4 } } }],
    ["a service", { group: { Services: [{ Name: "web" }] } }],
    ["the kill timeout", { task: { KillTimeout: 0 } }],
  ])("changing %s restarts nothing", (_name, parts) => {
    expect(restartReason(admitted(), admitted(parts), "web")).toBeNull();
  });

  test.each<[string, Parts]>([
    ['task "main": Env changed', { task: { Env: { A: "1" } } }],
    ['task "main": Config changed', { task: { Config: { command: "/bin/false" } } }],
    ['task "main": Resources.MemoryMB changed', { task: { Resources: { MemoryMB: 64 } } }],
    ['task "main": Meta changed', { job: { Meta: { a: "1" } } }],
    ['group "web": EphemeralDisk changed', { group: { EphemeralDisk: { Sticky: true } } }],
    ['group "web": Networks changed', { group: { Networks: [{ DynamicPorts: [{ Label: "http" }] }] } }],
    ['task "log" added', { group: { Tasks: [TASK, { ...TASK, Name: "log" }] } }],
    ['task "main" removed', { task: { Name: "other" } }],
    ['group "web" removed', { group: { Name: "other" } }],
  ])("says %s", (reason, parts) => {
    expect(restartReason(admitted(), admitted(parts), "web")).toBe(reason);
  });

  test("a change to one group leaves the other alone", () => {
    const withEnv = (Env: object) =>
      admitted({
        job: {
          TaskGroups: [
            { Name: "a", Tasks: [TASK] },
            { Name: "b", Tasks: [{ ...TASK, Env }] },
          ],
        },
      });
    expect(restartReason(withEnv({}), withEnv({ A: "1" }), "a")).toBeNull();
    expect(restartReason(withEnv({}), withEnv({ A: "1" }), "b")).not.toBeNull();
  });

  test("Meta counts as the tasks see it", () => {
    const Meta = { a: "1" };
    expect(restartReason(admitted({ job: { Meta } }), admitted({ task: { Meta } }), "web")).toBeNull();
  });
});

test("the order of a map's keys never matters, and that of arguments does", () => {
  const first = admitted({ task: { Env: { A: "1", B: "2" }, Config: { command: "a", args: ["x", "y"] } } });
  const second = admitted({ task: { Env: { B: "2", A: "1" }, Config: { args: ["x", "y"], command: "a" } } });
  const third = admitted({ task: { Env: { A: "1", B: "2" }, Config: { command: "a", args: ["y", "x"] } } });
  expect([sameSpec(first, second), restartReason(first, second, "web")]).toEqual([true, null]);
  expect(sameSpec(first, third)).toBe(false);
});
