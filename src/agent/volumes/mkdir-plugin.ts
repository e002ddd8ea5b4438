import { chmod, chown, mkdir, rmdir } from "node:fs/promises";
import { join } from "node:path";
import { mkdirFault } from "../../model/volume.ts";
import { PASSABLE } from "../files/access.ts";
import { removeTree } from "../files/remove-tree.ts";
import type { MadeVolume, VolumePlugin } from "./plugin.ts";

const UNCHANGED = "-1";

/** The built-in plugin: a folder for each volume, of no set size. */
export function mkdirPlugin(volumesDir: string): VolumePlugin {
  return {
    version: "0.0.1",

    async create({ id, parameters, hostPath: earlierPath }): Promise<MadeVolume> {
      const fault = mkdirFault(parameters);
      if (fault) throw new Error(fault);
      const { mode = "0700", uid = UNCHANGED, gid = UNCHANGED } = parameters;
      const hostPath = earlierPath || join(volumesDir, id);
      await mkdir(volumesDir, { recursive: true, mode: PASSABLE });
      const isNew = (await mkdir(hostPath, { recursive: true, mode: 0o700 })) !== undefined;
      try {
        await chown(hostPath, Number(uid), Number(gid));
        await chmod(hostPath, Number.parseInt(mode, 8));
      } catch (error) {
        if (isNew) await rmdir(hostPath);
        throw error;
      }
      return { hostPath, capacityBytes: 0 };
    },

    // A folder that has gone, as on a disk that is not mounted, is not replaced by an empty one.
    restore: async (volume) => volume,

    delete: ({ hostPath }) => removeTree(hostPath),
  };
}
