import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const STATE_VERSION = 1;

/** Going on would mean guessing at what a later agent meant, and perhaps starting its tasks twice. */
export class NewerStateError extends Error {}

/** Replaces a file atomically. With `flush` it also survives a loss of power, which costs milliseconds. */
export function writeState(path: string, state: unknown, flush = false): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.new`, JSON.stringify({ version: STATE_VERSION, state }), { mode: 0o600, flush });
  renameSync(`${path}.new`, path);
}

export function readText(path: string): string | null {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    // Files under /proc give ESRCH once their process has gone.
    if (["ENOENT", "ESRCH"].includes((error as NodeJS.ErrnoException).code ?? "")) return null;
    throw error;
  }
}

/** Null if there is no such file. */
export function readState<State>(path: string): State | null {
  const text = readText(path);
  if (text === null) return null;
  let saved: { version: number; state: State };
  try {
    saved = JSON.parse(text);
  } catch {
    throw new Error(`${path} is damaged`);
  }
  if (saved.version > STATE_VERSION) throw new NewerStateError(`${path} was written by a later version of Drover`);
  return saved.state;
}
