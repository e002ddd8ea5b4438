import type { Call } from "../kit/route.ts";

/** Deletes the disks that no live allocation has sent: those of a region that was replaced, or of a restore given up. */
export async function deleteUnusedDisks({ env, region, store }: Call): Promise<void> {
  const prefix = `disks/${region.name}/`;
  let cursor: string | undefined;
  do {
    const page = await env.DISKS.list({ prefix, cursor });
    const ids = page.objects.map(({ key }) => key.slice(prefix.length));
    const owners = await store.getMany("allocation", ids);
    const unused = ids.filter((id) => !owners.get(id)?.upload || owners.get(id)?.retired);
    if (unused.length > 0) await env.DISKS.delete(unused.map((id) => prefix + id));
    cursor = page.truncated ? page.cursor : undefined;
  } while (cursor !== undefined);
}
