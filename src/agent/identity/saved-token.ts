import { readState, writeState } from "../files/state-file.ts";
import { BOOT_ID, uptimeMs } from "../machine/clock.ts";

/** It is saved, so that a task can restart while the control plane is away. */
export interface Issued {
  readonly token: string;
  /** An `uptimeMs()`. */
  readonly askedAtMs: number;
  readonly lifetimeMs: number;
  /** It is from another boot, so only the time of day says how old it is, and that may be wrong. */
  readonly isAgeGuessed: boolean;
}

interface Saved {
  readonly token: string;
  /** Times of day, half the token's life apart. */
  readonly renewAtMs: number;
  readonly expiresAtMs: number;
  /** Version 0.1.0 saved none. */
  readonly boot?: { readonly id: string; readonly askedAtMs: number };
}

export function saveToken(path: string, { token, askedAtMs, lifetimeMs }: Issued): void {
  const expiresAtMs = Date.now() + askedAtMs + lifetimeMs - uptimeMs();
  const boot = { id: BOOT_ID, askedAtMs };
  writeState(path, { token, renewAtMs: expiresAtMs - lifetimeMs / 2, expiresAtMs, boot } satisfies Saved);
}

function readSaved(path: string): Saved | null {
  try {
    return readState<Saved>(path);
  } catch {
    return null; // Only a loss of power damages it, and another can be had.
  }
}

export function loadToken(path: string): Issued | null {
  const saved = readSaved(path);
  if (saved === null) return null;
  const { token, renewAtMs, expiresAtMs, boot } = saved;
  const lifetimeMs = 2 * (expiresAtMs - renewAtMs);
  if (boot?.id === BOOT_ID) return { token, askedAtMs: boot.askedAtMs, lifetimeMs, isAgeGuessed: false };
  // A token from the future shows that the clock is wrong. It counts as due for renewal, and as good until then.
  const apparentAgeMs = Date.now() - (expiresAtMs - lifetimeMs);
  const ageMs = apparentAgeMs < 0 ? lifetimeMs / 2 : apparentAgeMs;
  return { token, askedAtMs: uptimeMs() - ageMs, lifetimeMs, isAgeGuessed: true };
}
