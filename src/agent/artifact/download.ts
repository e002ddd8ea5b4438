import { mkdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../model/error-message.ts";
import { formatDuration, toNs } from "../../model/job/duration.ts";
import { type Getter, getterOf, UNKNOWN_GETTER } from "../../model/job/getters.ts";
import type { Artifact } from "../../model/job/job.ts";
import { Refusal } from "../../model/refusal.ts";
import type { User } from "../files/access.ts";
import { resolveInside } from "../files/confine.ts";
import { pause } from "../pause.ts";
import { httpGetter } from "./http.ts";
import { chownTree, installFile, installFolder, partsWithin } from "./install.ts";
import { ARTIFACT_LIMITS, type ArtifactLimits } from "./limits.ts";
import type { Stage, Staging } from "./staging.ts";

const GETTERS: Record<Getter, (artifact: Artifact) => Promise<Stage>> = {
  http: async (artifact) => httpGetter(artifact),
  git: async (artifact) => (await import("./git/getter.ts")).gitGetter(artifact),
  s3: async (artifact) => (await import("./s3/getter.ts")).s3Getter(artifact),
};

export interface DownloadTarget {
  /** The allocation's folder, which nothing may leave. */
  readonly root: string;
  /** An absolute path: of the file in mode `file`, else of a folder. */
  readonly destination: string;
  /** A path on the same file system that no task can reach. It is made and removed here. */
  readonly scratch: string;
  readonly owner: User | null;
  /** The tasks' `secrets` folders. */
  readonly secrets: readonly string[];
  /** This task's, among those. */
  readonly ownSecrets: string;
  /** Only what belongs in those is installed, as the rest is there already and may have been changed. */
  readonly onlySecrets: boolean;
}

/**
 * Downloads, checks and unpacks an interpolated artifact, and only then moves it into place.
 * Gives the places in `secrets` that it wrote to. Throws a `Refusal` where trying again cannot help.
 */
export async function downloadArtifact(
  artifact: Artifact,
  { root, destination, scratch, owner, secrets, ownSecrets, onlySecrets }: DownloadTarget,
  signal: AbortSignal,
  limits: ArtifactLimits = ARTIFACT_LIMITS,
): Promise<string[]> {
  const getter = getterOf(artifact.GetterSource);
  if (getter === null) throw new Refusal(400, UNKNOWN_GETTER);
  const stage = await GETTERS[getter](artifact).catch((error) => Promise.reject(new Refusal(400, messageOf(error))));
  const staged = join(scratch, "staged");
  await rm(scratch, { recursive: true, force: true });
  await mkdir(staged, { recursive: true });
  try {
    await stageInTime(stage, { scratch, staged, root, secrets: ownSecrets, limits, signal }, limits.timeoutMs[getter]);
    if (owner) await chownTree(staged, owner);

    const whole = { staged, destination };
    // What is wrong with the destination is told as it is filled.
    const real = await resolveInside(root, destination).catch(() => destination);
    const inSecrets = await partsWithin({ staged, destination: real }, secrets);
    const install = artifact.GetterMode === "file" ? installFile : installFolder;
    for (const part of onlySecrets ? inSecrets : [whole]) await install(part.staged, root, part.destination);
    return inSecrets.map((part) => part.destination);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function stageInTime(stage: Stage, staging: Staging, timeoutMs = Number.POSITIVE_INFINITY): Promise<void> {
  const over = new AbortController();
  void pause(timeoutMs, over.signal).then(() => over.abort());
  try {
    await stage({ ...staging, signal: AbortSignal.any([staging.signal, over.signal]) });
  } catch (error) {
    throw over.signal.aborted
      ? new Error(`it took longer than the limit of ${formatDuration(toNs(timeoutMs))}`)
      : error;
  } finally {
    over.abort();
  }
}
