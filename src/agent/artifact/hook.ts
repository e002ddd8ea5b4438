import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { userOf } from "../../model/job/drivers/capabilities.ts";
import type { Artifact } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import { interpolateDeep } from "../environment/interpolate.ts";
import type { User } from "../files/access.ts";
import { findAccount } from "../machine/users.ts";
import type { TaskHandle } from "../runner/handles.ts";
import type { TaskHooks } from "../runner/hooks.ts";
import { taskEvent } from "../runner/task-events.ts";
import { downloadArtifact } from "./download.ts";

/**
 * Each artifact is fetched once, and only the missing ones are tried again. One that put files in `secrets` is fetched
 * again after a reboot, for those files alone.
 */
export function artifactHooks(task: TaskHandle): TaskHooks {
  return {
    describeFailure: taskEvent.artifactFailure,
    async beforeStart(signal: AbortSignal): Promise<void> {
      const missing = [...task.task.Artifacts.entries()].filter(([index]) => isDue(task, stepsOf(index)));
      if (missing.length === 0) return;
      task.emit({ type: "Downloading Artifacts", message: "Client is downloading artifacts" });
      for (const [index, artifact] of missing) {
        const steps = stepsOf(index);
        const [placeInSecrets] = await fetchOne(task, artifact, task.isDone(steps.installed), signal);
        task.markDone(steps.installed);
        if (placeInSecrets !== undefined) task.markDone(steps.hasSecrets);
        task.markDone(steps.secretsInstalled, placeInSecrets);
      }
    },
  };
}

type Steps = Record<"installed" | "hasSecrets" | "secretsInstalled", string>;

function stepsOf(index: number): Steps {
  const name = `artifact-${index}`;
  return { installed: name, hasSecrets: `${name}-has-secrets`, secretsInstalled: `${name}-secrets` };
}

function isDue(task: TaskHandle, { installed, hasSecrets, secretsInstalled }: Steps): boolean {
  return !task.isDone(installed) || (task.isDone(hasSecrets) && !task.isDone(secretsInstalled));
}

async function fetchOne(
  task: TaskHandle,
  written: Artifact,
  onlySecrets: boolean,
  signal: AbortSignal,
): Promise<string[]> {
  try {
    const target = {
      root: task.alloc.dir.root,
      destination: task.hostPath(written.RelativeDest),
      scratch: join(task.dir.state, "artifact"),
      owner: written.Chown ? await ownerOf(userOf(task.task)) : null,
      secrets: [...task.alloc.tasks.values()].map(({ dir }) => dir.secrets),
      ownSecrets: task.dir.secrets,
      onlySecrets,
    };
    const artifact = interpolateDeep(written, (text) => task.interpolate(text));
    return await downloadArtifact(artifact, target, signal, task.alloc.node.config.artifactLimits);
  } catch (error) {
    if (signal.aborted) throw error;
    // A URL's password and query often hold secrets.
    const source = written.GetterSource.replace(/\/\/[^/]*@/, "//").replace(/\?.*/s, "");
    const message = `failed to download artifact "${source}": ${messageOf(error)}`;
    throw error instanceof Refusal ? new Refusal(error.status, message) : new Error(message);
  }
}

/** A container's user is often a number, or `uid:gid`, that this machine has no account for. */
async function ownerOf(user: string): Promise<User | null> {
  if (user === "") return null;
  const [, uid, gid = uid] = /^(\d+)(?::(\d+))?$/.exec(user) ?? [];
  return uid === undefined ? findAccount(user) : { uid: Number(uid), gid: Number(gid) };
}
