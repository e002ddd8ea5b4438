import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants, fchownSync, openSync } from "node:fs";

export interface Pipe {
  readonly readFd: number;
  readonly writeFd: number;
}

/** Holds a new pipe on each of the descriptors 4, 5 and 6, prints its pid, and waits for its input to end. */
const HOLD_PIPES = `exec 3<&0; : | { exec 4<&0; : | { exec 5<&0; : | /bin/sh -c 'echo $$; read _ <&3' 6<&0; }; }`;

/**
 * Node.js gives a child sockets for its standard streams, on which `> /dev/stderr` and `cat /dev/stdin` fail, and it
 * has no call that makes a pipe. A shell has, and /proc lets both ends be opened from here.
 */
export async function standardPipes(
  owner: { uid: number; gid: number } | null,
): Promise<Record<"stdin" | "stdout" | "stderr", Pipe>> {
  const shell = spawn("/bin/sh", ["-c", HOLD_PIPES], { env: {}, stdio: ["pipe", "pipe", "ignore"] });
  await once(shell, "spawn");
  try {
    await once(shell.stdout, "readable");
    const shellPid = Number.parseInt(String(shell.stdout.read()), 10);
    const take = (fd: number): Pipe => {
      const readFd = openSync(`/proc/${shellPid}/fd/${fd}`, constants.O_RDONLY);
      if (owner) fchownSync(readFd, owner.uid, owner.gid);
      return { readFd, writeFd: openSync(`/proc/${shellPid}/fd/${fd}`, constants.O_WRONLY) };
    };
    return { stdin: take(4), stdout: take(5), stderr: take(6) };
  } finally {
    shell.stdin.destroy();
    shell.stdout.destroy();
  }
}
