import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import type { Engine } from "../../src/agent/drivers/container/engine.ts";
import { copyLogs } from "../../src/agent/drivers/container/log-copy.ts";
import type { TaskSpec } from "../../src/agent/drivers/driver.ts";
import { allocDir, buildAllocDir, taskDir } from "../../src/agent/files/alloc-dir.ts";
import { createLogWriter, logFileName, logIndexes } from "../../src/agent/files/log-files.ts";
import { streamLog } from "../../src/agent/relay/read-logs.ts";
import type { StreamOptions } from "../../src/model/protocol/relay.ts";
import { BYTES_PER_MB } from "../../src/model/units.ts";
import { jobSpec } from "../region/world.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";
import { rawExec } from "./raw-exec.ts";

const never = new AbortController().signal;
let folder: string;
let spec: TaskSpec;

beforeEach(() => {
  folder = temporaryFolder();
  const [group] = jobSpec({ task: { LogConfig: { MaxFiles: 10, MaxFileSizeMB: 1 } } }).TaskGroups;
  const dir = taskDir(allocDir(folder, "id"), "main");
  buildAllocDir(dir.alloc, [dir]);
  const env = { PATH: process.env.PATH };
  const limits = { memoryLimitMb: 64, cores: [] };
  spec = {
    alloc: { group, assignment: { id: "id" } },
    task: group.Tasks[0],
    dir,
    env,
    mounts: [],
    ...limits,
  } as unknown as TaskSpec;
});
afterEach(() => rmSync(folder, { recursive: true }));

function files() {
  const pathOf = (index: number) => join(spec.dir.alloc.logs, logFileName("main", "stdout", index));
  return logIndexes(spec.dir.alloc, "main", "stdout").map((index) => readFileSync(pathOf(index), "latin1"));
}

/** Numbered lines of `width` bytes, with some that are not text. */
function lines(width: number, totalBytes: number) {
  const line = (_: unknown, n: number) => `${`${n}`.padEnd(width - 1, ".\0\xff\r\\")}\n`;
  return Array.from({ length: Math.ceil(totalBytes / width) }, line).join("");
}

interface Output {
  write(text: string): void;
  end(): Promise<unknown>;
}

/** A task that prints each numbered file of a folder as it appears. */
async function throughWrapper(): Promise<Output> {
  const inbox = join(folder, "inbox");
  rmSync(inbox, { recursive: true, force: true });
  mkdirSync(inbox);
  const script = `cd "$0"; n=0; while :; do
    if [ -e $n.ready ]; then cat $n; n=$((n + 1)); elif [ -e $n.end ] || [ ! -d "$0" ]; then exit; else sleep 0.02; fi
  done`;
  const task = await rawExec.start(
    { ...spec, config: { command: "/bin/sh", args: ["-c", script, inbox] } },
    () => {},
    never,
  );
  let count = 0;
  return {
    write(text) {
      writeFileSync(join(inbox, `${count}`), text, "latin1");
      writeFileSync(join(inbox, `${count++}.ready`), "");
    },
    end() {
      writeFileSync(join(inbox, `${count}.end`), "");
      return task.wait();
    },
  };
}

async function throughAgent(): Promise<Output> {
  const writer = createLogWriter(spec.dir.alloc, "main", "stdout", spec.task.LogConfig, () => {});
  return {
    write(text) {
      for (let at = 0; at < text.length; at += 9973) writer.write(text.slice(at, at + 9973), "latin1");
    },
    end: () => new Promise((resolve) => writer.end(resolve)),
  };
}

