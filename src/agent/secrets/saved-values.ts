// The values are kept in the task's `secrets`, which is in memory, so that a restarted agent needs no server. The task can
// read and replace that file, so it is sealed with a key that lies out of the task's reach.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { join } from "node:path";
import type { TaskDir } from "../files/alloc-dir.ts";
import { openInside, writeFileInside } from "../files/confine.ts";
import { readState, writeState } from "../files/state-file.ts";

const CIPHER = "aes-256-gcm";
const KEY_BYTES = 32;
const IV_BYTES = 12;
const TAG_BYTES = 16;
const MAX_FILE_BYTES = 16 * 2 ** 20;

const FILES = {
  blocks: { sealed: ".secret-blocks", key: "secrets-key.json" },
  variables: { sealed: ".variables-read", key: "variables-key.json" },
};

type Contents = keyof typeof FILES;

function pathsIn(dir: TaskDir, contents: Contents): { sealed: string; key: string } {
  return { sealed: join(dir.secrets, FILES[contents].sealed), key: join(dir.state, FILES[contents].key) };
}

export async function saveSealed(dir: TaskDir, contents: Contents, saved: unknown): Promise<void> {
  const paths = pathsIn(dir, contents);
  const [key, iv] = [randomBytes(KEY_BYTES), randomBytes(IV_BYTES)];
  const cipher = createCipheriv(CIPHER, key, iv);
  const data = Buffer.concat([cipher.update(JSON.stringify(saved)), cipher.final()]);
  await writeFileInside(dir.alloc.root, paths.sealed, Buffer.concat([iv, cipher.getAuthTag(), data]), { mode: 0o600 });
  writeState(paths.key, key.toString("base64"));
}

async function readSealed(dir: TaskDir, contents: Contents): Promise<Buffer> {
  const file = await openInside(dir.alloc.root, pathsIn(dir, contents).sealed);
  try {
    const stats = await file.stat();
    if (!stats.isFile() || stats.size > MAX_FILE_BYTES) throw new Error("it is not the file that was saved");
    return await file.readFile();
  } finally {
    await file.close();
  }
}

/** Null if they are gone, as after a reboot, or the task has changed the file. They can then be read again. */
export async function loadSealed<Saved>(dir: TaskDir, contents: Contents): Promise<Saved | null> {
  try {
    const key = readState<string>(pathsIn(dir, contents).key);
    if (key === null) return null;
    const sealed = await readSealed(dir, contents);
    const iv = sealed.subarray(0, IV_BYTES);
    const decipher = createDecipheriv(CIPHER, Buffer.from(key, "base64"), iv, { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    const plain = Buffer.concat([decipher.update(sealed.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
    return JSON.parse(plain.toString());
  } catch {
    return null;
  }
}
