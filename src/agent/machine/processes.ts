import { readdirSync, readFileSync } from "node:fs";
import { constants } from "node:os";
import { Refusal } from "../../model/refusal.ts";
import { readText } from "../files/state-file.ts";

/** A pid is reused, but never with the same start time in the same boot. */
export interface ProcessIdentity {
  readonly pid: number;
  readonly startTicks: number;
  readonly bootId: string;
}

/** The kernel reports times in USER_HZ, which is 100 on every architecture that Node.js runs on. */
export const MS_PER_TICK = 10;

const BOOT_ID = readText("/proc/sys/kernel/random/boot_id")?.trim() ?? "";

/** Null if the process has exited, even if nobody has reaped it yet. */
export function identify(pid: number): ProcessIdentity | null {
  const stat = readText(`/proc/${pid}/stat`);
  if (!stat) return null;
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (fields[0] === "Z" || fields[0] === "X") return null;
  return { pid, startTicks: Number(fields[19]), bootId: BOOT_ID };
}

export function isOfThisBoot({ bootId }: ProcessIdentity): boolean {
  return bootId === BOOT_ID;
}

export function isAlive(identity: ProcessIdentity): boolean {
  return isOfThisBoot(identity) && identify(identity.pid)?.startTicks === identity.startTicks;
}

/** Signals a process or, with a negative pid, a group. One that has gone, or is out of our reach, is left alone. */
export function sendSignal(pid: number, signal: string): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    if (!["ESRCH", "EPERM"].includes((error as NodeJS.ErrnoException).code ?? "")) throw error;
  }
}

/** The processes that are no older than `ancestor` and have the given `NAME=value` in their environment. */
export function processesMarked(mark: string, ancestor: ProcessIdentity): number[] {
  if (!isOfThisBoot(ancestor)) return [];
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  return pids.filter((pid) => {
    try {
      if ((identify(pid)?.startTicks ?? -1) < ancestor.startTicks) return false;
      return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(mark);
    } catch {
      return false; // It has gone, or is another user's.
    }
  });
}

/** Turns `hup` or `SIGHUP` into `SIGHUP`. */
export function signalNamed(written: string): string {
  const name = written.toUpperCase().replace(/^(SIG)?/, "SIG");
  if (!Object.hasOwn(constants.signals, name)) throw new Refusal(400, `unknown signal "${written}"`);
  return name;
}
