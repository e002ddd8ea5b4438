import { NO_ROOM_STATUS } from "../../model/protocol/disks.ts";
import type { Env } from "../env.ts";

/**
 * Runs `store` with room for this many bytes set aside in R2, or else `refuse` with the reason. The claim lasts as long
 * as its reply is open, so it ends with the request, however that ends.
 */
export async function withRoom<T>(
  { DISK_ROOM }: Env,
  bytes: number,
  store: () => Promise<T>,
  refuse: (reason: string) => Promise<T>,
): Promise<T> {
  if (DISK_ROOM === undefined) return store();
  const claim = await DISK_ROOM.fetch(`http://disk-room/?bytes=${bytes}`);
  try {
    if (claim.status === NO_ROOM_STATUS) return await refuse(claim.statusText);
    if (!claim.ok) throw new Error(`cannot tell how much room there is: ${claim.statusText}`);
    return await store();
  } finally {
    await claim.body?.cancel();
  }
}
