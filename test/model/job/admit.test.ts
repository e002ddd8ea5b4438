import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { admitJob, checkJob } from "../../../src/model/job/admit.ts";
import * as limits from "../../../src/model/job/limits.ts";
import { Refusal } from "../../../src/model/refusal.ts";
import { INVALID, UNSUPPORTED, VALID } from "./admission-cases.ts";
import { edited, fullJob, type Parts, pathsIn, SECOND, TASK, writtenJob } from "./written-job.ts";

const errorsOf = (parts: Parts) => checkJob(writtenJob(parts)).errors.join("\n");

describe("validation", () => {
  test.each([...INVALID, ...UNSUPPORTED])("refuses with: %s", (message, parts) => {
    expect(errorsOf(parts)).toContain(message);
  });

  test("exec2 is refused with what to use instead", () => {
    expect(errorsOf({ task: { Driver: "exec2" } })).toContain('use "exec"');
  });

  test.each(VALID)("accepts %s", (_name, parts) => {
    expect(errorsOf(parts)).toBe("");
  });

  test("a refusal is a 400 that names every bad field by its path", () => {
    const job = writtenJob({ job: { Priority: 500 }, task: { Resources: { CPU: "lots" } } });
    expect(() => admitJob(job)).toThrow(Refusal);
    expect(() => admitJob(job)).toThrow(
      expect.objectContaining({
        status: 400,
        message: expect.stringMatching(/\* Priority: .*\n\* TaskGroups\[0\]\.Tasks\[0\]\.Resources\.CPU: /),
      }),
    );
  });

  test.each([null, undefined, "job", 1, []])("%j is not a job", (input) => {
    expect(checkJob(input)).toEqual({ job: null, errors: ["Job: must be a JSON object"], warnings: [] });
  });

  test("no value in any place makes it throw, and what it accepts is canonical", () => {
    const { job } = admitJob(fullJob());
    const property = fc.property(fc.constantFrom(...pathsIn(job)), fc.jsonValue({ maxDepth: 2 }), (path, value) => {
      const result = checkJob(JSON.parse(JSON.stringify(edited(job, path, () => value))));
      if (result.job === null) expect(result.errors).not.toEqual([]);
      else expect(admitJob(result.job).job).toEqual(result.job);
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});

describe("warnings", () => {
  test("an ordinary job has none", () => {
    expect(admitJob(writtenJob()).warnings).toEqual([]);
  });

  test.each<[string, Parts]>([
    ["Vault: no Vault is contacted", { task: { Vault: { Role: "web" } } }],
    ['waits for a node with "qemu"', { task: { Driver: "qemu", Config: { image_path: "a.img" } } }],
    [
      "each canary needs a volume",
      {
        group: {
          Update: { Canary: 1 },
          Volumes: { data: { Type: "host", Source: "data", AccessMode: "single-node-single-writer" } },
        },
      },
    ],
    ["Stagger: has no effect", { job: { Update: { Stagger: SECOND } } }],
    ["MBits: has no effect", { group: { Networks: [{ MBits: 10 }] } }],
    ["DiskMB: has no effect", { task: { Resources: { DiskMB: 10 } } }],
    ["Weights: has no effect", { group: { Services: [{ Weights: { Passing: 3 } }] } }],
    ["Scaling.Policy: Drover does not evaluate it", { group: { Scaling: { Max: 2, Policy: { cooldown: "1m" } } } }],
    ["cannot hold 500 restarts", { task: { RestartPolicy: { Attempts: 500 } } }],
    ['Attribute: "${node.dc}" is not an attribute', { job: { Spreads: [{ Attribute: "${node.dc}", Weight: 1 }] } }],
    [
      'Affinities[0].LTarget: "${rack}" is not an attribute',
      { job: { Affinities: [{ LTarget: "${rack}", Operand: "=", RTarget: "a", Weight: 1 }] } },
    ],
    [
      'RTarget: "${rack}" is not an attribute',
      { job: { Constraints: [{ LTarget: "${meta.a}", Operand: "=", RTarget: "${rack}" }] } },
    ],
  ])("accepts with: %s", (warning, parts) => {
    expect(admitJob(writtenJob(parts)).warnings).toEqual([expect.stringContaining(warning)]);
  });
});

describe("limits", () => {
  const many = (count: number, fields: object) =>
    Array.from({ length: count }, (_, n) => ({ ...fields, Name: `n${n}` }));

  test("groups and tasks", () => {
    const groups = (count: number) => ({ job: { TaskGroups: many(count, { Tasks: [TASK] }) } });
    expect(errorsOf(groups(limits.MAX_GROUPS_PER_JOB))).toBe("");
    expect(errorsOf(groups(limits.MAX_GROUPS_PER_JOB + 1))).toContain("limit of 500 groups");
    expect(errorsOf({ group: { Tasks: many(limits.MAX_TASKS_PER_GROUP, TASK) } })).toBe("");
    expect(errorsOf({ group: { Tasks: many(limits.MAX_TASKS_PER_GROUP + 1, TASK) } })).toContain("limit of 100 tasks");
  });

  test("size is counted in bytes", () => {
    expect(errorsOf({ job: { Meta: { a: "x".repeat(900_000) } } })).toBe("");
    expect(errorsOf({ job: { Meta: { a: "é".repeat(600_000) } } })).toContain("limit of 1000000 bytes");
  });

  test("nesting that would overflow the stack", () => {
    const deep = JSON.parse(`${"[".repeat(100_000)}${"]".repeat(100_000)}`);
    expect(errorsOf({ task: { Driver: "other", Config: { deep } } })).toContain("nests deeper than the limit");
  });

  test("a name that defaults would repeat", () => {
    const Services = Array(1000).fill({});
    expect(errorsOf({ job: { ID: "x".repeat(500_000) }, group: { Services } })).toContain(
      "ID: is longer than the limit",
    );
    const expanding = { job: { ID: "x".repeat(200) }, group: { Services: [{ Name: "${JOB}".repeat(30) }] } };
    expect(errorsOf(expanding)).toContain("Services[0].Name: is longer than the limit");
  });

  test("patterns that are costly to compile", () => {
    const matching = (RTarget: string) => ({
      job: { Constraints: [{ LTarget: "${node.unique.id}", Operand: "regexp", RTarget }] },
    });
    expect(errorsOf(matching("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"))).toBe("");
    expect(errorsOf(matching("a{1000}".repeat(100)))).toContain("regular expressions expand past the limit");
    expect(errorsOf(matching(`(${"a".repeat(100)}){1000}`))).toContain("regular expressions expand past the limit");
    const Periodic = { Spec: `* * * * * ${"2030,".repeat(1000)}2031` };
    expect(errorsOf({ job: { Type: "batch", Periodic } })).toContain("longer than 1000 characters");
  });

  test("a flood of values, of empty blocks or of errors", () => {
    expect(errorsOf({ job: { Datacenters: Array(limits.MAX_JOB_VALUES).fill("a") } })).toContain(
      "limit of 100000 values",
    );
    expect(errorsOf({ group: { Services: Array(50_000).fill({}) } })).toContain("limit of 20000 lists and maps");
    const { errors } = checkJob(writtenJob({ job: { Datacenters: Array(100).fill(SECOND) } }));
    expect(errors.slice(limits.MAX_REPORTED_ERRORS)).toEqual(["and more"]);
  });
});
