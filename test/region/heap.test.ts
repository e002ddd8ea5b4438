import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Inspector } from "../../bench/rig/inspector.ts";
import { BYTES_PER_MB } from "../../src/model/units.ts";
import { until } from "../support/until.ts";
import { MIXES } from "./heap/mixes.ts";

let runtime: Miniflare;
let inspector: Inspector;

async function ask(step, mix?) {
  const response = await runtime.dispatchFetch("http://localhost", {
    method: "POST",
    body: JSON.stringify({ step, mix }),
  });
  const text = await response.text();
  expect(response.status, text).toBe(200);
  return Number(text);
}

async function measure(step, mix?) {
  const estimated = (await ask(step, mix)) / BYTES_PER_MB;
  // Compiling in the background can hold on to an earlier state through any number of ordinary collections.
  await until("only the latest state is left", async () => {
    await inspector.retainedMb();
    const isAlone = (await ask("count states")) === 1;
    // This one is thorough. It is not awaited, as it runs only with the next request.
    if (!isAlone) inspector.send("HeapProfiler.collectGarbage").catch(() => {});
    return isAlone;
  });
  return { estimated, measured: await inspector.retainedMb() };
}

beforeAll(async () => {
  const entryPoints = [fileURLToPath(new URL("heap/worker.ts", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, format: "esm", target: "es2023" });
  runtime = new Miniflare({
    modules: [{ type: "ESModule", path: "worker.js", contents: outputFiles[0].text }],
    compatibilityDate: "2026-04-26",
    cf: false,
    inspectorPort: 0,
  });
  inspector = await Inspector.connect((await runtime.getInspectorURL()).origin);
  // Compiled code is on the heap too, so most of it is made beforehand.
  await measure("begin");
  for (const mix of ["small jobs", "ports"]) await measure("fill", mix);
  await measure("reload");
});

afterAll(async () => {
  inspector?.close();
  await runtime?.dispose();
});

test.each(Object.keys(MIXES))("the estimate of %s covers the heap that they take, also after a reload", async (mix) => {
  const before = await measure("begin");
  for (const step of ["fill", "reload"]) {
    const after = await measure(step, mix);
    const [estimated, measured] = [after.estimated - before.estimated, after.measured - before.measured];
    // A hash table is between half full and full, and the estimate cannot know what records share.
    expect(estimated / measured, step).toBeGreaterThan(0.9);
    expect(estimated / measured, step).toBeLessThan(5);
  }
});
