import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Position } from "../../model/protocol/poll.ts";
import { UNKNOWN_CLUSTER } from "../../model/protocol/registration.ts";
import { allocDir } from "../files/alloc-dir.ts";
import { FINISHED_FOLDER } from "../files/finished.ts";
import { readState, writeState } from "../files/state-file.ts";
import { unmountSecrets } from "../files/tmpfs.ts";
import { log } from "../log.ts";
import { identifyMachine, type MachineIdentity } from "../machine/identity.ts";

const FILE = "membership.json";
/** Apart, as it changes with most polls and is not worth a wait for the disk. */
const LAST_ORDERS_FILE = "last-orders.json";

interface Saved {
  readonly clusterId?: string;
  /** Of the machine that the cluster last admitted with this data directory. */
  readonly machineId?: string;
  /** The cluster has said that another machine is this node. */
  readonly isRefusedAsCopy?: true;
  /** When the control plane was lost, in seconds since that boot. */
  readonly cutOff?: { readonly boot: string; readonly uptime: number };
}

/** Which cluster a data directory belongs to, and on which machine. */
export class Membership {
  readonly machine: MachineIdentity;
  readonly #dataDir: string;
  #saved: Saved;
  #lastOrders: Position | undefined;

  constructor(dataDir: string) {
    this.machine = identifyMachine(dataDir);
    this.#dataDir = dataDir;
    const hasAllocations = readdirSync(join(dataDir, "state")).length > 0;
    this.#saved = readState<Saved>(join(dataDir, FILE)) ?? { clusterId: hasAllocations ? UNKNOWN_CLUSTER : undefined };
    this.#lastOrders = readState<{ position?: Position }>(join(dataDir, LAST_ORDERS_FILE))?.position;
  }

  /** Where the region stood when it last answered a poll, unless it has been restored since. */
  get lastOrders(): Position | undefined {
    return this.#lastOrders;
  }

  set lastOrders(position: Position | undefined) {
    if (isDeepStrictEqual(position, this.#lastOrders)) return;
    this.#lastOrders = position;
    try {
      writeState(join(this.#dataDir, LAST_ORDERS_FILE), { position });
    } catch (error) {
      log("cannot save when the node last had orders", error);
    }
  }

  /** Undefined until the node has joined one. */
  get clusterId(): string | undefined {
    return this.#saved.clusterId;
  }

  /** If so, the tasks that the directory speaks of are another machine's. */
  get mayBeCopy(): boolean {
    const { machineId = this.machine.id, isRefusedAsCopy = false } = this.#saved;
    return isRefusedAsCopy || machineId !== this.machine.id;
  }

  /** How long the control plane has been lost for, through any restarts of the agent. Null if it is not. */
  get cutOffMs(): number | null {
    const { cutOff } = this.#saved;
    return cutOff?.boot === this.machine.boot ? (uptime() - cutOff.uptime) * 1000 : null;
  }

  noteAdmitted(clusterId: string): void {
    this.#save({ clusterId, machineId: this.machine.id });
  }

  noteRefusedAsCopy(): void {
    this.#save({ ...this.#saved, isRefusedAsCopy: true });
  }

  noteCutOff(agoMs: number): void {
    this.#save({ ...this.#saved, cutOff: { boot: this.machine.boot, uptime: uptime() - agoMs / 1000 } });
  }

  /** Makes the directory that of a new node. A copy's allocations and volumes are set aside, and the folder that has them is given. */
  async reset(): Promise<string | null> {
    const aside = this.mayBeCopy ? await this.#setAllocationsAside() : null;
    for (const name of ["credential.json", LAST_ORDERS_FILE, FINISHED_FOLDER])
      rmSync(join(this.#dataDir, name), { recursive: true, force: true });
    writeState(join(this.#dataDir, FILE), {}, true);
    return aside;
  }

  async #setAllocationsAside(): Promise<string> {
    for (const id of readdirSync(join(this.#dataDir, "alloc"))) await unmountSecrets(allocDir(this.#dataDir, id));
    const folder = join(this.#dataDir, `set-aside-${Date.now()}`);
    mkdirSync(folder, { mode: 0o700 });
    const copied = ["state", "alloc", "task-logs", "volumes", "host_volumes"].filter((name) =>
      existsSync(join(this.#dataDir, name)),
    );
    for (const name of copied) renameSync(join(this.#dataDir, name), join(folder, name));
    return folder;
  }

  #save(saved: Saved): void {
    if (isDeepStrictEqual(saved, this.#saved)) return;
    this.#saved = saved;
    try {
      writeState(join(this.#dataDir, FILE), saved, true);
    } catch (error) {
      log("cannot save which cluster the node is in", error);
    }
  }
}
