import { existsSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { MAX_VOLUME_FAULT_LENGTH, type VolumeOrder, type VolumeReport } from "../../model/protocol/volumes.ts";
import { MKDIR_PLUGIN, pluginAttribute } from "../../model/volume.ts";
import type { AgentConfig } from "../config.ts";
import { isInside } from "../files/confine.ts";
import { NewerStateError, readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import { mkdirPlugin } from "./mkdir-plugin.ts";
import type { MadeVolume, VolumePlugin, VolumeTerms } from "./plugin.ts";

interface Note extends VolumeReport {
  /** Its deletion failed, so some of its data may be gone. It stays unavailable until it is created again or deleted. */
  readonly isDamaged?: true;
}

function faultOf(error: unknown): string {
  return messageOf(error).slice(0, MAX_VOLUME_FAULT_LENGTH) || "it failed";
}

function requirePath({ hostPath }: MadeVolume): void {
  if (!existsSync(hostPath)) throw new Error(`${hostPath} does not exist`);
}

/** The dynamic host volumes that this node has, with a note of each in the data directory. */
export class VolumeStore {
  readonly #notesDir: string;
  readonly #plugins: ReadonlyMap<string, VolumePlugin>;
  readonly #volumes = new Map<string, Note>();

  private constructor(dataDir: string, plugins: ReadonlyMap<string, VolumePlugin>) {
    this.#notesDir = join(dataDir, "volumes");
    this.#plugins = plugins;
    const names = existsSync(this.#notesDir) ? readdirSync(this.#notesDir) : [];
    for (const name of names.filter((each) => each.endsWith(".json"))) {
      try {
        const volume = readState<Note>(join(this.#notesDir, name));
        if (volume) this.#volumes.set(volume.id, volume);
      } catch (error) {
        if (error instanceof NewerStateError) throw error;
        log("cannot read the note of a host volume; its files stay", error);
      }
    }
  }

  static async open(config: AgentConfig, nodeId: string): Promise<VolumeStore> {
    const external = existsSync(config.hostVolumePluginDir)
      ? await (await import("./external-plugins.ts")).findExternalPlugins(config, nodeId)
      : [];
    return new VolumeStore(config.dataDir, new Map([[MKDIR_PLUGIN, mkdirPlugin(config.hostVolumesDir)], ...external]));
  }

  /** For the node's fingerprint. */
  get attributes(): Record<string, string> {
    return Object.fromEntries(Array.from(this.#plugins, ([id, { version }]) => [pluginAttribute(id), version]));
  }

  get(id: string): VolumeReport | undefined {
    return this.#volumes.get(id);
  }

  all(): VolumeReport[] {
    return [...this.#volumes.values()];
  }

  /** Creates, registers or changes it. If that fails, a volume that was there stays as it was. */
  async provide({ state, forced, fault, ...terms }: VolumeOrder): Promise<VolumeReport> {
    const earlier = this.#volumes.get(terms.id);
    try {
      const made = terms.pluginId
        ? await this.#pluginOf(terms).create({ ...terms, hostPath: earlier?.hostPath ?? "" })
        : this.#registered(terms);
      requirePath(made);
      return this.#keep({ ...terms, ...made, state: "ready" });
    } catch (error) {
      const failure = { revision: terms.revision, fault: faultOf(error) };
      return earlier ? this.#keep({ ...earlier, ...failure }) : { ...terms, ...failure, state: "unavailable" };
    }
  }

  /** After a restart, or a failure. */
  async restore(volume: Note): Promise<void> {
    if (volume.isDamaged) return;
    try {
      const { hostPath, capacityBytes } = volume.pluginId ? await this.#pluginOf(volume).restore(volume) : volume;
      requirePath({ hostPath, capacityBytes });
      this.#volumes.set(volume.id, { ...volume, hostPath, capacityBytes, state: "ready", fault: undefined });
    } catch (error) {
      if (volume.fault !== faultOf(error)) log(`host volume ${volume.name} is unavailable`, error);
      this.#volumes.set(volume.id, { ...volume, state: "unavailable", fault: faultOf(error) });
    }
  }

  /** What is deleted is what this node made, by its own note, whatever path the order gives. */
  async delete({ state, forced, fault, ...terms }: VolumeOrder): Promise<VolumeReport> {
    const volume = this.#volumes.get(terms.id);
    try {
      if (volume?.pluginId) await this.#pluginOf(volume).delete(volume);
    } catch (error) {
      log(`cannot delete host volume ${terms.name} at ${volume?.hostPath}`, error);
      const failure = {
        revision: terms.revision,
        state: "unavailable",
        fault: faultOf(error),
        isDamaged: true,
      } as const;
      if (volume && !forced) return this.#keep({ ...volume, ...failure });
    }
    rmSync(this.#notePath(terms.id), { force: true });
    this.#volumes.delete(terms.id);
    return { ...terms, state: "gone" };
  }

  /** Notes that an order was not carried out, so that it is not after a restart either. */
  decline(volume: VolumeReport, { revision }: VolumeOrder, fault: string): VolumeReport {
    return this.#keep({ ...volume, revision, fault });
  }

  /** Inside a created volume it would be deleted with that, and that one's tasks could swap it for a link to the host. */
  #registered(terms: VolumeTerms): MadeVolume {
    requirePath(terms);
    const { hostPath, capacityBytes } = terms;
    const realPath = realpathSync(hostPath);
    const holder = this.all()
      .filter((other) => other.pluginId && existsSync(other.hostPath))
      .find((other) => isInside(realpathSync(other.hostPath), realPath) || isInside(other.hostPath, hostPath));
    if (holder) throw new Error(`${hostPath} is part of the volume ${holder.id}`);
    return { hostPath, capacityBytes };
  }

  #pluginOf({ pluginId }: VolumeTerms): VolumePlugin {
    const plugin = this.#plugins.get(pluginId);
    if (!plugin) throw new Error(`the node has no plugin ${pluginId}`);
    return plugin;
  }

  #notePath(id: string): string {
    return join(this.#notesDir, `${id}.json`);
  }

  #keep(volume: Note): VolumeReport {
    writeState(this.#notePath(volume.id), volume, true);
    this.#volumes.set(volume.id, volume);
    return volume;
  }
}
