import { messageOf } from "../../model/error-message.ts";
import { admitByAcl, admitByGroup, closeFolder, handOver, isOpenToAll, type User } from "../files/access.ts";
import { removeTree } from "../files/remove-tree.ts";
import { isBare, mountTmpfs, unmount, unmountSecrets } from "../files/tmpfs.ts";
import { log } from "../log.ts";
import type { AllocHandle } from "./handles.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskRunner } from "./task-runner.ts";
import { distinctUsers, savedUsers, saveRunningUsers, usersOf } from "./task-users.ts";

const IS_ROOT = process.getuid?.() === 0;

function tellOfMissingAcls(task: TaskRunner, outcome: string): void {
  const message = `${outcome}, as a folder for several users needs setfacl and a file system with POSIX ACLs`;
  if (!task.state.events.some((event) => event.message === message)) task.emit({ type: "Task Setup", message });
}

/** Leaves a task's folder, with its `local` and `secrets`, to the task's own users. */
async function closeTaskFolder(task: TaskRunner, users: readonly User[]): Promise<void> {
  const { root } = task.dir;
  const [first, ...others] = users;
  if (first === undefined) return closeFolder(root);
  if (others.length === 0) return handOver(root, first);
  if (await admitByAcl(root, users, "rwx")) return;
  // Closing it would shut out a process that was running before the folder was ever closed.
  if (savedUsers(task).some(({ uid }) => uid !== first.uid)) return tellOfMissingAcls(task, "Its folder stays open");
  handOver(root, first);
  tellOfMissingAcls(task, `Only user ${first.uid} can reach its folder`);
}

/** Keeps an allocation's folders from the machine's other users, and its tasks' secrets off the disk. */
export class PrivateFolders {
  readonly #alloc: AllocHandle;
  readonly #tasks: readonly TaskRunner[];
  /** The tasks for whose secrets a place has been settled on. */
  readonly #settled = new Set<TaskRunner>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(alloc: AllocHandle, tasks: readonly TaskRunner[]) {
    this.#alloc = alloc;
    this.#tasks = tasks;
  }

  /** Running tasks go on undisturbed, though version 0.1.0 left their folders open to all. */
  close(): Promise<void> {
    return this.#enqueue(() => this.#admitUsers());
  }

  /** Comes before every start. It serves all tasks, as one may write to the secrets of another. */
  prepare(): Promise<void> {
    return this.#enqueue(async () => {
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
    return this.#enqueue(() => unmountSecrets(dir)).catch((error) => log(`cannot unmount the secrets of ${id}`, error));
  }

  async deleteSecrets(): Promise<void> {
    await this.unmount();
    for (const { dir } of this.#tasks) {
      await removeTree(dir.secrets).catch((error) => log(`cannot delete ${dir.secrets}`, error));
    }
  }

  #enqueue(work: () => Promise<void>): Promise<void> {
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }

  async #admitUsers(): Promise<void> {
    const { root } = this.#alloc.dir;
    if (isOpenToAll(root)) for (const task of this.#tasks) saveRunningUsers(task);
    const needs = await Promise.all(this.#tasks.map(async (task) => ({ task, users: await usersOf(task) })));
    const everyone = distinctUsers(needs.flatMap(({ users }) => users));
    // With nobody to let in, closing the allocation's folder closes all that is in it.
    if (everyone.length === 0) return closeFolder(root);

    for (const { task, users } of needs) await closeTaskFolder(task, users);
    // This one is never handed over: its owner could swap one task's folder for another's.
    if ((await admitByAcl(root, everyone, "r-x")) || admitByGroup(root, everyone)) return;
    for (const task of this.#tasks) tellOfMissingAcls(task, "Other users of the machine can reach alloc/");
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
