import type { Stamped } from "./stamped.ts";

export const DEFAULT_LOCK_TIME_MS = 15_000;
export const MIN_LOCK_TTL_MS = 10_000;
export const MAX_LOCK_TIME_MS = 24 * 3_600_000;

/** What a lock is asked for with. */
export interface LockTerms {
  /** Only the holder has the id itself, so no reply, lookup or snapshot can give it away. */
  readonly idHash: string;
  readonly ttlMs: number;
  readonly delayMs: number;
}

export interface VariableLock extends LockTerms {
  /** Set from when the region has been away until the next renewal. Otherwise only its memory has that time. */
  readonly expiresAtMs?: number;
  /** Set once its TTL has been missed. Nobody has it until then. */
  readonly freeAtMs?: number;
}

/** A variable without its items, which are sealed and stored beside it. */
export interface Variable extends Stamped {
  readonly namespace: string;
  readonly path: string;
  readonly createdAtMs: number;
  readonly modifiedAtMs: number;
  /** What it counts for against a quota. */
  readonly bytes: number;
  readonly lock?: VariableLock;
  /** The key that has sealed its items, unless that is the first. */
  readonly keyId?: string;
}

export interface SealedVariable {
  readonly variable: Variable;
  /** Left out for a list that did not ask for them. */
  readonly sealedItems?: string;
}

export type VariableAddress = Pick<Variable, "namespace" | "path">;

/** Pairs rather than an object, as any text may be an item's name. */
export type VariableItems = readonly (readonly [string, string])[];

const MAX_VARIABLE_PATH_LENGTH = 128;
/** Of the names and values of one variable's items together. */
export const MAX_VARIABLE_BYTES = 65_536;

/** The size of its encrypted items, which are stored in base64, without the name of their key. */
export function sealedBytes(sealedItems: string): number {
  return Math.floor((sealedItems.replace(/^\{"key":"[\w-]+",/, "{").length * 3) / 4);
}

/** Why no variable can have this path, or null if one can. */
export function variablePathFault(path: string): string | null {
  if (!/^[\w~/-]+$/.test(path) || path.length > MAX_VARIABLE_PATH_LENGTH) {
    return `a path is 1 to ${MAX_VARIABLE_PATH_LENGTH} letters, digits and the characters - _ ~ /`;
  }
  if (/^nomad(\/|$)/.test(path) && !/^nomad\/(jobs(\/.*)?|job-templates\/[^/]+)$/.test(path)) {
    return '"nomad" is reserved, but for "nomad/jobs", the paths below it, and "nomad/job-templates/NAME"';
  }
  return null;
}

export function isHeldBy(variable: Variable | null | undefined, idHash: string): boolean {
  return variable?.lock?.idHash === idHash && variable.lock.freeAtMs === undefined;
}

export function variableKey({ namespace, path }: VariableAddress): string {
  return `${namespace}/${path}`;
}
