import { join } from "node:path";
import { readText } from "../files/state-file.ts";
import type { CgroupLayout } from "./layout.ts";
import { CgroupsV1, V1_CONTROLLERS, type V1Controller } from "./v1.ts";
import { CgroupsV2, V2_CONTROLLERS } from "./v2.ts";

function lacksController(name: string): Error {
  return new Error(`the kernel offers no ${name} cgroup here`);
}

/** Goes by the text of /proc/self/mounts. A machine may mount both versions, and then the first has the controllers. */
export function findLayout(mountTable = readText("/proc/self/mounts") ?? ""): CgroupLayout {
  const mounts = mountTable.split("\n").map((line) => {
    const [, point = "", type, options = ""] = line.split(" ");
    return { point, type, options: options.split(",") };
  });
  const v1MountOf = (controller: V1Controller): string | undefined =>
    mounts.find(({ type, options }) => type === "cgroup" && options.includes(controller))?.point;

  const unified = mounts.find(({ type }) => type === "cgroup2")?.point;
  if (unified !== undefined && v1MountOf("memory") === undefined) {
    const offered = (readText(join(unified, "cgroup.controllers")) ?? "").trim().split(" ");
    const lacking = V2_CONTROLLERS.find((name) => !offered.includes(name));
    if (lacking !== undefined) throw lacksController(lacking);
    return new CgroupsV2(unified);
  }
  const lacking = V1_CONTROLLERS.find((name) => v1MountOf(name) === undefined);
  if (lacking !== undefined) throw lacksController(lacking);
  const entries = V1_CONTROLLERS.map((name) => [name, v1MountOf(name)]);
  return new CgroupsV1(Object.fromEntries(entries));
}
