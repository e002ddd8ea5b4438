import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { gpuFiles } from "../../src/agent/devices/nvidia-files.ts";
import { gpusAfter, groupsOf } from "../../src/agent/devices/nvidia-gpus.ts";
import { NvidiaSmi } from "../../src/agent/devices/nvidia-smi.ts";
import { deviceGroupsSchema } from "../../src/model/device.ts";
import { FakeNvidiaSmi, teslaT4 } from "../support/nvidia-smi.ts";
import { temporaryFolder } from "../support/programs.ts";
import { until } from "../support/until.ts";

const dir = temporaryFolder();
const fake = new FakeNvidiaSmi(dir);
afterAll(() => rmSync(dir, { recursive: true }));

async function found(behaviour, known = [], smi = new NvidiaSmi(fake.program)) {
  fake.behave(behaviour);
  const gpus = gpusAfter(await smi.ask(), known);
  deviceGroupsSchema.parse(groupsOf(gpus));
  return gpus;
}

const faults = (gpus) => gpus.map(({ id, fault = "well" }) => `${id}: ${fault}`);

test("GPUs are grouped by model, without what the driver cannot tell", async () => {
  const gpus = [teslaT4("GPU-a"), teslaT4("GPU-b", { "memory.total": "15109" }), { uuid: "GPU-c", name: "Odd, card" }];
  const pciBusId = "00000000:3B:00.0";
  expect(groupsOf(await found({ gpus, unknownFields: ["compute_cap", "utilization.encoder"] }))).toEqual([
    { vendor: "nvidia", type: "gpu", model: "Odd, card", attributes: {}, instances: [{ id: "GPU-c" }] },
    {
      ...{ vendor: "nvidia", type: "gpu", model: "Tesla T4" },
      attributes: { memory: "15109 MiB", power: "70 W", pci_bandwidth: "16384 MB/s", driver_version: "580.65.06" },
      instances: [
        { id: "GPU-a", pciBusId },
        { id: "GPU-b", pciBusId },
      ],
    },
  ]);
});

test("a GPU that fails stays known as unhealthy, until a clean answer lacks it", async () => {
  const known = await found({ gpus: ["GPU-a", "GPU-b", "GPU-c", "GPU-d"].map((id) => teslaT4(id)) });
  const gpus = [
    teslaT4("GPU-a"),
    teslaT4("GPU-b", { "temperature.gpu": "[GPU requires reset]", name: "[N/A]" }),
    teslaT4("GPU-c", { "ecc.errors.uncorrected.volatile.total": "2" }),
  ];
  const failing = await found({ gpus, complaint: "Unable to determine the device handle for GPU3" }, known);
  expect(faults(failing)).toEqual([
    "GPU-a: well",
    "GPU-b: GPU requires reset",
    "GPU-c: it has had uncorrected ECC errors, and needs a reset",
    "GPU-d: nvidia-smi: Unable to determine the device handle for GPU3",
  ]);
  expect(groupsOf(failing)).toHaveLength(1);
  expect(faults(await found({ gpus: [teslaT4("GPU-b")] }, failing))).toEqual(["GPU-b: well"]);
});

test("one that hangs is given up on, and asked again later", async () => {
  const known = await found({ gpus: [teslaT4("GPU-a")] });
  const smi = new NvidiaSmi(fake.program, 1500);
  expect(faults(await found({ hangs: true }, known, smi))).toEqual([
    "GPU-a: nvidia-smi: it has not answered within 1.5 s",
  ]);
  await until("it answers", async () => !(await found({ gpus: [teslaT4("GPU-a")] }, known, smi))[0].fault);
  expect(faults(await found({}, known, new NvidiaSmi(join(dir, "absent"))))[0]).toContain("ENOENT");
});

test("a partitioned GPU is offered as its MIG instances", async () => {
  const listing = `GPU 0: Tesla T4 (UUID: GPU-a)
GPU 1: NVIDIA A100 (UUID: GPU-b)
  MIG 3g.40gb     Device  0: (UUID: MIG-x)
  MIG 1g.10gb     Device  1: (UUID: MIG-y)`;
  const gpus = [teslaT4("GPU-a"), teslaT4("GPU-b", { name: "NVIDIA A100", "mig.mode.current": "Enabled" })];
  expect((await found({ gpus, listing })).map(({ id, model, attributes }) => [id, model, attributes.memory])).toEqual([
    ["GPU-a", "Tesla T4", "15360 MiB"],
    ["MIG-x", "NVIDIA A100 MIG 3g.40gb", "38146 MiB"],
    ["MIG-y", "NVIDIA A100 MIG 1g.10gb", "9536 MiB"],
  ]);
});

test("a GPU's device file is the one that the driver gives for its address", async () => {
  const [gpu] = await found({ gpus: [teslaT4("GPU-a")] });
  expect(() => gpuFiles(gpu, dir)).toThrow("the device file of GPU-a is not known");
  mkdirSync(join(dir, "gpus/0000:3b:00.0"), { recursive: true });
  writeFileSync(join(dir, "gpus/0000:3b:00.0/information"), "Model: \t\t Tesla T4\nDevice Minor: \t 3\n");
  expect(gpuFiles(gpu, dir)[0]).toBe("/dev/nvidia3");
});
