import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { DROVER } from "../support/programs.ts";
import { until } from "../support/until.ts";

const NAME = "app.main[0]";
const LONG_LINE = "x".repeat(100_000);
const SCRIPT = `trap 'echo got HUP' HUP; echo one; head -c 100000 /dev/zero | tr '\\0' x; echo; echo three; echo oops >&2
echo "héllo" > "$NOMAD_TASK_DIR/note"; while true; do sleep 0.2; done`;

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
  const group = {
    Networks: [{ DynamicPorts: [{ Label: "http" }] }],
    Services: [{ Name: "web", Provider: "nomad", PortLabel: "http", Tags: ["blue"] }],
  };
  await cluster.exits(0, "job", "run", cluster.jobFile({ script: SCRIPT, group }));
  await until(
    "it has written its file",
    async () => (await cluster.drover("alloc", "fs", NAME, "main/local/note")).stdout,
  );
});
afterAll(() => cluster.stop());

test("an allocation is found by name, by id prefix and by job", async () => {
  const [{ ID }] = await cluster.allocations();
  for (const args of [[NAME], [ID.slice(0, 3)], [ID.slice(0, 9)], [ID.toUpperCase()], ["--job", "app"]]) {
    expect((await cluster.json("alloc", "status", ...args)).ID).toBe(ID);
  }
  expect(await cluster.exits(0, "alloc", "status", NAME)).toMatch(
    /http +127\.0\.0\.1:\d+[\s\S]*Task "main": running[\s\S]*Started/,
  );
  expect(await cluster.exits(1, "alloc", "status", "nope")).toContain("No allocation matches");
});

test("its service is listed", async () => {
  expect(await cluster.exits(0, "service", "list")).toMatch(/web +blue/);
  expect(await cluster.exits(0, "service", "info", "web")).toMatch(/127\.0\.0\.1:\d+ +app/);
  await cluster.exits(1, "service", "info", "nope");
});

test("logs come whole, or by their last lines or bytes", async () => {
  expect(await cluster.exits(0, "alloc", "logs", NAME)).toBe(`one\n${LONG_LINE}\nthree\n`);
  expect(await cluster.exits(0, "alloc", "logs", "-tail", "-n", "2", NAME)).toBe(`${LONG_LINE}\nthree\n`);
  expect(await cluster.exits(0, "alloc", "logs", "-c", "3", NAME, "main")).toBe("ee\n");
  expect(await cluster.exits(0, "alloc", "logs", "-stderr", NAME)).toBe("oops\n");
  expect(await cluster.json("alloc", "logs", "-stderr", NAME)).toEqual({ stderr: "oops\n" });
  expect(await cluster.exits(1, "alloc", "logs", NAME, "nope")).toContain("Choose with --task: main");
});

test("files are listed and read", async () => {
  expect(await cluster.exits(0, "alloc", "fs", NAME)).toMatch(/alloc\/[\s\S]*main\//);
  expect(await cluster.exits(0, "alloc", "fs", NAME, "main/local/note")).toBe("héllo\n");
  expect(await cluster.exits(0, "alloc", "fs", "-n", "1", NAME, "alloc/logs/main.stdout.0")).toBe("three\n");
  expect(await cluster.json("alloc", "fs", "--stat", NAME, "main/local/note")).toMatchObject({ Size: 7 });
  await cluster.exits(1, "alloc", "fs", NAME, "absent");
});

test("exec passes on arguments, input, both outputs and the exit code", async () => {
  const command = ["/bin/sh", "-c", 'cat; echo "$0" >&2; exit 7', "-json"];
  const input = "line\n".repeat(50_000);
  const exec = cluster.launch([...DROVER, "alloc", "exec", "-t=false", NAME, ...command], { input });
  expect(await exec.ended).toMatchObject({ code: 7, stdout: input, stderr: "-json\n" });
  const [start, end] = await until("the history has its end", async () => {
    const { Entries } = await cluster.api("/drover/v1/history?type=exec");
    return Entries.length === 2 && Entries.reverse();
  });
  expect(end.Message).toMatch(/^The exec session of \/bin\/sh that .+ asked for ended after \d/);
  expect(end).toMatchObject({ AllocID: start.AllocID, Task: "main" });
});

test("a signal shows up in followed logs", async () => {
  const logs = cluster.launch([...DROVER, "alloc", "logs", "-f", "-n", "1", "--job", "app"]);
  await logs.says(/three/);
  await cluster.exits(0, "alloc", "signal", "-s", "HUP", NAME);
  await logs.says(/got HUP/);
  await logs.kill();
});

test("restart keeps the allocation, and stop replaces it", async () => {
  const [first] = await cluster.runsOn(["a"]);
  await cluster.exits(0, "alloc", "restart", NAME);
  await until("it runs again", () =>
    cluster.running().some(({ pid, allocId }) => pid !== first.pid && allocId === first.allocId),
  );
  await cluster.exits(0, "alloc", "stop", NAME);
  await until("it is replaced", () => cluster.running().some(({ allocId }) => allocId !== first.allocId));
});
