// Tasks in the node's own network all have its address, so they are told apart by who holds the socket.
import { readdirSync, readlinkSync } from "node:fs";
import { endianness } from "node:os";
import { readText } from "../../files/state-file.ts";
import type { KnownTask } from "../messages.ts";
import type { Transport } from "./replies.ts";

export interface Peer {
  readonly transport: Transport;
  readonly address: string;
  readonly port: number;
}

/** As /proc/net has it. */
function spelled(address: string): string {
  const bytes = Buffer.from(address.split(".").map(Number));
  return (endianness() === "LE" ? bytes.reverse() : bytes).toString("hex").toUpperCase();
}

/** Null unless just one socket could have sent it. One that is closing has no inode any more. */
function inodeOf({ transport, address, port }: Peer): string | null {
  const portText = port.toString(16).toUpperCase().padStart(4, "0");
  const local = new RegExp(`^ *\\d+: (?:0+|\\w*${spelled(address)}):${portText} (?:\\S+ +){7}([1-9]\\d*)`, "gm");
  const tables = [transport, `${transport}6`].map((name) => readText(`/proc/net/${name}`) ?? "");
  const [found, another] = tables.join("\n").matchAll(local);
  return another === undefined ? (found?.[1] ?? null) : null;
}

function membersFileOf(pid: number | "self"): string | null {
  const groups = readText(`/proc/${pid}/cgroup`) ?? "";
  const [, first] = /^\d+:pids:(.*)$/m.exec(groups) ?? [];
  const [, unified] = /^0::(.*)$/m.exec(groups) ?? [];
  const path = first === undefined ? unified : `/pids${first}`;
  return path === undefined ? null : `/sys/fs/cgroup${path}/cgroup.procs`;
}

/** A task without a cgroup of its own is still in the agent's. */
function processesOf(pid: number): string[] {
  const file = membersFileOf(pid);
  const members = file === null || file === membersFileOf("self") ? null : readText(file);
  return members?.split("\n").filter(Boolean) ?? [String(pid)];
}

function holds(pid: string, inode: string): boolean {
  const isSocket = (fd: string): boolean => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${fd}`) === `socket:[${inode}]`;
    } catch {
      return false; // It has just been closed.
    }
  };
  try {
    // The socket is new, and so is likely among the last.
    return readdirSync(`/proc/${pid}/fd`)
      .sort((a, b) => Number(b) - Number(a))
      .some(isSocket);
  } catch {
    return false; // It has ended.
  }
}

/** Tries the tasks in order. */
export function ownerOf(peer: Peer, tasks: readonly KnownTask[]): KnownTask | undefined {
  const inode = inodeOf(peer);
  if (inode === null) return undefined;
  return tasks.find(({ pid }) => pid !== null && processesOf(pid).some((member) => holds(member, inode)));
}
