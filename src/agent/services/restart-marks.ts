import type { ServiceInstance } from "../../model/protocol/report.ts";
import { pause } from "../pause.ts";

interface Mark {
  readonly before: ServiceInstance;
  /** Null until its task has exited. */
  deadline: AbortController | null;
}

function rankOf({ healthy, warning }: ServiceInstance): number {
  if (healthy) return 2;
  return warning ? 1 : 0;
}

/**
 * Remembers instances as they were before a deliberate restart, until they are as well again or their time is up.
 * Templates that restart their task go by that, or peers that list one another would restart in turn for ever.
 */
export class RestartMarks {
  readonly #marks = new Map<string, Mark>();
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  /** An instance that has not got over an earlier restart keeps that mark, and its deadline. */
  add(instances: readonly ServiceInstance[]): void {
    for (const { restart, ...instance } of instances) {
      if (this.#marks.has(instance.id)) continue;
      const { healthy, warning } = restart?.before ?? instance;
      this.#marks.set(instance.id, { before: { ...instance, healthy, warning }, deadline: null });
    }
  }

  expireIn(ms: number): void {
    for (const [id, mark] of this.#marks) {
      if (mark.deadline !== null) continue;
      mark.deadline = new AbortController();
      const { signal } = mark.deadline;
      void pause(ms, signal).then(() => signal.aborted || this.#remove(id));
    }
  }

  /** `isConfirmed` says that its status comes from probes, not from `initial_status`. */
  settle(instance: ServiceInstance, isConfirmed: boolean): void {
    const mark = this.#marks.get(instance.id);
    if (mark && (isConfirmed ? rankOf(instance) : 0) >= rankOf(mark.before)) this.#remove(instance.id);
  }

  retain(ids: ReadonlySet<string>): void {
    for (const id of this.#marks.keys()) if (!ids.has(id)) this.#remove(id);
  }

  /** Marks the instances that are up, and adds those that are down. */
  applyTo(up: readonly ServiceInstance[]): ServiceInstance[] {
    const instances = new Map(up.map((instance) => [instance.id, instance]));
    for (const [id, { before }] of this.#marks) {
      const { healthy, warning = false } = before;
      const restart = { down: !instances.has(id), before: { healthy, warning } };
      instances.set(id, { ...(instances.get(id) ?? { ...before, healthy: false, warning: false }), restart });
    }
    return [...instances.values()];
  }

  #remove(id: string): void {
    this.#marks.get(id)?.deadline?.abort();
    this.#marks.delete(id);
    this.#changed();
  }
}
