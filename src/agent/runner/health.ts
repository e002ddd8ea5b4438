import { formatDuration, toNs } from "../../model/job/duration.ts";
import type { CheckResult } from "../../model/protocol/report.ts";
import type { HealthPolicy } from "../../model/replies/agent.ts";
import { pause } from "../pause.ts";
import { isDead, isSidecar, lifecycleOf } from "./lifecycle.ts";
import type { AllocProgress } from "./progress.ts";
import { taskEvent } from "./task-events.ts";
import type { TaskRunner } from "./task-runner.ts";

function isUp(task: TaskRunner): boolean {
  if (lifecycleOf(task) === "poststop") return true;
  const mayFinish = lifecycleOf(task) !== "main" && !isSidecar(task);
  return task.steady || (mayFinish && isDead(task) && !task.state.failed);
}

/** Decides one allocation's health once in each epoch: healthy once it has been well for long enough without a break. */
export class HealthTracker {
  readonly #progress: AllocProgress;
  readonly #tasks: readonly TaskRunner[];
  readonly #changed: () => void;
  #epoch: number | null = null;
  #deadline = new AbortController();
  #streak: { readonly restarts: number; readonly control: AbortController } | null = null;

  constructor(progress: AllocProgress, tasks: readonly TaskRunner[], changed: () => void) {
    this.#progress = progress;
    this.#tasks = tasks;
    this.#changed = changed;
  }

  /** Called after every change to the allocation. */
  review(policy: HealthPolicy | null, checks: readonly CheckResult[]): void {
    const { health } = this.#progress;
    if (policy === null || policy.check === "manual" || (health?.epoch === policy.epoch && health.healthy)) {
      this.stop();
    } else if (this.#tasks.some(({ state }) => state.failed)) {
      this.stop();
      this.#markUnhealthy(policy, ({ state }) => (state.failed ? "Unhealthy because of failed task" : null));
    } else {
      if (this.#epoch !== policy.epoch) this.#startEpoch(policy);
      const passing = checks.every(({ mode, status }) => mode === "readiness" || status === "success");
      this.#follow(policy, this.#tasks.every(isUp) && (passing || policy.check === "task_states"));
    }
  }

  stop(): void {
    this.#epoch = null;
    this.#deadline.abort();
    this.#breakStreak();
  }

  #breakStreak(): void {
    this.#streak?.control.abort();
    this.#streak = null;
  }

  #startEpoch(policy: HealthPolicy): void {
    this.stop();
    this.#epoch = policy.epoch;
    this.#deadline = after(policy.deadlineMs, () => {
      const deadline = `by healthy_deadline of ${formatDuration(toNs(policy.deadlineMs))}`;
      const wanted = `for min_healthy_time of ${formatDuration(toNs(policy.minHealthyMs))}`;
      this.#markUnhealthy(policy, (task) => {
        if (!isUp(task)) return `Task not running ${deadline}`;
        return task.steady && this.#tasks.every(isUp) ? `Task and its checks not healthy ${wanted} ${deadline}` : null;
      });
    });
  }

  #follow(policy: HealthPolicy, isWell: boolean): void {
    const restarts = this.#tasks.reduce((sum, { state }) => sum + state.restarts, 0);
    if (!isWell || this.#streak?.restarts !== restarts) this.#breakStreak();
    if (!isWell || this.#streak !== null) return;
    const control = after(policy.minHealthyMs, () => {
      this.#progress.health = { epoch: policy.epoch, healthy: true };
      this.stop();
      this.#changed();
    });
    this.#streak = { restarts, control };
  }

  #markUnhealthy(policy: HealthPolicy, explain: (task: TaskRunner) => string | null): void {
    if (this.#progress.health?.epoch === policy.epoch) return;
    this.#progress.health = { epoch: policy.epoch, healthy: false };
    for (const task of this.#tasks) {
      const message = explain(task);
      if (message !== null) task.emit(taskEvent.unhealthy(message));
    }
    this.#changed();
  }
}

function after(ms: number, act: () => void): AbortController {
  const control = new AbortController();
  void pause(Math.max(ms, 1), control.signal).then(() => control.signal.aborted || act());
  return control;
}