describe.each([
  ["raw_exec's wrapper", throughWrapper],
  ["the agent's writer", throughAgent],
])("%s", (_name, open) => {
  async function print(text: string) {
    const output = await open();
    output.write(text);
    await output.end();
  }

  test.each([7, 101, 4096, 70_001, BYTES_PER_MB / 8])("ends each file with a whole line of %i bytes", async (width) => {
    const text = lines(width, 2_500_000);
    await print(text);
    expect(files().map((file) => file.length <= BYTES_PER_MB && file.endsWith("\n"))).toEqual([true, true, true]);
    expect(files().join("") === text).toBe(true);
  });

  test.each([300_000, 600_000, BYTES_PER_MB - 1, BYTES_PER_MB])("keeps a line of %i bytes whole", async (width) => {
    const text = `${lines(101, 150_000)}${lines(width, 2_500_000)}${lines(101, 150_000)}`;
    await print(text);
    expect(files().filter((file) => file.length > BYTES_PER_MB || !file.endsWith("\n"))).toHaveLength(0);
    expect(files().join("") === text).toBe(true);
  });

  test("splits a line that is longer than a file", async () => {
    const text = `short\n${"x".repeat(2 * BYTES_PER_MB)}\nlast`;
    await print(text);
    expect(files().map((file) => file.length)).toEqual([6, BYTES_PER_MB, BYTES_PER_MB, 5]);
    expect(files().join("") === text).toBe(true);
  });

  test("gives a follower each byte once, although a line that it has partly read moves", async () => {
    const output = await open();
    const options = { follow: true, origin: "start", offset: 0 } as StreamOptions;
    const follower = streamLog({ dir: spec.dir.alloc, task: "main", type: "stdout" }, options);
    let [printed, seen] = ["", ""];
    for (const part of [`${lines(100, 600_000)}${"a".repeat(300_000)}`, `${"b".repeat(300_000)}\nlast\n`]) {
      output.write(part);
      printed += part;
      while (seen.length < printed.length) {
        const { value } = await follower.next();
        seen += value.data?.toString("latin1") ?? "";
      }
    }
    await follower.return(null);
    await output.end();
    expect([seen === printed, files().map((file) => file.length)]).toEqual([true, [600_000, 600_006]]);
  });

  test("shows an unfinished line at once, also at the end of a file, and begins no file before its output", async () => {
    const filler = `${lines(100, 900_000)}${"x".repeat(50_000)}`;
    const output = await open();
    let printed = "";
    for (const part of ["name? ", filler, "\r50%", "\r100%\n"]) {
      output.write(part);
      printed += part;
      await until("it is in the log", () => files().join("|") === printed);
    }
    output.write("next? ");
    await until("it is in the next file", () => files().join("|") === `${printed}|next? `);
    await output.end();
  });

  test.each([
    ["\n", "", "rest\nmore\n"],
    ["", "rest\n", "more\n"],
  ])("goes on from a nearly full file that ends in %j", async (ending, added, next) => {
    const earlier = `${"x".repeat(BYTES_PER_MB - 6)}${ending}`;
    writeFileSync(join(spec.dir.alloc.logs, "main.stdout.0"), earlier);
    await print("rest\nmore\n");
    expect(files().map((file) => file.replace(earlier, ""))).toEqual([added, next]);
  });
});

test("a container's log resumes at the right byte after one second's output has outrun the files that are kept", async () => {
  spec.task.LogConfig.MaxFiles = 2;
  const text = lines(10_007, 5_000_000);
  const frames = text.split(/(?<=\n)/).map((line) => {
    const frame = Buffer.from(`\x01\0\0\0\0\0\0\x002026-01-01T00:00:00Z ${line}`, "latin1");
    frame.writeUInt32BE(frame.length - 8, 4);
    return frame;
  });
  for (const count of [50, 330, 331, frames.length]) {
    const engine = { stream: async () => Readable.from(frames.slice(0, count)) } as unknown as Engine;
    await copyLogs(engine, "container", spec, { signal: never });
    expect(text.slice(0, count * 10_007).endsWith(files().join(""))).toBe(true);
  }
  expect(logIndexes(spec.dir.alloc, "main", "stdout")).toEqual([4, 5]);
});

test("a container's log resumes at the right byte in a line that has moved since that second began", async () => {
  const parts = [`${lines(100, 600_000)}${"a".repeat(300_000)}`, "b".repeat(300_000), "c\n"];
  const frames = parts.map((part, position) => {
    const frame = Buffer.from(`\x01\0\0\0\0\0\0\x002026-01-01T00:00:0${Math.min(position, 1)}Z ${part}`, "latin1");
    frame.writeUInt32BE(frame.length - 8, 4);
    return frame;
  });
  for (const count of [2, 3]) {
    const engine = { stream: async () => Readable.from(frames.slice(0, count)) } as unknown as Engine;
    await copyLogs(engine, "container", spec, { signal: never });
  }
  expect([files().join("") === parts.join(""), files().length]).toEqual([true, 2]);
});
