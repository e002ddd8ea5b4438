import { appendFile, chmod, mkdir, readFile, realpath, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isClosed, openMode, permissionsOf } from "../files/read-only.ts";
import { walk } from "../files/walk.ts";
import { log } from "../log.ts";

// Unless it is root, `tar` can neither pack what its owner may not read, nor unpack a read-only file that has extended
// attributes. So such files are opened up for the journey, and a list of their true modes travels with them.

/** Where the list is, in an archive and in the sender's state folder. No task can be named `alloc`. */
export const MODE_LIST = "alloc/modes";

/** An entry is the mode in octal, a space, the path's bytes and a NUL. One that was cut short does not match. */
const ENTRY = /([0-7]+) ([^\0]+)\0/g;

/**
 * Opens up the folders of a disk, and lists each mode under `stateFolder` before it is changed. What cannot be opened up, even
 * for lack of room for the list, stays as it is: `tar` may well cope, and otherwise names it.
 */
export async function openUp(root: string, folders: readonly string[], stateFolder: string): Promise<void> {
  const list = join(stateFolder, MODE_LIST);
  const rootBytes = Buffer.byteLength(`${root}/`);
  try {
    await mkdir(dirname(list), { recursive: true });
    for (const folder of folders) {
      for await (const { path, stats } of walk(Buffer.from(join(root, folder)))) {
        if (!isClosed(stats)) continue;
        const entry = `${permissionsOf(stats).toString(8)} ${path.toString("latin1", rootBytes)}\0`;
        await appendFile(list, entry, "latin1");
        // Even root opens it up, for a receiver that is not root.
        await chmod(path, openMode(stats)).catch(() => {});
      }
    }
  } catch (error) {
    log(`cannot open up the read-only files in ${root}`, error);
  }
}

/** Gives the listed modes back to the files under `root`, and removes the list. It can be repeated after a crash. */
export async function restoreModes(root: string, stateFolder: string): Promise<void> {
  const list = join(stateFolder, MODE_LIST);
  // The list may have come from another node, so neither it nor its entries may lead anywhere else.
  if (!(await isReal(Buffer.from(list)))) return;
  const entries = [...(await readFile(list, "latin1")).matchAll(ENTRY)];
  // Backwards, so that a directory is closed after what is in it.
  for (const [, mode = "", name = ""] of entries.reverse()) {
    const path = Buffer.concat([Buffer.from(`${root}/`), Buffer.from(name, "latin1")]);
    if (await isReal(path)) await chmod(path, mode).catch(unlessForeign);
  }
  await rm(list);
}

async function isReal(path: Buffer): Promise<boolean> {
  return (await realpath(path, "buffer").catch(() => null))?.equals(path) ?? false;
}

/** Another user's file could not be opened up either. */
function unlessForeign(error: NodeJS.ErrnoException): void {
  if (error.code !== "EPERM") throw error;
}
