import { rmSync } from "node:fs";
import { text } from "node:stream/consumers";
import { afterAll, expect, test } from "vitest";
import { killAll } from "../support/processes.ts";
import { temporaryFolder } from "../support/programs.ts";
import { HeldAllocation } from "./held-allocation.ts";

const dataDir = temporaryFolder();
afterAll(async () => {
  await killAll(dataDir);
  rmSync(dataDir, { recursive: true });
});

// A command waits only a moment for its size, which a client on a busy machine can miss. Here it is given at once.
test("a command starts in a terminal of the size that was sent first", async () => {
  const { alloc } = await HeldAllocation.in(dataDir, "running");
  const session = await alloc.tasks.get("main").process.exec({ command: ["stty", "size"], tty: true });
  session.resize(31, 101);
  expect(await text(session.stdout)).toBe("31 101\r\n");
  await alloc.halt();
});
