import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { allocationOnce } from "../agent/sketches.ts";
import { Cluster } from "../support/cluster.ts";
import { isAlive } from "../support/processes.ts";
import { until } from "../support/until.ts";
import { ExecClient } from "./exec-client.ts";
import { plateau } from "./observe.ts";

const MB = 1024 * 1024;
let cluster: Cluster;
let allocId: string;

beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a", env: { AGENT_ONLY: "hidden" } }] });
  allocId = await start("app", { Env: { GREETING: "hello", "odd.name": "kept", SHELL: "/no/such/shell" } });
});
afterAll(() => cluster?.stop());

async function start(id: string, task = {}) {
  await cluster.submit({ id, task, memory: 128 });
  await until(`${id} runs`, async () => (await cluster.allocations(id))[0].ClientStatus === "running");
  return (await cluster.allocations(id))[0].ID;
}

function sh(script: string, { tty = false, id = allocId } = {}) {
  return ExecClient.start(cluster, id, ["/bin/sh", "-c", script], { tty });
}

async function pidsPrintedBy(client: ExecClient) {
  const [line] = await until("it prints its pids", () => /^[\d ]+(?=\r?\n)/.exec(client.stdout));
  return line.split(" ").map(Number);
}

describe.each([{ tty: false }, { tty: true }])("with tty=$tty", ({ tty }) => {
  async function run(command: string[], id = allocId) {
    const client = await ExecClient.start(cluster, id, command, { tty });
    await client.send({ tty_size: { height: 24, width: 80 } });
    const { stdout, exitCode } = await client.ended();
    return { stdout: stdout.replaceAll("\r\n", "\n"), exitCode };
  }

  test("a command has the task's environment and folder, and none of the agent's", async () => {
    const { stdout } = await run(["env"]);
    const folder = join(cluster.dir, "a/alloc", allocId, "main");
    expect((await run(["pwd"])).stdout).toBe(`${folder}\n`);
    const expected = ["GREETING=hello", "odd.name=kept", "SHELL=/no/such/shell", `NOMAD_ALLOC_ID=${allocId}`];
    expect(stdout.split("\n")).toEqual(expect.arrayContaining(expected));
    expect(stdout).not.toContain("AGENT_ONLY");
  });

  test("arguments stay text", async () => {
    const words = ["it's", '"$GREETING"', "", "a  b;`c`\\", "*"];
    expect(await run(["printf", "<%s>", ...words])).toEqual({ stdout: `<${words.join("><")}>`, exitCode: 0 });
  });

  test("the exit code is the command's, or 128 plus its signal", async () => {
    expect((await run(["sh", "-c", "exit 7"])).exitCode).toBe(7);
    expect((await run(["sh", "-c", "kill -TERM $$"])).exitCode).toBe(143);
  });

  test.runIf(process.getuid?.() === 0)("a command runs as the task's user", async () => {
    const id = await start("other-user", { User: "nobody", Config: { command: "/bin/sleep", args: ["600"] } });
    const { stdout } = await run(["sh", "-c", "id -un > /dev/stdout; id -G"], id);
    expect(stdout).toMatch(/^nobody\n[1-9]\d*\n$/);
  });

  test("a client that leaves takes the command and its children along", async () => {
    const client = await sh("trap '' HUP TERM; sleep 600 & echo $$ $!; wait", { tty });
    const pids = await pidsPrintedBy(client);
    expect(pids.map(isAlive)).toEqual([true, true]);
    client.socket.terminate();
    await until("they have ended", () => !pids.some(isAlive));
  });

  test("a slow reader holds the command back", async () => {
    const client = await sh("echo $$; exec yes", { tty });
    const [pid] = await pidsPrintedBy(client);
    client.socket.pause();
    const written = () => Number(/^wchar: (\d+)/m.exec(readFileSync(`/proc/${pid}/io`, "utf8"))?.[1]);
    expect((await plateau(written)) - client.stdout.length).toBeLessThan(48 * MB);
    client.socket.terminate();
    await until("it has ended", () => !isAlive(Number(pid)));
  });
});

