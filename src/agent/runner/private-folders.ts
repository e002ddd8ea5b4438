import { rm } from "node:fs/promises";
import { admitOnly } from "../files/access.ts";
import { isBare, mountTmpfs, unmount, unmountSecrets } from "../files/tmpfs.ts";
import { log, messageOf } from "../log.ts";
import { findAccount } from "../machine/users.ts";
import type { AllocHandle } from "./handles.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskRunner } from "./task-runner.ts";

const IS_ROOT = process.getuid?.() === 0;

/**
 * The users of this machine, other than the agent's, that a task names. A container needs none let in, as its engine
 * mounts the folders. An account that does not exist is refused as the task starts, and a `prestart` task may add it.
 */
async function usersOf({ task }: TaskRunner): Promise<number[]> {
  if (!IS_ROOT || task.Driver !== "raw_exec") return [];
  const account = task.User === "" ? null : await findAccount(task.User).catch(() => null);
  const uids = [account?.uid, ...task.Templates.map(({ Uid }) => Uid)];
  return uids.flatMap((uid) => (uid && uid > 0 ? [uid] : []));
}

/** Keeps an allocation's folders from the machine's other users, and its tasks' secrets off the disk. */
export class PrivateFolders {
  readonly #alloc: AllocHandle;
  readonly #tasks: readonly TaskRunner[];
  /** The tasks for whose secrets a place has been settled on. */
  readonly #settled = new Set<TaskRunner>();
  #turn: Promise<unknown> = Promise.resolve();

  constructor(alloc: AllocHandle, tasks: readonly TaskRunner[]) {
    this.#alloc = alloc;
    this.#tasks = tasks;
  }

  /** Running tasks go on undisturbed, though version 0.1.0 left their folders open to all. */
  close(): Promise<void> {
    return this.#inTurn(() => this.#admitUsers());
  }

  /** Comes before every start. It serves all tasks, as one may write to the secrets of another. */
  prepare(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#admitUsers();
      for (const task of this.#tasks) {
        if (task.process === null && !this.#settled.has(task)) await this.#mountSecrets(task);
        this.#settled.add(task);
      }
    });
  }

  /** Gives back the memory. It never rejects. */
  unmount(): Promise<void> {
    const { dir, id } = this.#alloc;
    return this.#inTurn(() => unmountSecrets(dir)).catch((error) => log(`cannot unmount the secrets of ${id}`, error));
  }

  async deleteSecrets(): Promise<void> {
    await this.unmount();
    await Promise.allSettled(this.#tasks.map(({ dir }) => rm(dir.secrets, { recursive: true, force: true })));
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#turn.then(work);
    this.#turn = done.catch(() => {});
    return done;
  }

  async #admitUsers(): Promise<void> {
    const admitted = await Promise.all(this.#tasks.map(async (task) => ({ task, uids: await usersOf(task) })));
    const everyone = admitted.flatMap(({ uids }) => uids);
    // Where nobody gets as far as a task's folder it stays as it is, for a container that mounts it.
    if (everyone.length > 0) for (const { task, uids } of admitted) await admitOnly(task.dir.root, uids, "rwx");
    await admitOnly(this.#alloc.dir.root, everyone, "r-x");
  }

  async #mountSecrets(task: TaskRunner): Promise<void> {
    if (!isBare(task.dir.secrets)) return;
    const obstacle = await this.#tryMounting(task);
    if (obstacle === null) return;
    if (task.task.Resources.SecretsMB > 0) task.emit(taskEvent.secretsOnDisk(obstacle));
    else if (IS_ROOT) log(`the secrets of task ${task.name} of ${this.#alloc.id} are on disk: ${obstacle}`);
  }

  /** Gives the reason if the secrets have to stay on disk. */
  async #tryMounting({ task, dir, driver }: TaskRunner): Promise<string | null> {
    if (!IS_ROOT) return "the agent does not run as root";
    const fault = await mountTmpfs(dir.secrets, task.Resources.SecretsMB).then(() => null, messageOf);
    if (fault !== null) return fault.trim();
    let isSeen = false;
    try {
      isSeen = (await driver?.seesMount?.(dir.secrets, this.#alloc.id)) ?? true;
    } finally {
      if (!isSeen) await unmount(dir.secrets);
    }
    return isSeen ? null : "the container engine does not see what the agent mounts";
  }
}
