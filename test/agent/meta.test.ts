import { expect, test } from "vitest";
import { MAX_EXPANDED_VALUE_BYTES, MAX_EXPANSION_BYTES } from "../../src/agent/environment/expansion.ts";
import { groupVariables, taskVariables } from "../../src/agent/environment/variables.ts";
import type { AllocHandle } from "../../src/agent/runner/handles.ts";
import type { Job } from "../../src/model/job/job.ts";
import { jobSpec, World } from "../region/world.ts";

const meta = (key: string) => `\${NOMAD_META_${key}}`;

function allocOf(job: Job) {
  const fingerprint = { datacenter: "dc1", attributes: { arch: "arm" }, capacity: { cpuMhz: 1000, cores: 1 } };
  const node = { region: "global", meta: { rack: "r1", tricky: meta("secret") }, fingerprint };
  const assignment = { id: "alloc-id", jobId: "app", group: "main", index: 3, namespace: "default", ports: [] };
  return { job, group: job.TaskGroups[0], node, assignment } as unknown as AllocHandle;
}

function environmentOf(alloc: AllocHandle) {
  const paths = { alloc: "/alloc", local: "/local", secrets: "/secrets" };
  return Object.fromEntries(
    taskVariables(alloc, { task: alloc.group.Tasks[0], paths, cores: [], inherited: {}, added: [] }),
  );
}

const environment = (sketch: object) => environmentOf(allocOf(jobSpec(sketch)));

test("values refer to one another in any order and at any level, and to the node and the task", () => {
  const alloc = allocOf(
    jobSpec({
      job: {
        Meta: { url: `${meta("BUCKET")}/\${NOMAD_ALLOC_INDEX}`, "tenant-name": "job", where: "${NOMAD_TASK_DIR}" },
      },
      group: { Meta: { bucket: `${meta("prefix")}-\${meta.rack}`, prefix: `${meta("tenant-name")}-\${attr.arch}` } },
      task: { Meta: { "tenant-name": "${node.datacenter}" }, Env: { URL: meta("url") } },
    }),
  );
  expect(environmentOf(alloc)).toMatchObject({
    NOMAD_META_URL: "dc1-arm-r1/3",
    NOMAD_META_where: "/local",
    URL: "dc1-arm-r1/3",
  });
  expect(groupVariables(alloc).get("NOMAD_META_url")).toBe("job-arm-r1/3");
});

test("a reference into a cycle, or to nothing, is left as written, whatever the order", () => {
  const written = { a: `a${meta("b")}${meta("c")}`, b: `b${meta("a")}`, c: "c", d: `${meta("a")}${meta("none")}` };
  for (const entries of [Object.entries(written), Object.entries(written).reverse()]) {
    expect(environment({ job: { Meta: Object.fromEntries(entries) } })).toMatchObject({
      NOMAD_META_a: `a${meta("b")}c`,
      NOMAD_META_b: written.b,
      NOMAD_META_d: written.d,
    });
  }
});

test("a long chain is resolved", () => {
  const Meta = Object.fromEntries(Array.from({ length: 20_000 }, (_, n) => [`k${n}`, meta(`k${n + 1}`)]));
  expect(environment({ job: { Meta: { ...Meta, k20000: "end" } } }).NOMAD_META_k0).toBe("end");
});

test("values that double at each step stay small enough for the task to start", () => {
  const doubling = (refer: (key: string) => string) =>
    Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`k${n}`, n ? refer(`k${n - 1}`).repeat(2) : "é"]));
  const variables = environment({ job: { Meta: doubling(meta) }, task: { Env: doubling((key) => `\${${key}}`) } });
  expect([variables.NOMAD_META_k3, variables.k3]).toEqual(["é".repeat(8), "é".repeat(8)]);
  expect(variables.NOMAD_META_k199).toBe(meta("k198").repeat(2));
  const sizes = Object.values(variables).map((value) => Buffer.byteLength(value));
  expect(Math.max(...sizes)).toBeLessThanOrEqual(MAX_EXPANDED_VALUE_BYTES);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(3 * MAX_EXPANSION_BYTES);
});

test("a dispatched value and a node's stay text, while a default that was not replaced is filled in", () => {
  const ParameterizedJob = { MetaRequired: ["input"], MetaOptional: ["extra", "absent", "kept"] };
  const Meta = { secret: "hidden", kept: `<${meta("input")}${meta("absent")}>`, node: "${meta.tricky}" };
  const world = new World();
  world.submit({ type: "batch", job: { ParameterizedJob, Meta }, task: { Env: { COPY: meta("extra") } } });
  const given = { input: meta("secret"), extra: "${meta.rack} ${NOMAD_ALLOC_ID}" };
  const { childId } = world.do("dispatchJob", { ...world.ref(), meta: given, idPrefix: "", idempotencyToken: "" });
  expect(environmentOf(allocOf(world.core.state.version(world.job(childId).versionId).spec))).toMatchObject({
    NOMAD_META_input: given.input,
    NOMAD_META_kept: `<${given.input}>`,
    NOMAD_META_node: meta("secret"),
    COPY: given.extra,
  });
});
