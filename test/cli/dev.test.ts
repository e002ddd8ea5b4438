import { afterEach, beforeEach, expect, test } from "vitest";
import { programsWith, sendSignal, survivors } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { UserShell } from "../support/user-shell.ts";

let shell: UserShell;
beforeEach(() => {
  shell = new UserShell();
});
afterEach(() => shell.close());

/** A task is reported running a moment before its command has started. */
function clusterProcesses() {
  return until("workerd and the example's task run", () => {
    const processes = shell.processes();
    const runs = (text: string) => processes.some(({ commandLine }) => commandLine.includes(text));
    return runs("workerd") && runs("Hello from alpha") && processes;
  });
}

test("dev runs a job on three nodes, its suggestions work, and Ctrl-C leaves nothing", async () => {
  const dev = await shell.startDev();
  const nodes = await shell.json("drover node status");
  expect(nodes.map((node) => `${node.Name} ${node.NodePool} ${node.Datacenter}`).sort()).toEqual([
    "alpha default dc1",
    "bravo default dc2",
    "charlie edge dc1",
  ]);
  expect(await shell.nodesOf("hello")).toEqual(["alpha", "bravo"]);

  const [status, logs, drain, plan] = [...dev.stdout.matchAll(/^ {2}(drover .*)$/gm)].map((match) => match[1]);
  await shell.type(status).says(/Status +running/);
  await shell.type(drain).says(/alpha -> bravo/);
  await shell.type(plan).says(/2 to move/);

  const second = await shell.type(`drover dev --port ${new URL(shell.address).port}`).ended;
  expect(second.code).toBe(1);
  expect(second.stderr).toMatch(/^Error: Port \d+ is already in use.*--port\.\n$/);

  const following = shell.type(logs);
  await following.says(/Hello from/);
  await following.kill();

  const processes = await clusterProcesses();
  dev.signal("SIGINT");
  expect((await dev.ended).code).toBe(0);
  await until("nothing is left", () => survivors(processes).length === 0);
  expect(shell.temporaryFiles()).toEqual([]);
});

test("dev outlives a killed agent, and still ends that agent's tasks", async () => {
  const dev = await shell.startDev();
  const processes = await clusterProcesses();
  const agents = programsWith("--name alpha").filter(({ commandLine }) => commandLine.includes(`${shell.dir}/`));
  expect(agents).toHaveLength(1);
  sendSignal(agents[0].pid, "SIGKILL");
  await dev.says(/agent alpha has ended/);
  expect(await shell.nodesOf("hello")).toContain("bravo");
  dev.signal("SIGINT");
  expect((await dev.ended).code).toBe(0);
  await until("nothing is left", () => survivors(processes).length === 0);
});

test("even a killed dev takes its server, agents and tasks with it", async () => {
  const dev = await shell.startDev();
  const processes = await clusterProcesses();
  await dev.kill("SIGKILL");
  await until("nothing is left", () => survivors(processes).length === 0);
});
