import { join } from "node:path";
import { writeFileInside } from "../files/confine.ts";
import type { TaskHandle } from "./handles.ts";
import type { TaskHooks } from "./hooks.ts";

const STEP = "dispatch-payload";

/** Writes a dispatched job's payload into the task's `local` folder. */
export function dispatchPayloadHooks(task: TaskHandle): TaskHooks | null {
  const file = task.task.DispatchPayload?.File;
  const payload = task.alloc.job.Payload;
  if (!file || !payload) return null;
  return {
    async beforeStart(): Promise<void> {
      if (task.isDone(STEP)) return;
      const path = join(task.dir.local, file);
      await writeFileInside(task.dir.alloc.root, path, Buffer.from(payload, "base64"));
      task.markDone(STEP, path);
    },
  };
}
