import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { containerTasks, end, logOf } from "../support/container-tasks.ts";
import { eventually } from "../support/eventually.ts";
import { BUSYBOX, Podman } from "../support/podman.ts";
import { until } from "../support/until.ts";

let podman: Podman;
let cluster: Cluster | undefined;
beforeAll(async () => {
  podman = await Podman.start();
});
afterAll(async () => {
  await cluster?.stop();
  await podman?.stop();
});

const { driverWith, specOf, start } = containerTasks("podman", () => podman);

test("the options that only podman has reach the container", async () => {
  const config = {
    ...{ working_dir: "/tmp", tmpfs: ["/fast:size=1m"], shm_size: "2m", devices: ["/dev/zero:/dev/nought:r"] },
    ...{ memory_reservation: "16m", memory_swap: "48m", memory_swappiness: 10, logging: { driver: "nomad" } },
    ...{
      static_ips: ["10.88.0.77"],
      static_mac: "02:00:00:00:00:07",
      init: true,
      init_path: "local/init",
      os: "linux",
    },
  };
  const script = `echo $PWD $BY_INIT; df -k /fast /dev/shm; head -c 3 /dev/nought | wc -c
    cat /sys/class/net/eth0/address; exec sleep 600`;
  const spec = specOf("", { config: { ...config, entrypoint: "sh", command: "-c", args: [script] } });
  writeFileSync(join(spec.dir.local, "init"), '#!/bin/sh\nshift; BY_INIT=yes exec "$@"\n', { mode: 0o755 });
  const process = await start(spec, { allowHostPaths: true });
  await until("it has written", () => logOf(spec).includes("02:00:00:00:00:07"));
  expect(logOf(spec)).toMatch(/^\/tmp yes\n.* 1024 .* 2048 .*\n3\n/s);
  expect(process.address).toBe("10.88.0.77");
  const { HostConfig } = await podman.api.call<Json>("GET", `/containers/main-${spec.alloc.assignment.id}/json`);
  expect(HostConfig).toMatchObject({ MemoryReservation: 16 << 20, MemorySwap: 48 << 20, MemorySwappiness: 10 });
  await end(process);
});

test("a task joins the network of a sibling, in a group that has its own dns", async () => {
  const shared = { allocId: randomUUID(), group: { Networks: [{ DNS: { Servers: ["192.0.2.1"] } }] } };
  const server = specOf("echo near > /local/index.html; httpd -h /local; echo up; exec sleep 600", shared);
  const process = await start(server);
  await until("it listens", () => logOf(server) === "up\n");
  const config = { network_mode: "task:main", memory_swap: "-1" };
  const client = specOf("wget -qO- 127.0.0.1; cat /etc/resolv.conf; exec sleep 600", {
    ...shared,
    config,
    task: { Name: "client" },
  });
  const joined = await start(client);
  await until("it has written", () => logOf(client).includes("nameserver"));
  expect(logOf(client)).toMatch(/^near\n.*nameserver 192.0.2.1/s);
  await driverWith().tearDownAlloc?.(server.alloc);
  await Promise.all([process.wait(), joined.wait()]);
  expect(await podman.containerNames()).toEqual([]);
});

test.each([
  [{ apparmor_profile: "unconfined" }, "--docker-allow-privileged"],
  [{ selinux_opts: ["disable"] }, "--docker-allow-privileged"],
  [{ userns: "host" }, "--docker-allow-privileged"],
  [{ devices: ["/dev/zero"] }, "--docker-allow-host-paths"],
  [{ logging: { driver: "journald" } }, "--docker-allow-log-driver journald"],
  [{ image: "oci-archive:local/a.tar" }, "--docker-allow-load"],
  [{ socket: "other" }, 'no Podman socket "other"'],
])("%j is refused", async (config, message) => {
  await expect(start(specOf("true", { config }))).rejects.toThrow(message);
});

test("a podman job runs on the socket that it names, outlives its agent, and is removed", async () => {
  cluster = await Cluster.start();
  await podman.forward(Number(new URL(cluster.url).port));
  const sockets = `socket {\n socket_path = "${podman.host}"\n }\n socket {\n name = "apps"\n socket_path = "${podman.host}"\n }`;
  const settings = cluster.file("agent.hcl", `plugin "nomad-driver-podman" {\n config {\n ${sockets}\n }\n }`);
  const node = { name: "a", drivers: ["podman"], under: podman.inNetwork, args: ["--config", settings] };
  await cluster.startAgent(node);
  const job = `job "web" {
    constraint {
      attribute = "\${attr.driver.podman}"
      value     = "1"
    }
    update { min_healthy_time = "200ms" }
    group "g" {
      network {
        mode = "bridge"
        port "http" { to = 80 }
      }
      service {
        provider = "nomad"
        port     = "http"
      }
      task "main" {
        driver      = "podman"
        kill_signal = "SIGKILL"
        config {
          image       = "docker://${BUSYBOX}"
          socket      = "apps"
          working_dir = "/local"
          args        = ["sh", "-c", "echo served | tee index.html; exec httpd -f"]
        }
        resources { memory = 32 }
      }
    }
  }`;
  const { code, output } = await cluster.nomad("job", "run", cluster.file("web.hcl", job));
  expect(code, output).toBe(0);
  const [{ ID }] = await cluster.allocations("web");
  const [{ Address, Port }] = await cluster.api("/v1/service/web-g");
  expect(await until("it answers", () => podman.get(`http://${Address}:${Port}`))).toBe("served\n");
  await eventually(() => cluster?.nomad("alloc", "logs", ID)).toMatchObject({ stdout: "served\n" });

  await cluster.kill("a");
  await cluster.startAgent(node);
  const exec = ["alloc", "exec", "-i=false", ID, "cat", "index.html"];
  await until("it is found again", async () => (await cluster?.nomad(...exec))?.stdout === "served\n");
  expect((await cluster.allocations("web"))[0].TaskStates.main.Restarts).toBe(0);

  await cluster.api("/v1/job/web", undefined, "DELETE");
  await until("its containers are removed", async () => (await podman.containerNames()).length === 0);
});
