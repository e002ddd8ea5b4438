import { once } from "node:events";
import { type Duplex, PassThrough, Writable } from "node:stream";
import { log } from "../../log.ts";
import { backoffMs, pause } from "../../pause.ts";
import type { ExecRequest, ExecSession } from "../driver.ts";
import { isProcessOf } from "./containers.ts";
import type { Engine } from "./engine.ts";
import { readFrames } from "./frames.ts";

const KILLED_BY_SIGKILL = 137;
const LONGEST_POLL_MS = 1000;

interface ExecDetails {
  readonly Running: boolean;
  readonly ExitCode: number | null;
  readonly Pid: number;
}

export async function execInContainer(
  engine: Engine,
  containerId: string,
  { command, tty }: ExecRequest,
): Promise<ExecSession> {
  const body = { Cmd: command, Tty: tty, AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const { Id } = await engine.call<{ Id: string }>("POST", `/containers/${containerId}/exec`, { body });
  const socket = await engine.hijack(`/exec/${Id}/start`, { Detach: false, Tty: tty });
  const inspect = (): Promise<ExecDetails> => engine.call("GET", `/exec/${Id}/json`);
  const outputs = { stdout: new PassThrough(), stderr: new PassThrough() };
  const killed = new AbortController();

  async function exitCode(): Promise<number> {
    // A command that exits with input unread resets the connection, which is no failure.
    await copyOutput(socket, tty, outputs, killed.signal).catch(() => {});
    outputs.stdout.end();
    outputs.stderr.end();
    for (let polls = 0; !killed.signal.aborted; polls++) {
      const details = await inspect().catch(() => null);
      if (!details?.Running) return details?.ExitCode ?? KILLED_BY_SIGKILL;
      await pause(backoffMs(polls, LONGEST_POLL_MS), killed.signal);
    }
    return KILLED_BY_SIGKILL;
  }

  let ended = false;
  return {
    ...outputs,
    stdin: inputTo(socket, tty),
    exitCode: exitCode().finally(() => {
      ended = true;
    }),
    resize(height: number, width: number): void {
      engine.call("POST", `/exec/${Id}/resize`, { query: { h: height, w: width } }).catch(() => {});
    },
    kill(): void {
      if (ended || killed.signal.aborted) return;
      killed.abort();
      inspect()
        .then((details) => killOnHost(details, containerId))
        .catch((error) => log("cannot end a command in a container", error))
        .finally(() => socket.destroy());
    },
  };
}

/** Input that comes after the command has exited is dropped. A terminal has no end of input but Ctrl-D. */
function inputTo(socket: Duplex, tty: boolean): Writable {
  return new Writable({
    write(chunk: Buffer, _encoding, done): void {
      if (socket.writable) socket.write(chunk, () => done());
      else done();
    },
    final(done): void {
      if (!tty) socket.end();
      else if (socket.writable) socket.write("\x04");
      done();
    },
  });
}

async function copyOutput(
  socket: Duplex,
  tty: boolean,
  outputs: { stdout: Writable; stderr: Writable },
  signal: AbortSignal,
): Promise<void> {
  const write = async (output: Writable, data: Buffer): Promise<void> => {
    if (!output.write(data)) await once(output, "drain", { signal });
  };
  if (tty) {
    for await (const chunk of socket) await write(outputs.stdout, chunk);
    return;
  }
  for await (const frames of readFrames(socket)) {
    for (const { stream, data } of frames) await write(outputs[stream], data);
  }
}

/** The API cannot end a command. The runtime makes each one the leader of a session, so its children go with it. */
function killOnHost({ Running, Pid }: ExecDetails, containerId: string): void {
  if (Running && isProcessOf(containerId, Pid)) process.kill(-Pid, "SIGKILL");
}
