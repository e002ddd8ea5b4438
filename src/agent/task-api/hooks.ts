import { createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { capabilitiesOf } from "../../model/job/drivers/capabilities.ts";
import type { User } from "../files/access.ts";
import { log } from "../log.ts";
import { findAccount } from "../machine/users.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { listenInside } from "./socket-file.ts";

const SOCKET_NAME = "api.sock";
/** Linux takes no longer path from a client. */
const MAX_SOCKET_PATH_BYTES = 107;
const MAX_CONNECTIONS = 128;

/** What a container's user is called means nothing on this machine, but its number does. */
async function ownerOf({ task }: TaskHandle): Promise<User | null> {
  if (task.User === "" || process.getuid?.() !== 0) return null;
  if (capabilitiesOf(task.Driver).usesNodeAccounts) return findAccount(task.User);
  const [, uid] = /^(\d+)(:|$)/.exec(task.User) ?? [];
  return uid === undefined ? null : { uid: Number(uid), gid: -1 };
}

function addressOf(task: TaskHandle): string {
  const path = join(task.interpolate("${NOMAD_SECRETS_DIR}"), SOCKET_NAME);
  const fits = Buffer.byteLength(path) <= MAX_SOCKET_PATH_BYTES;
  return `unix://${fits ? path : `/proc/self/cwd/secrets/${SOCKET_NAME}`}`;
}

/** Serves the API on a socket in the task's `secrets`. Until a task connects, that costs one descriptor and no more code. */
export class TaskApiHooks implements TaskHooks {
  readonly #task: TaskHandle;
  readonly #connections = new Set<Socket>();
  #server: Server | null = null;

  constructor(task: TaskHandle) {
    this.#task = task;
    if (task.task.Identity?.Env) task.setEnv("task API", { NOMAD_UNIX_ADDR: addressOf(task) });
  }

  /** Few tasks use the socket, so none is failed for the lack of it. */
  async beforeStart(): Promise<void> {
    this.close();
    const task = this.#task;
    const server = createServer({ pauseOnConnect: true, allowHalfOpen: true }, (socket) =>
      this.#accept(socket),
    ).unref();
    server.maxConnections = MAX_CONNECTIONS;
    this.#server = server;
    try {
      await listenInside(server, task.alloc.dir.root, join(task.dir.secrets, SOCKET_NAME), await ownerOf(task));
      server.on("error", (error) => log(`the API socket of task ${task.name} failed`, error));
    } catch (error) {
      if (this.#server === server) log(`task ${task.name} of ${task.alloc.id} has no API socket`, error);
      server.close();
    }
    // The task may have ended in the meantime.
    if (this.#server !== server) server.close();
  }

  recovered(): Promise<void> {
    return this.beforeStart();
  }

  close(): void {
    this.#server?.close();
    this.#server = null;
    for (const socket of this.#connections) socket.destroy();
  }

  #accept(socket: Socket): void {
    this.#connections.add(socket);
    socket.on("error", () => {}).once("close", () => this.#connections.delete(socket));
    import("./proxy.ts")
      .then(({ serveConnection }) => serveConnection(this.#task.alloc.node.config, socket))
      .catch((error) => socket.destroy(error));
  }
}
