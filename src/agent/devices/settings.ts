import type { DeviceKind } from "../../model/device.ts";

export interface NvidiaSettings {
  readonly ignoredIds: readonly string[];
  readonly fingerprintEveryMs: number;
}

/** Devices of one model that the operator has declared. */
export interface DeclaredDevices extends DeviceKind {
  readonly attributes: Readonly<Record<string, string>>;
  /** Device files that a task needs whichever of them it has. */
  readonly paths: readonly string[];
  readonly instances: readonly { readonly id: string; readonly paths: readonly string[] }[];
}

export interface DeviceSettings {
  /** Null if NVIDIA GPUs are left alone. */
  readonly nvidia: NvidiaSettings | null;
  readonly declared: readonly DeclaredDevices[];
}
