// What the command does before it reaches any server.
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { DROVER, run, temporaryFolder } from "../support/programs.ts";

const dir = temporaryFolder();
const hangsUp = createServer((socket) => socket.destroy());
let address: string;
beforeAll(async () => {
  await once(hangsUp.listen(0, "127.0.0.1"), "listening");
  address = `http://127.0.0.1:${hangsUp.address().port}`;
});
afterAll(() => {
  hangsUp.close();
  rmSync(dir, { recursive: true });
});

function drover(line: string, env = {}, input = "") {
  return run([...DROVER, ...line.split(" ")], { cwd: dir, env: { NOMAD_ADDR: address, ...env }, input });
}

const JOB = `variable "a" {}
variable "b" {}
variable "c" {}
job "web" {
  meta {
    all  = "\${var.a} \${var.b} \${var.c}"
    note = file("note.txt")
  }
}`;

test("variables come from the environment, files and flags, in Nomad's spelling too", async () => {
  writeFileSync(join(dir, "web.hcl"), JOB);
  writeFileSync(join(dir, "note.txt"), "é");
  writeFileSync(join(dir, "web.vars"), 'b = "file"\nc = "file"');
  const env = { NOMAD_VAR_a: "env", NOMAD_VAR_b: "env", NOMAD_VAR_c: "env" };
  const ours = await drover("job run --output --var-file web.vars --var c=-x=y web.hcl", env);
  expect(JSON.parse(ours.stdout).Job.Meta).toEqual({ all: "env file -x=y", note: "é" });

  const saved = `\uFEFF${JOB.replaceAll("\n", "\r\n")}`;
  const nomads = await drover("job run -output=true -detach=false -var-file=web.vars -var=c=-x=y -", env, saved);
  expect(nomads).toEqual(ours);
});

test("a fault in a job file is shown in its place, and job plan exits 255", async () => {
  writeFileSync(join(dir, "typo.hcl"), 'job "web" {\n  datacenter = ["a"]\n}');
  const { code, stderr } = await drover("job plan typo.hcl");
  expect(code).toBe(255);
  expect(stderr).toMatch(/typo\.hcl:2:3: .*Did you mean "datacenters"\?\n +2 \| +datacenter = /i);
});

test.each([
  ["job run absent.hcl", "Cannot read absent.hcl: there is no such file."],
  ["job run .", "it is a folder"],
  ["job run -detatch x", "Did you mean --detach?"],
  ["jbo status", "Did you mean job?"],
  ["job status", "No answer from http://127.0.0.1:"],
  ["job status --address localhost:1", '"localhost:1" is not an address'],
  ["node drain", "Name some nodes"],
  ["node drain --pool= --datacenter dc1", "cannot be empty"],
  ["node drain --pool web a", "not both"],
  ["node drain -node-pool=web a", "not both"],
  ["node eligibility --disable --node-class big a", "not both"],
  ["node drain --force --surge a", "cannot be used with"],
  ["node drain --deadline soon a", "Give a duration"],
  ["node drain --wait-for system a", '"batch,service"'],
  ["node eligibility a", "Add --disable"],
  ["var get ../jobs", "not a variable's path"],
  ["var put db password", "KEY=VALUE"],
  ["server --port 70000", "up to 65535"],
])("%s fails, and says why", async (line, message) => {
  expect(await drover(line)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
});

test("help has examples, and never shows the token", async () => {
  const { code, stdout } = await drover("node drain -help", { NOMAD_TOKEN: "hunter2" });
  expect(code).toBe(0);
  expect(stdout).toMatch(/Examples:\n {2}drover node drain --dry-run/);
  expect(stdout).not.toContain("hunter2");
});

/** The libraries, and the folders of src/, that a command loads. The bundle names each file in a comment. */
async function loadedBy(line: string) {
  const { stderr } = await drover(line, { NODE_DEBUG: "esm,module" });
  const files = new Set([...stderr.matchAll(/file:\/\/[^\s'"]+\.js/g)].map(([url]) => url));
  const chunks = [...files].filter((url) => url.includes("/dist/cli/"));
  const text = [...files, ...chunks.map((url) => readFileSync(new URL(url), "utf8"))].join("\n");
  const parts = text.matchAll(/^(?:\/\/ |file:)(?:\S*node_modules\/|src\/)([^/]+)\//gm);
  const required = stderr.matchAll(/load "\S*node_modules\/([^/]+)\//g);
  return new Set([...parts, ...required].map(([, name]) => name));
}

test.each(["job status", "node status", "alloc status", "var list", "audit"])("%s loads little", async (line) => {
  const loaded = await loadedBy(line);
  loaded.delete("model");
  expect([...loaded].sort()).toEqual(["cli", "commander", "http-proxy"]);
});

test("reading a job file loads the parser, but neither Miniflare nor the agent", async () => {
  const loaded = await loadedBy("job run absent.hcl");
  expect(loaded).toContain("hcl");
  expect(loaded).not.toContain("miniflare");
  expect(loaded).not.toContain("agent");
});
