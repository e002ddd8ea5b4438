import { existsSync } from "node:fs";
import { Refusal } from "../../model/refusal.ts";
import { readText } from "../files/state-file.ts";
import type { Gpu } from "./nvidia-gpus.ts";

/** Whoever uses any GPU needs these. */
const CONTROL_FILES = ["/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/nvidia-modeset"];

/** The number in a GPU's file name is the driver's, which need not be its index in `nvidia-smi`. */
export function gpuFiles({ id, pciBusId = "", parentId }: Gpu, driverFolder = "/proc/driver/nvidia"): string[] {
  if (parentId) throw new Refusal(400, `the MIG instance ${id} can be given only to a container or to raw_exec`);
  // The driver writes the domain with four digits, and nvidia-smi with eight.
  const address = pciBusId.toLowerCase().replace(/^0+(?=\w{4,}:)/, "");
  const information = `${driverFolder}/gpus/${address}/information`;
  const minor = /^Device Minor:\s*(\d+)/m.exec(readText(information) ?? "")?.[1];
  if (minor === undefined) throw new Error(`the device file of ${id} is not known, as ${information} does not give it`);
  return [`/dev/nvidia${minor}`, ...CONTROL_FILES.filter((path) => existsSync(path))];
}
