/** What the rest of Drover has to know of a driver. Nothing outside a driver's own folder tests its name. */
export interface DriverCapabilities {
  /** A task cannot see the node's files or processes, so a command run in it is not one run on the node. */
  readonly isolatesTasks: boolean;
  /** A task's `user` is an account of the node, to which its files can be given. Otherwise its image decides. */
  readonly usesNodeAccounts: boolean;
  /** A task may have a download to wait for, so in an update its predecessor serves on until that is done. */
  readonly pullsImages: boolean;
  /** Whom a task runs as if it names no `user`. Without it, that is up to the agent or the image. */
  readonly defaultUser?: string;
  /** `memory_max = -1` lifts a task's limit even where memory is not oversubscribed. */
  readonly mayWaiveMemoryLimit?: true;
}

const PROCESS = { usesNodeAccounts: true, pullsImages: false, mayWaiveMemoryLimit: true } as const;

// The schemas of their options are in `config-schemas.ts`, so that an idle agent need not load the schema library.
const DRIVERS = {
  docker: { isolatesTasks: true, usesNodeAccounts: false, pullsImages: true },
  podman: { isolatesTasks: true, usesNodeAccounts: false, pullsImages: true },
  raw_exec: { ...PROCESS, isolatesTasks: false },
  exec: { ...PROCESS, isolatesTasks: true, defaultUser: "nobody" },
  java: { ...PROCESS, isolatesTasks: true, defaultUser: "nobody" },
} satisfies Record<string, DriverCapabilities>;

/** The cautious answers: exec needs the right to run commands on the node, and a token's file is private. */
const UNKNOWN_DRIVER: DriverCapabilities = { isolatesTasks: false, usesNodeAccounts: true, pullsImages: false };

export type DriverName = keyof typeof DRIVERS;

export const DRIVER_NAMES = Object.keys(DRIVERS) as readonly DriverName[];

export function isDriverName(name: string): name is DriverName {
  return Object.hasOwn(DRIVERS, name);
}

/** A job may name any driver, and `undefined` stands for the driver of a task that could not be found. */
export function capabilitiesOf(driver: string | undefined): DriverCapabilities {
  return driver !== undefined && isDriverName(driver) ? DRIVERS[driver] : UNKNOWN_DRIVER;
}

/** The user that a task names, or else its driver does; "" if neither. */
export function userOf({ Driver, User }: { readonly Driver: string; readonly User: string }): string {
  return User || (capabilitiesOf(Driver).defaultUser ?? "");
}
