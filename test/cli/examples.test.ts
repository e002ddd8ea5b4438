import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { UserShell } from "../support/user-shell.ts";

const EXAMPLES = join(ROOT, "examples");
const shell = new UserShell();
beforeAll(() => shell.startDev().then(() => {}));
afterAll(() => shell.close());

/** Runs the commands in an example's opening comment. Each must exit as its remark says, and gives its output. */
async function follow(example: string) {
  const lines = readFileSync(join(EXAMPLES, `${example}.nomad.hcl`), "utf8").matchAll(/^# {3}(drover .*)$/gm);
  const outputs: string[] = [];
  for (const [, line] of lines) {
    const { code, output } = await shell.type(line, EXAMPLES).ended;
    const allowed = line.includes("job plan") ? [0, 1] : [line.includes("exits 2") ? 2 : 0];
    expect(allowed, `${line}\n${output}`).toContain(code);
    outputs.push(output);
  }
  return outputs;
}

test("change-pool", async () => {
  const [, plan, , visits, planWithoutMigrate] = await follow("change-pool");
  expect(plan).toMatch(/move .* -> charlie .*pool/);
  expect(plan).not.toContain("left behind");
  expect(visits).toMatch(/^ran on (alpha|bravo)\nran on charlie\n$/);
  expect(planWithoutMigrate).toContain("left behind on charlie");
});

test("change-datacenters", async () => {
  const [, narrowed, impossible, explanation] = await follow("change-datacenters");
  expect(narrowed).toMatch(/on bravo: stop/);
  expect(narrowed).not.toMatch(/on alpha: stop/);
  expect(impossible).toContain('datacenter "dc9"');
  expect(explanation).toMatch(/alpha[\s\S]*dc9/);
  expect(await shell.nodesOf("regional")).toEqual(["alpha", "alpha"]);
});

test("system-constraint", async () => {
  const [, plan, impossible] = await follow("system-constraint");
  expect(plan).toContain("Plan: 2 to keep.");
  expect(impossible).toMatch(/meta\.disk.*tape/);
  expect(await shell.nodesOf("disk-monitor")).toEqual(["alpha", "charlie"]);
});

test("system-ineligible", async () => {
  const [, , , audit] = await follow("system-ineligible");
  expect(audit).toMatch(/0 misplaced, 1 outdated[\s\S]*bravo/);
  await until("bravo catches up", async () => (await shell.type("drover audit --job log-shipper").ended).code === 0);
});

test("retire-node", async () => {
  const [, , allocations, , node] = await follow("retire-node");
  expect(allocations).toMatch(/alpha +0 +running/);
  expect(node).toMatch(/Reason +old image/);
  expect(await shell.nodesOf("shop")).toEqual(["bravo", "bravo"]);
});

test("hello", async () => {
  const [logs, plan] = await follow("hello");
  expect(logs).toContain("Hello from");
  expect(plan).toContain("2 to move");
  expect(await shell.nodesOf("hello")).toHaveLength(3);
});

test("the stack's jobs are valid, and ask for the volumes that its files make", async () => {
  const type = (line: string) => shell.type(line, join(EXAMPLES, "stack")).ended;
  const jobs = [
    ["certificates", "--var acme_email=ops@example.com ingress.nomad.hcl"],
    ["database", "--var domain=feeds.example.com feeds.nomad.hcl"],
  ];
  for (const [volume, job] of jobs) {
    const [created, validated, parsed] = await Promise.all([
      type(`drover volume create ${volume}.volume.hcl`),
      type(`drover job validate ${job}`),
      type(`drover job run --output ${job}`),
    ]);
    expect(created.code, created.output).toBe(0);
    expect(validated.code, validated.output).toBe(0);
    expect(validated.output).not.toMatch(/warning/i);
    const asked = JSON.parse(parsed.stdout).Job.TaskGroups.at(-1).Volumes[volume];
    const made = await shell.json(`drover volume status ${asked.Source}`);
    expect(made.RequestedCapabilities).toMatchObject([{ AccessMode: asked.AccessMode }]);
    expect(asked.Sticky).toBe(true);
  }
});
