// Podman's Docker API takes some fields and does nothing with them, which would run a task outside the sandbox that
// it asked for.
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { Refusal } from "../../../model/refusal.ts";
import type { Engine } from "./engine.ts";

export async function checkRuntime(engine: Engine, { runtime }: ContainerConfig): Promise<void> {
  if (runtime === "" || !(await engine.version()).isPodman) return;
  const { DefaultRuntime } = await engine.call<{ DefaultRuntime: string }>("GET", "/info");
  if (runtime === DefaultRuntime) return;
  throw new Refusal(400, `runtime "${runtime}" is not available: this Podman runs everything with ${DefaultRuntime}`);
}

/** For a container that has been made and not started. */
export async function checkCgroupNamespace(engine: Engine, id: string, { cgroupns }: ContainerConfig): Promise<void> {
  if (cgroupns === "" || !(await engine.version()).isPodman) return;
  type Details = { readonly HostConfig: { readonly CgroupMode: string } };
  const { CgroupMode } = (await engine.call<Details>("GET", `/libpod/containers/${id}/json`)).HostConfig;
  if (cgroupns === CgroupMode) return;
  throw new Refusal(400, `cgroupns "${cgroupns}" is not available: this Podman gives every container "${CgroupMode}"`);
}
