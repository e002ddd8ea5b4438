// One node with a script for `nvidia-smi`, and a declared device whose file no container or sandbox has by default.
import { existsSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { FakeNvidiaSmi, teslaT4 } from "../support/nvidia-smi.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { until } from "../support/until.ts";

const DEVICE_FILE = ["/dev/net/tun", "/dev/fuse", "/dev/kmsg"].find(existsSync);
const GPUS = ["GPU-a", "GPU-b", "GPU-ignored"].map((id) => teslaT4(id));

let podman: Podman;
let cluster: Cluster;
let smi: FakeNvidiaSmi;

beforeAll(async () => {
  [podman, cluster] = await Promise.all([Podman.start(), Cluster.start()]);
  await podman.forward(Number(new URL(cluster.url).port));
  smi = new FakeNvidiaSmi(cluster.dir, { gpus: GPUS });
  const config = `
    plugin "nomad-device-nvidia" { config { ignored_gpu_ids = ["GPU-ignored"], fingerprint_period = "1s" } }
    client {
      device "acme/fpga/u1" {
        instance "unplugged" { paths = ["/dev/absent"] }
        instance "f1" { paths = ["${DEVICE_FILE}"] }
      }
    }`;
  await cluster.startAgent({
    ...{ name: "a", drivers: ["raw_exec", "exec", "docker"], under: podman.inNetwork },
    args: ["--config", cluster.file("agent.hcl", config)],
    env: { DOCKER_HOST: podman.host, ...smi.env },
  });
  await until("the GPUs are found", async () => (await health()).length === 2);
});

afterAll(async () => {
  await cluster?.stop();
  await podman?.stop();
});

async function health() {
  const { Devices } = (await cluster.node("a")).NodeResources;
  return Devices.find(({ Type }) => Type === "gpu").Instances.map(({ Healthy }) => Healthy);
}

/** Runs a batch job whose tasks, by name, ask for these devices, and gives what each prints. */
async function printedBy(Driver: string, script: string, devicesByTask: Record<string, string | null>) {
  const Tasks = Object.entries(devicesByTask).map(([Name, device]) => ({
    ...{ Name, Driver, Env: { NVIDIA_VISIBLE_DEVICES: "all", CUDA_VISIBLE_DEVICES: "0" } },
    Config: { command: "/bin/sh", args: ["-c", script], ...(Driver === "docker" && { image: BUSYBOX }) },
    Resources: { MemoryMB: 32, Devices: device ? [{ Name: device }] : [] },
  }));
  await cluster.submit({ id: Driver, type: "batch", group: { Tasks } });
  const { ID } = await until("it has run", async () =>
    (await cluster.allocations(Driver)).find(({ ClientStatus }) => ClientStatus === "complete"),
  );
  const logOf = async (task: string) =>
    (await cluster.request(`/v1/client/fs/cat/${ID}?path=alloc/logs/${task}.stdout.0`)).text();
  return Promise.all(Object.keys(devicesByTask).map(logOf));
}

const SHOW_GPUS = 'echo "$NVIDIA_VISIBLE_DEVICES/$CUDA_VISIBLE_DEVICES"';
const SHOW_FPGA = `${SHOW_GPUS}; test -c ${DEVICE_FILE} && echo "has $NOMAD_DEVICE_fpga"; true`;

test("a process is told of its own GPU or of none, whatever its job says", async () => {
  const printed = await printedBy("raw_exec", SHOW_GPUS, { one: "gpu", two: "gpu", none: null });
  expect(printed).toEqual(["GPU-a/GPU-a\n", "GPU-b/GPU-b\n", "void/\n"]);
});

test("a container has the file of its own device only, and no GPU that it did not ask for", async () => {
  expect(await printedBy("docker", SHOW_FPGA, { one: "fpga", none: null })).toEqual(["void/0\nhas f1\n", "void/0\n"]);
});

test("so has a sandbox", async () => {
  expect(await printedBy("exec", SHOW_FPGA, { one: "fpga", none: null })).toEqual(["void/\nhas f1\n", "void/\n"]);
});

test("both CLIs show devices, and a failing nvidia-smi only keeps new work away, even across a restart", async () => {
  const task = { Resources: { MemoryMB: 32, Devices: [{ Name: "nvidia/gpu" }] } };
  await cluster.submit({ task });
  const running = await cluster.runsOn(["a"]);
  const [{ allocId }] = running;
  const { ID } = await cluster.node("a");
  await until("it is reported", async () => (await cluster.allocations())[0].ClientStatus === "running");

  // The node answers without these figures whenever nvidia-smi is slow.
  const shown = (...args: string[]) => eventually(async () => (await cluster.nomad(...args)).output);
  await shown("node", "status", "-stats", ID).toMatch(/nvidia\/gpu\/Tesla T4\[GPU-b\] +512 \/ 15360 MiB/);
  await shown("node", "status", "-verbose", ID).toMatch(/memory += 15360 MiB/);
  await shown("alloc", "status", "-stats", allocId).toMatch(/Power usage += 28 \/ 70 W/);
  expect(await cluster.exits(0, "node", "status", "a")).toMatch(/Tesla T4 +GPU-a +healthy +app\.main\[0\]/);
  expect(await cluster.exits(0, "alloc", "status", allocId)).toMatch(/main +nvidia\/gpu\/Tesla T4 +GPU-a/);

  smi.behave({ hangs: true });
  await cluster.restart("a");
  expect(await health()).toEqual([false, false]);
  await cluster.submit({ id: "next", task });
  expect(await cluster.allocations("next")).toEqual([]);
  smi.behave({ complaint: "NVIDIA-SMI has failed" });
  await cluster.restart("a");
  smi.behave({ gpus: GPUS });
  await cluster.runsOn(["a"], "next");
  expect(cluster.running()).toEqual(running);
});
