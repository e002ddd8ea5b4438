import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../../../model/refusal.ts";
import { createContainer, removeContainer } from "./containers.ts";
import { type Engine, EngineError } from "./engine.ts";
import { ensurePauseImage, PAUSE_PROGRAM } from "./pause-image.ts";

const MARK = ".drover-probe";
const IMPORT_TIMEOUT_MS = 120_000;

/**
 * Whether the engine finds a file that is put in `folder`. If the agent has mounts of its own, as in a container or a
 * hardened systemd unit, the engine finds the folder beneath them. It rejects only if the engine does not answer.
 */
export async function engineSees(engine: Engine, folder: string, name: string, Labels: object): Promise<boolean> {
  writeFileSync(join(folder, MARK), "");
  try {
    const Image = await ensurePauseImage(engine, AbortSignal.timeout(IMPORT_TIMEOUT_MS));
    const HostConfig = { Binds: [`${folder}:/probe`], NetworkMode: "none" };
    const id = await createContainer(engine, name, { Image, Entrypoint: [PAUSE_PROGRAM], Labels, HostConfig });
    const query = { path: `/probe/${MARK}` };
    await engine.call("HEAD", `/containers/${id}/archive`, { query }).finally(() => removeContainer(engine, id));
    return true;
  } catch (error) {
    if (error instanceof EngineError || error instanceof Refusal) return false;
    throw error;
  } finally {
    rmSync(join(folder, MARK), { force: true });
  }
}
