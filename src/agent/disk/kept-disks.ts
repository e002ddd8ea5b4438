import { execFile } from "node:child_process";
import { join } from "node:path";
import { removeTree } from "../files/remove-tree.ts";
import { log } from "../log.ts";
import type { AllocRunner } from "../runner/alloc-runner.ts";
import { diskFolders, isEmpty } from "./folders.ts";

function filledFolders(alloc: AllocRunner): string[] {
  const { Sticky, Migrate } = alloc.group.EphemeralDisk;
  if (alloc.finishedAtMs === null || !(Sticky || Migrate)) return [];
  const { root } = alloc.dir;
  return diskFolders(alloc, root)
    .map((folder) => join(root, folder))
    .filter((path) => !isEmpty(path));
}

/** The sticky disks in finished allocations' folders. Each stays until the region says that it may go. */
export class KeptDisks {
  readonly #sizes = new WeakMap<AllocRunner, number>();
  readonly #discarding = new WeakSet<AllocRunner>();

  has(alloc: AllocRunner): boolean {
    return filledFolders(alloc).length > 0;
  }

  /** Null if it has none. Measuring can take long, so the size is 0 at first, and the allocation is reported again. */
  bytesOf(alloc: AllocRunner): number | null {
    const folders = filledFolders(alloc);
    if (folders.length === 0) return null;
    if (!this.#sizes.has(alloc)) this.#measure(alloc, folders);
    return this.#sizes.get(alloc) ?? 0;
  }

  async discardIfTold(alloc: AllocRunner): Promise<void> {
    if (!alloc.assignment.discardDisk || this.#discarding.has(alloc) || !this.has(alloc)) return;
    this.#discarding.add(alloc);
    try {
      for (const folder of filledFolders(alloc)) await removeTree(folder);
      alloc.changed();
    } catch (error) {
      log(`cannot delete the disk of ${alloc.id}`, error);
    }
    this.#discarding.delete(alloc);
  }

  #measure(alloc: AllocRunner, folders: readonly string[]): void {
    this.#sizes.set(alloc, 0);
    // It gives a total even if it cannot read everything, or a successor takes the disk meanwhile.
    execFile("du", ["--summarize", "--total", "--block-size=1", "--", ...folders], (_error, output) => {
      this.#sizes.set(alloc, Number.parseInt(output.trimEnd().split("\n").at(-1) ?? "", 10) || 0);
      alloc.changed();
    });
  }
}
