import type { VolumeOrder } from "../../model/protocol/volumes.ts";

/** What a plugin is told of a volume. Its `hostPath` is empty the first time. */
export type VolumeTerms = Omit<VolumeOrder, "state" | "forced">;

export type MadeVolume = Pick<VolumeTerms, "hostPath" | "capacityBytes">;

/** Each call may be repeated. */
export interface VolumePlugin {
  readonly version: string;
  /** Makes the volume, or brings it to these terms. */
  create(volume: VolumeTerms): Promise<MadeVolume>;
  /** Makes it usable again after a restart, or rejects. */
  restore(volume: VolumeTerms): Promise<MadeVolume>;
  delete(volume: VolumeTerms): Promise<void>;
}
