import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { sendSignal } from "./processes.ts";

const MAX_OUTPUT_BYTES = 1024 * 1024;

export interface ProgramRun {
  /** All of it: nothing of the agent's is added. */
  readonly env: Readonly<Record<string, string>>;
  readonly cwd?: string;
  /** Ends the program and all that it has started. The run then rejects with the signal's reason. */
  readonly signal: AbortSignal;
}

export interface ProgramResult {
  /** Null if a signal ended it. */
  readonly exitCode: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** What comes after the limit is read and dropped. */
function collect(stream: Readable): () => string {
  const chunks: Buffer[] = [];
  let bytes = 0;
  stream.on("data", (chunk: Buffer) => {
    if (bytes < MAX_OUTPUT_BYTES) chunks.push(chunk);
    bytes += chunk.length;
  });
  return () => Buffer.concat(chunks).toString();
}

/** Runs a helper in a session of its own, so that it has no terminal to ask a password on, and leaves nothing behind. */
export async function runProgram(program: string, args: readonly string[], run: ProgramRun): Promise<ProgramResult> {
  const { env, cwd, signal } = run;
  signal.throwIfAborted();
  const child = spawn(program, args, { env, cwd, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  const [stdout, stderr] = [collect(child.stdout), collect(child.stderr)];
  const endGroup = (): unknown => sendSignal(-Number(child.pid), "SIGKILL");
  // What it leaves running may hold its output open.
  const exited = new Promise((resolve) => child.once("exit", resolve)).then(endGroup);
  try {
    const [exitCode] = await once(child, "close", { signal });
    return { exitCode, stdout: stdout(), stderr: stderr() };
  } catch (error) {
    endGroup();
    await exited;
    throw signal.aborted ? signal.reason : error;
  }
}
