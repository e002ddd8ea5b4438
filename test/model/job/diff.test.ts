import { expect, test } from "vitest";
import { admitJob } from "../../../src/model/job/admit.ts";
import { diffJobs } from "../../../src/model/job/diff.ts";
import { another, edited, fullJob, type Parts, pathsIn, SECOND, TASK, writtenJob } from "./written-job.ts";

const admitted = (parts?: Parts) => admitJob(writtenJob(parts)).job;

interface Node {
  Type: string;
  Name?: string;
  Old?: string;
  New?: string;
  Annotations?: string[] | null;
  Fields?: Node[] | null;
  Objects?: Node[] | null;
  TaskGroups?: Node[] | null;
  Tasks?: Node[] | null;
}

function lines(node: Node): string[] {
  const values = node.Old === undefined ? "" : ` "${node.Old}" => "${node.New}"`;
  const notes = node.Annotations ? ` (${node.Annotations})` : "";
  const children = [node.Fields, node.Objects, node.TaskGroups, node.Tasks].flatMap((list) => list ?? []);
  return [`${node.Type} ${node.Name ?? "job"}${values}${notes}`, ...children.flatMap(lines).map((line) => `  ${line}`)];
}

const diff = (from: Parts, to: Parts, contextual = false) =>
  lines(diffJobs(admitted(from), admitted(to), { contextual }));

test("an unchanged job still lists its groups and tasks", () => {
  expect(diff({}, {}, true)).toEqual(["None job", "  None web", "    None main"]);
});

test("fields, maps, lists and driver options carry Nomad's names", () => {
  const from = { job: { Datacenters: ["a", "b"] }, task: { Env: { V: "1" }, Config: { command: "a", args: ["x"] } } };
  const to = {
    job: { Datacenters: ["a", "c"], NodePool: "edge", Constraints: [{ Operand: "distinct_hosts" }] },
    group: { Count: 2 },
    task: { Env: { V: "2", EMPTY: "" }, Config: { command: "a", args: ["y"] } },
  };
  expect(diff(from, to)).toEqual([
    "Edited job",
    '  Edited NodePool "default" => "edge"',
    "  Edited Datacenters",
    '    Added Datacenters "" => "c"',
    '    Deleted Datacenters "b" => ""',
    "  Added Constraint",
    '    Added Operand "" => "distinct_hosts"',
    "  Edited web",
    '    Edited Count "1" => "2" (forces create)',
    "    Edited main (forces create/destroy update)",
    '      Added Env[EMPTY] "" => ""',
    '      Edited Env[V] "1" => "2"',
    "      Edited Config",
    '        Edited args[0] "x" => "y"',
  ]);
});

test("a contextual diff shows a changed block whole, and no other", () => {
  expect(diff({}, { task: { LogConfig: { MaxFiles: 3 } } }, true).slice(2)).toEqual([
    "    Edited main (forces in-place update)",
    "      Edited LogConfig",
    '        None Disabled "false" => "false"',
    '        None MaxFileSizeMB "10" => "10"',
    '        Edited MaxFiles "10" => "3"',
  ]);
});

test("a new job is added at every level", () => {
  const added = lines(diffJobs(null, admitted(), { contextual: false }));
  expect(added.every((line) => line.trimStart().startsWith("Added"))).toBe(true);
  expect(added).toEqual(
    expect.arrayContaining(['    Added Count "" => "1" (forces create)', "    Added main (forces create)"]),
  );
});

test("what goes away forces destruction", () => {
  const from = { group: { Count: 3, Tasks: [TASK, { ...TASK, Name: "log" }] } };
  expect(diff(from, {})).toEqual(
    expect.arrayContaining(['    Edited Count "3" => "1" (forces destroy)', "    Deleted log (forces destroy)"]),
  );
});

test("a live change is not called in-place when its group restarts anyway", () => {
  const to = { group: { EphemeralDisk: { Sticky: true } }, task: { KillTimeout: SECOND } };
  expect(diff({}, to)).toContain("    Edited main (forces create/destroy update)");
});

test("a history has no annotations", () => {
  const to = admitted({ group: { Count: 2 }, task: { Env: { A: "1" } } });
  expect(lines(diffJobs(admitted(), to, { contextual: true, annotated: false })).join()).not.toContain("forces");
});

test("an inherited restart policy shows once, on the group", () => {
  expect(diff({}, { group: { RestartPolicy: { Attempts: 1 } } })).toContain("    None main");
});

// `nomad job plan` reports no change for a diff of type None, so a diff must miss nothing that makes a new version.
test("every changed value, and every reordered list, shows", () => {
  const { job } = admitJob(fullJob());
  const change = (value: unknown) => {
    if (Array.isArray(value)) return value.length > 1 ? value.toReversed() : [...value, ...value];
    return typeof value === "object" ? value : another(value);
  };
  const changes = pathsIn(job)
    .filter((path) => path.join() !== "ID")
    .map((path) => ({ path, changed: edited(job, path, change) }))
    .filter(({ changed }) => JSON.stringify(changed) !== JSON.stringify(job));
  const missed = changes.filter(({ changed }) => diffJobs(job, changed, { contextual: true }).Type === "None");
  expect(changes.length).toBeGreaterThan(200);
  expect(missed.map(({ path }) => path.join("."))).toEqual([]);
});

test("a driver option that only changes its type shows", () => {
  const withArgs = (args: unknown[]) => ({ task: { Config: { command: "a", args } } });
  expect(diff(withArgs([80]), withArgs(["80"]))).toContain('        Edited args[0] "80" => ""80""');
});
