import { finished } from "node:stream/promises";
import type { AllocHandle } from "../runner/handles.ts";
import { MAX_OUTPUT_BYTES, type RunScript } from "./probes.ts";

/** Script checks run where `alloc exec` would: in the task's container, or with its folder, user and environment. */
export function scriptRunner(alloc: AllocHandle): RunScript {
  return async (taskName, command, signal) => {
    const process = alloc.tasks.get(taskName)?.process;
    if (!process) throw new Error(`task "${taskName}" is not running`);
    const session = await process.exec({ command, tty: false });
    const kill = (): void => session.kill();
    if (signal.aborted) kill();
    signal.addEventListener("abort", kill);

    let output = Buffer.alloc(0);
    const streams = [session.stdout, session.stderr];
    for (const stream of streams) {
      stream.on("data", (chunk: Buffer) => {
        if (output.length < MAX_OUTPUT_BYTES) output = Buffer.concat([output, chunk]).subarray(0, MAX_OUTPUT_BYTES);
      });
    }
    session.stdin.on("error", () => {}).end();
    const [exitCode] = await Promise.all([session.exitCode, ...streams.map((stream) => finished(stream))]);
    return { exitCode, output: output.toString() };
  };
}
