import type { ContainerLogging } from "../../../model/job/drivers/container.ts";
import { ORDINARY_CAPABILITIES } from "../../../model/job/drivers/linux-capabilities.ts";

/** What the operator chose for one of the container drivers. */
export interface ContainerSettings {
  /** Where the engine listens, or null for the usual sockets. */
  readonly host: string | null;
  /** Podman's services by name, in place of `host`. */
  readonly sockets: Readonly<Record<string, string>>;
  readonly allowPrivileged: boolean;
  /** Whether a task may mount paths from outside its allocation's folder. */
  readonly allowHostPaths: boolean;
  /** Whether a task may load an image from a file, and so replace any image of the node. */
  readonly allowLoad: boolean;
  /** All that a container may have, by default or through `cap_add`. */
  readonly allowedCapabilities: readonly string[];
  readonly allowedRuntimes: readonly string[];
  /** For a task that has GPUs. */
  readonly nvidiaRuntime: string;
  /** Beyond those that only write the engine's own files. */
  readonly allowedLogDrivers: readonly string[];
  /** A file of registry credentials, or null for the usual ones. */
  readonly authFile: string | null;
  /** The name of a credential helper for every registry, without `docker-credential-`. */
  readonly authHelper: string | null;
  readonly pullTimeoutMs: number;
  readonly removesImages: boolean;
  /** How long an image that the agent pulled is kept after its last use. */
  readonly imageDelayMs: number;
  /** `z` or `Z`, for a task's folders and `volumes`, or "". */
  readonly selinuxLabel: string;
  /** Patterns of the names in `extra_labels`. */
  readonly extraLabels: readonly string[];
  /** For tasks that have no `logging` of their own. */
  readonly logging: ContainerLogging | null;
  readonly collectsLogs: boolean;
  /** 0 for none. */
  readonly pidsLimit: number;
}

export const DEFAULT_CONTAINER_SETTINGS: ContainerSettings = {
  host: null,
  sockets: {},
  allowPrivileged: false,
  allowHostPaths: false,
  allowLoad: false,
  allowedCapabilities: ORDINARY_CAPABILITIES,
  allowedRuntimes: ["runc", "nvidia"],
  nvidiaRuntime: "nvidia",
  allowedLogDrivers: [],
  authFile: null,
  authHelper: null,
  pullTimeoutMs: 5 * 60_000,
  removesImages: true,
  imageDelayMs: 3 * 60_000,
  selinuxLabel: "",
  extraLabels: [],
  logging: null,
  collectsLogs: true,
  pidsLimit: 0,
};
