// The engine looks a mount's source up again after the agent has checked it. A running container that can write to a
// folder on the way could swap in a link to the host meanwhile, so it is paused for that moment.
import { isInside } from "../../files/confine.ts";
import { log } from "../../log.ts";
import { ALLOC_LABEL, inspectContainer } from "./containers.ts";
import type { Engine } from "./engine.ts";
import type { MountPlan } from "./mounts.ts";

interface Listed {
  readonly Id: string;
  readonly Mounts: readonly { readonly Source: string; readonly RW: boolean }[] | null;
}

function sourcesOf({ binds }: MountPlan): string[] {
  return binds.map((bind) => bind.slice(0, bind.indexOf(":")));
}

/** Starts the containers of one allocation, one at a time. */
export class MountGuard {
  readonly #engine: Engine;
  readonly #allocId: string;
  #latestStart: Promise<unknown> = Promise.resolve();
  #pause: Promise<unknown> = Promise.resolve();

  constructor(engine: Engine, allocId: string) {
    this.#engine = engine;
    this.#allocId = allocId;
  }

  /** A paused container takes no signal and no command. */
  async awaitUnpaused(): Promise<void> {
    await this.#pause.catch(() => {});
  }

  /** Calls `start` with mounts that no container of the allocation can change until it returns. */
  start<Result>(plan: () => Promise<MountPlan>, start: (mounts: MountPlan) => Promise<Result>): Promise<Result> {
    const started = this.#latestStart.then(async () => {
      const mounts = await plan();
      const writers = await this.#writersAbove(sourcesOf(mounts));
      const result = this.#whilePaused(writers, async () => {
        // Without a second look, a container that has since exited could have left a link behind.
        if ((await plan()).binds.join("\n") === mounts.binds.join("\n")) return start(mounts);
        throw new Error("the source of a mount changed while the task was starting");
      });
      if (writers.length > 0) this.#pause = result;
      return result;
    });
    this.#latestStart = started.catch(() => {});
    return started;
  }

  async #writersAbove(sources: readonly string[]): Promise<string[]> {
    const filters = JSON.stringify({ label: [`${ALLOC_LABEL}=${this.#allocId}`], status: ["running"] });
    const running = await this.#engine.call<Listed[]>("GET", "/containers/json", { query: { filters } });
    const isAbove = (folder: string): boolean =>
      sources.some((source) => source !== folder && isInside(folder, source));
    return running.filter(({ Mounts }) => Mounts?.some(({ Source, RW }) => RW && isAbove(Source))).map(({ Id }) => Id);
  }

  async #whilePaused<Result>(containerIds: readonly string[], act: () => Promise<Result>): Promise<Result> {
    try {
      for (const id of containerIds) await this.#pauseContainer(id);
      return await act();
    } finally {
      for (const id of containerIds) await unpauseContainer(this.#engine, id);
    }
  }

  async #pauseContainer(id: string): Promise<void> {
    try {
      await this.#engine.call("POST", `/containers/${id}/pause`);
    } catch (error) {
      if ((await inspectContainer(this.#engine, id))?.State.Running) throw error;
    }
  }
}

export async function unpauseContainer(engine: Engine, id: string): Promise<void> {
  try {
    if ((await inspectContainer(engine, id))?.State.Status !== "paused") return;
    await engine.call("POST", `/containers/${id}/unpause`);
  } catch (error) {
    log(`cannot unpause container ${id}`, error);
  }
}
