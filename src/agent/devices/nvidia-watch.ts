import { join } from "node:path";
import { sameData } from "../../model/same-data.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import { type Gpu, gpusAfter } from "./nvidia-gpus.ts";
import { type Answer, findNvidiaSmi, type GpuRow, NvidiaSmi } from "./nvidia-smi.ts";
import type { NvidiaSettings } from "./settings.ts";

const NOTHING: Answer = { rows: [], migInstances: [] };

/** What is known of the machine's NVIDIA GPUs. It is saved, so that an agent which starts while they fail knows them. */
export class NvidiaWatch {
  readonly #settings: NvidiaSettings;
  readonly #path: string;
  #smi: NvidiaSmi | undefined;
  #known: readonly Gpu[] = [];
  #complaint: string | undefined;
  #asking: Promise<readonly GpuRow[]> | undefined;

  constructor(settings: NvidiaSettings, dataDir: string) {
    this.#settings = settings;
    this.#path = join(dataDir, "gpus.json");
    try {
      this.#known = gpusAfter({ ...NOTHING, complaint: "it has not answered yet" }, readState<Gpu[]>(this.#path) ?? []);
    } catch (error) {
      log("cannot read which GPUs the node had", error);
    }
  }

  /** The machine may have GPUs, even if none is on offer just now. */
  get mayHaveGpus(): boolean {
    return this.#smi !== undefined || this.#known.length > 0;
  }

  get gpus(): Gpu[] {
    const ignored = this.#settings.ignoredIds.map((id) => id.toLowerCase());
    const isIgnored = (id: string | undefined): boolean => ignored.includes(id?.toLowerCase() ?? "");
    return this.#known.filter(({ id, parentId }) => !isIgnored(id) && !isIgnored(parentId));
  }

  /** Brings `gpus` up to date, and gives their readings. Callers at one time share one answer. It never rejects. */
  look(): Promise<readonly GpuRow[]> {
    this.#asking ??= this.#ask().finally(() => {
      this.#asking = undefined;
    });
    return this.#asking;
  }

  async #ask(): Promise<readonly GpuRow[]> {
    // A driver may be installed while the agent runs.
    const program = this.#smi ? undefined : findNvidiaSmi();
    if (program) this.#smi = new NvidiaSmi(program);
    if (!this.mayHaveGpus) return [];

    const answer = (await this.#smi?.ask()) ?? { ...NOTHING, complaint: "it is not on the agent's PATH" };
    if (answer.complaint !== this.#complaint) log(`nvidia-smi: ${answer.complaint ?? "it answers again"}`);
    this.#complaint = answer.complaint;
    this.#remember(gpusAfter(answer, this.#known));
    return answer.rows;
  }

  #remember(gpus: readonly Gpu[]): void {
    if (sameData(gpus, this.#known)) return;
    this.#known = gpus;
    try {
      writeState(this.#path, gpus);
    } catch (error) {
      log("cannot save which GPUs the node has", error);
    }
  }
}
