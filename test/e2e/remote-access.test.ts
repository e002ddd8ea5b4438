import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { until } from "../support/until.ts";

const SCRIPT = `trap 'echo signalled' HUP; seq 100; echo warned >&2; echo kept > local/note; echo hidden > secrets/key
while :; do sleep 0.1; done`;

const SHOUT = { Name: "shout", Command: "/bin/sh", Args: ["-c", "tr a-z A-Z; exit 7"] };

let cluster: Cluster;
let alloc: string;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
  const check = { Name: "alive", Type: "script", Command: "/bin/true", Interval: 1e9, Timeout: 30e9 };
  await succeeds(
    "job",
    "run",
    "-json",
    cluster.jobFile({ script: SCRIPT, task: { Services: [{ Name: "web", Checks: [check] }], Actions: [SHOUT] } }),
  );
  alloc = (await cluster.allocations())[0].ID;
  await until("its files are written", () => existsSync(join(cluster.dir, "a/alloc", alloc, "main/secrets/key")));
});
afterAll(() => cluster?.stop());

async function succeeds(...args: string[]) {
  const { code, stdout, stderr } = await cluster.nomad(...args);
  expect({ code, stderr }).toMatchObject({ code: 0, stderr: "" });
  return stdout;
}

test("alloc logs reads, tails and follows", async () => {
  expect(await succeeds("alloc", "logs", alloc)).toMatch(/^1\n2\n[\d\n]+100\n$/);
  expect(await succeeds("alloc", "logs", "-stderr", alloc)).toBe("warned\n");
  expect(await succeeds("alloc", "logs", "-tail", "-n", "2", alloc)).toBe("99\n100\n");
  const follower = cluster.launch(["nomad", "alloc", "logs", "-f", "-stdout", alloc]);
  await follower.says(/100/);
  await succeeds("alloc", "signal", "-s", "HUP", alloc);
  await follower.says(/signalled/);
  await follower.kill();
});

test("alloc fs lists, describes, reads and follows, but not secrets", async () => {
  expect(await succeeds("alloc", "fs", alloc)).toMatch(/alloc\/\n.*main\//);
  expect(await succeeds("alloc", "fs", "-stat", alloc, "main/local/note")).toMatch(/5 B .*text\/plain.* note/);
  expect(await succeeds("alloc", "fs", alloc, "main/local/note")).toBe("kept\n");
  expect(await succeeds("alloc", "fs", "-tail", "-c", "3", alloc, "main/local/note")).toBe("pt\n");
  const follower = cluster.launch(["nomad", "alloc", "fs", "-f", alloc, "main/local/note"]);
  await follower.says(/kept/);
  await follower.kill();
  const secret = await cluster.nomad("alloc", "fs", alloc, "main/secrets/key");
  expect(secret).toMatchObject({ code: 1, stdout: "", stderr: expect.stringContaining("prohibited") });
});

test("alloc exec passes input, both outputs and the exit code", async () => {
  const command = ["nomad", "alloc", "exec", alloc, "sh", "-c", "tr a-z A-Z; echo $NOMAD_JOB_ID >&2; exit 7"];
  expect(await cluster.launch(command, { input: "hi\n" }).ended).toMatchObject({
    code: 7,
    stdout: "HI\n",
    stderr: "app\n",
  });
  const missing = await cluster.nomad("alloc", "exec", alloc, "no-such-program");
  expect(missing).toMatchObject({ code: 1, stderr: expect.stringContaining("not found") });
});

test("action runs what the job names, in a chosen allocation or in any", async () => {
  for (const where of [
    ["-alloc", alloc],
    ["-group", "main", "-task", "main"],
  ]) {
    const outcome = await cluster.launch(["nomad", "action", "-job", "app", ...where, "shout"], { input: "hi\n" })
      .ended;
    expect(outcome).toMatchObject({ code: 7, stdout: "HI\n" });
  }
});

test("var lock holds the lock while its command runs, and renews it", async () => {
  // The CLI renews after seven tenths of the TTL, and gives up the command if that fails.
  const script = "echo leading; sleep 15; until [ -e refused ]; do sleep 0.1; done; nomad var get -out=json leader";
  const holder = cluster.launch(["nomad", "var", "lock", "-ttl=20s", "leader", script]);
  await holder.says(/leading/);
  expect(await succeeds("var", "lock", "-early-return", "leader", "echo ran")).toBe("");
  cluster.file("refused", "");
  expect(await holder.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('"TTL": "20s"') });
  expect(await succeeds("var", "lock", "-early-return", "leader", "echo ran")).toBe("ran\n");
});

test("alloc exec gives a terminal of the caller's size", async () => {
  const inTerminal = `stty rows 33 cols 99; nomad alloc exec ${alloc} sh -c 'tty; stty size; exit 3'`;
  const { code, stdout } = await cluster.launch(["script", "-qec", inTerminal, "/dev/null"], { input: null }).ended;
  expect({ code, stdout }).toEqual({ code: 3, stdout: expect.stringMatching(/\/dev\/pts\/\d+\s+33 99/) });
});

test("alloc status, alloc checks and node status show live figures", async () => {
  expect(await succeeds("alloc", "status", "-stats", alloc)).toMatch(
    /\d+\/50 MHz +[\d.]+ [KM]iB\/32 MiB[\s\S]*Cache +RSS +Swap +Usage/,
  );
  expect(await succeeds("alloc", "checks", alloc)).toMatch(/Name += +alive[\s\S]*Status += +success/);
  const node = await succeeds("node", "status", "-stats", (await cluster.node("a")).ID);
  expect(node).toMatch(/Allocation Resource Utilization[\s\S]*Host Resource Utilization[\s\S]*CPU += cpu0/);
});

test("alloc restart and job restart start the task again in place", async () => {
  await succeeds("alloc", "restart", alloc);
  await until("a second process", () => cluster.started().length === 2);
  await succeeds("job", "restart", "-yes", "-on-error=fail", "app");
  await until("a third process", () => cluster.started().length === 3);
  expect(cluster.running()).toMatchObject([{ allocId: alloc }]);
});
