import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import type { NodeFingerprint } from "../../model/protocol/registration.ts";

export type MachineIdentity = NonNullable<NodeFingerprint["machine"]>;

/** A container may have no machine id, and only root can read the firmware's. */
function textOrNothing(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** A hash, as the machine's id is meant to be kept from others. */
function digestOf(...parts: unknown[]): string {
  return createHash("sha256")
    .update(`drover ${parts.join("\0")}`)
    .digest("hex")
    .slice(0, 32);
}

/** What a copy of the data directory does not take along. While `boot` is the same, the directory's lock rules out a twin. */
export function identifyMachine(dataDir: string): MachineIdentity {
  const id = digestOf(textOrNothing("/etc/machine-id"), textOrNothing("/sys/class/dmi/id/product_uuid"), dataDir);
  const { dev, ino } = statSync(dataDir, { bigint: true });
  return { id, boot: digestOf(id, textOrNothing("/proc/sys/kernel/random/boot_id"), dev, ino) };
}
