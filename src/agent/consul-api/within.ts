import { pause } from "../pause.ts";

/** Aborts after a time, and lets go of its timer when the parent aborts. */
export function within(ms: number, parent: AbortSignal): AbortSignal {
  const controller = new AbortController();
  void pause(ms, parent).then(() => controller.abort());
  return controller.signal;
}