test("input passes through byte for byte, and the outputs stay apart", async () => {
  const input = randomBytes(3 * MB);
  const client = await sh("cat /dev/stdin; echo done > /dev/stderr");
  for (let start = 0; start < input.length; start += 32_768) await client.type(input.subarray(start, start + 32_768));
  await client.send({});
  await client.send({ stdin: { close: true } });
  const { stdout, ...rest } = await client.ended();
  expect(rest).toEqual({ stderr: "done\n", exitCode: 0 });
  expect(stdout === input.toString("latin1")).toBe(true);
});

test("a command that reads nothing holds its client back, and still ends when the client leaves", async () => {
  const client = await sh("echo $$; exec sleep 600");
  const [pid] = await pidsPrintedBy(client);
  let sent = 0;
  const sending = (async () => {
    while (sent < 256 * MB && !(await client.type(Buffer.alloc(65_536)))) sent += 65_536;
  })();
  expect(await plateau(() => sent)).toBeLessThan(48 * MB);
  client.socket.terminate();
  await sending;
  await until("it has ended", () => !isAlive(Number(pid)));
});

test("a terminal is real: it has a size, is resized, and turns Ctrl-C into a signal", async () => {
  const script = "tty; trap 'stty size' WINCH; trap 'exit 9' INT; stty size; while :; do sleep 0.1; done";
  const client = await sh(script, { tty: true });
  await client.send({ tty_size: { height: 31, width: 101 } });
  await until("it has its size", () => client.stdout.includes("31 101\r\n"));
  expect(client.stdout).toMatch(/^\/dev\/pts\/\d+\r\n/);
  await client.send({ tty_size: { height: 50, width: 132 } });
  await until("it is resized", () => client.stdout.includes("50 132"));
  await client.type("\x03");
  expect((await client.ended()).exitCode).toBe(9);
});

test("a terminal whose input goes unread is closed, and says why", async () => {
  const client = await sh("stty raw -echo; echo $$; exec sleep 600", { tty: true });
  await client.send({ tty_size: { height: 24, width: 80 } });
  await pidsPrintedBy(client);
  for (let sent = 0; sent < 64 * MB; sent += 65_536) await client.type(Buffer.alloc(65_536, "a"));
  expect(await client.ended()).toMatchObject({ exitCode: 137, stderr: expect.stringContaining("32 MiB") });
});

test("a message that is not of the protocol ends the session", async () => {
  const client = await sh("echo $$; exec sleep 600");
  const [pid] = await pidsPrintedBy(client);
  client.socket.send("nonsense");
  expect((await client.ended()).exitCode).toBeNull();
  await until("it has ended", () => !isAlive(Number(pid)));
});

test("what cannot be run is refused with the cause", async () => {
  const exec = (command: unknown, task = "main") => ExecClient.start(cluster, allocId, command, { task });
  await expect(exec(["no-such-program"])).rejects.toThrow(/400 .*no-such-program.*not found/);
  await expect(exec(["true"], "other")).rejects.toThrow('400 unknown task name "other"');
  await expect(exec([])).rejects.toThrow(/400 .*must name a program/);
  await expect(exec("true")).rejects.toThrow(/400 .*command/);
  const plain = await cluster.request(`/v1/client/allocation/${allocId}/exec?task=main&command=["true"]`);
  expect([plain.status, await plain.text()]).toEqual([400, "this route needs a WebSocket connection"]);
});

test("a command ends with its task, and none starts afterwards", async () => {
  const id = await start("stopping");
  const client = await sh("echo $$; exec sleep 600", { id });
  await pidsPrintedBy(client);
  await cluster.api("/v1/job/stopping", undefined, "DELETE");
  expect((await client.ended()).exitCode).toBe(137);
  await allocationOnce(cluster, "stopping", "complete");
  await expect(sh("true", { id })).rejects.toThrow('409 task "main" is not running');
});

test("a client is not left waiting on a node that has frozen", async () => {
  const client = await sh("echo $$; exec sleep 600");
  const [pid] = await pidsPrintedBy(client);
  cluster.program("a").child.kill("SIGSTOP");
  expect((await client.ended()).exitCode).toBeNull();
  cluster.program("a").child.kill("SIGCONT");
  await until("it has ended", () => !isAlive(Number(pid)));
});

test("a command ends when the agent shuts down", async () => {
  const [pid] = await pidsPrintedBy(await sh("echo $$; exec sleep 600"));
  await cluster.kill("a", "SIGTERM");
  await until("it has ended", () => !isAlive(Number(pid)));
});
