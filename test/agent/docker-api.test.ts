// Where Docker's API differs from that of Podman, on which the end-to-end tests run.

import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { deviceFields } from "../../src/agent/drivers/container/container-devices.ts";
import { ownNetwork } from "../../src/agent/drivers/container/container-network.ts";
import { removeContainer } from "../../src/agent/drivers/container/containers.ts";
import { Engine } from "../../src/agent/drivers/container/engine.ts";
import { readFrames, readTerminalLog } from "../../src/agent/drivers/container/frames.ts";
import { DEFAULT_CONTAINER_SETTINGS } from "../../src/agent/drivers/container/settings.ts";
import type { TaskSpec } from "../../src/agent/drivers/driver.ts";
import { parseDockerConfig } from "../../src/model/job/drivers/docker.ts";
import { temporaryFolder } from "../support/programs.ts";

function networkOf(config: object, apiMinor = 47) {
  const group = { Networks: [{ DNS: { Servers: ["192.0.2.1"] } }] };
  const spec = { task: {}, alloc: { group, assignment: { ports: [] }, interpolate: String } } as unknown as TaskSpec;
  const engine = { version: "28", isPodman: false, arch: "amd64", apiMinor };
  return ownNetwork(spec, parseDockerConfig({ image: "a", ...config }), engine);
}

test("a container that joins another's network is not given the group's dns", () => {
  expect(networkOf({}).HostConfig).toMatchObject({ Dns: ["192.0.2.1"] });
  expect(networkOf({ network_mode: "container:vpn" }).HostConfig).toMatchObject({ Dns: [] });
});

test("a fixed address is refused for a container that has no interface of its own", () => {
  expect(() => networkOf({ network_mode: "host", mac_address: "02:68:b3:29:da:98" })).toThrow('network_mode "host"');
});

test("a MAC address is put where the engine's version reads it", () => {
  const MacAddress = "02:68:b3:29:da:98";
  expect(networkOf({ mac_address: MacAddress }, 43)).toMatchObject({ MacAddress });
  expect(networkOf({ mac_address: MacAddress })).toMatchObject({
    MacAddress: undefined,
    NetworkingConfig: { EndpointsConfig: { bridge: { MacAddress } } },
  });
});

test("GPUs are asked for in the way that the engine honours, or the task is refused", () => {
  const fieldsFor = (version: string, isPodman: boolean, config = {}) => {
    const context = {
      settings: DEFAULT_CONTAINER_SETTINGS,
      engine: { version, isPodman, arch: "amd64", apiMinor: 47 },
    };
    const devices = { files: [], gpuIds: ["GPU-a"], gpuFiles: () => [] };
    return deviceFields(devices, parseDockerConfig({ image: "a", ...config }), context);
  };
  expect(fieldsFor("28.1.0", false)).toEqual({ Devices: [], Runtime: "nvidia" });
  expect(() => fieldsFor("28.1.0", false, { runtime: "runc" })).toThrow('cannot have "runc"');
  expect(fieldsFor("5.10.0", true)).toMatchObject({
    DeviceRequests: [{ Driver: "cdi", DeviceIDs: ["nvidia.com/gpu=GPU-a"] }],
  });
  expect(() => fieldsFor("4.9.3", true)).toThrow("needs Podman 5.4");
});

test("the engine's own error in a log ends the reading, and is not output", async () => {
  const frame = (stream: number, text: string) =>
    Buffer.from([stream, 0, 0, 0, 0, 0, 0, text.length, ...Buffer.from(text)]);
  const output: string[] = [];
  const read = async () => {
    for await (const frames of readFrames(
      Readable.from([Buffer.concat([frame(2, "own"), frame(3, "grabbing logs\n")])]),
    )) {
      output.push(...frames.map(({ stream, data }) => `${stream} ${data}`));
    }
  };
  await expect(read()).rejects.toThrow("grabbing logs");
  expect(output).toEqual(["stderr own"]);
});

test.each([7, 5000, 100_000])("a terminal's log, in chunks of %i bytes, is cut into its messages", async (size) => {
  const stamp = "2026-01-02T03:04:05.000000006Z ";
  const messages = [`it was ${stamp}then\r\n`, "x".repeat(16_384), "rest\r\n", "unfinished"].map(
    (text) => stamp + text,
  );
  const log = Buffer.from(messages.join(""));
  const chunks = Array.from({ length: Math.ceil(log.length / size) }, (_, at) =>
    log.subarray(at * size, (at + 1) * size),
  );
  const found: string[] = [];
  for await (const frames of readTerminalLog(Readable.from(chunks))) found.push(...frames.map(({ data }) => `${data}`));
  expect(found).toEqual(messages);
});

test("a removal waits for one that is already in progress", async () => {
  const dir = temporaryFolder();
  const removals = [409, 409, 404];
  const server = createServer((request, reply) => {
    reply.writeHead(request.method === "DELETE" ? (removals.shift() ?? 500) : 200, {
      "content-type": "application/json",
    });
    const message = "removal of container c is already in progress";
    reply.end(JSON.stringify({ message, ApiVersion: "1.47", MinAPIVersion: "1.24" }));
  });
  onTestFinished(() => {
    server.close();
    rmSync(dir, { recursive: true, force: true });
  });
  await once(server.listen(join(dir, "docker.sock")), "listening");
  await removeContainer(new Engine(`unix://${dir}/docker.sock`), "c");
  expect(removals).toEqual([]);
});

test("an engine is asked for its version only when a ping names another", async () => {
  const dir = temporaryFolder();
  const asked: string[] = [];
  let Version = "";
  const server = createServer(({ url }, reply) => {
    asked.push(`${url}`);
    reply.setHeader("server", `Libpod/${Version} (linux)`);
    reply.end(JSON.stringify({ Version, ApiVersion: "1.41", MinAPIVersion: "1.24" }));
  });
  onTestFinished(() => {
    server.close();
    rmSync(dir, { recursive: true, force: true });
  });
  await once(server.listen(join(dir, "podman.sock")), "listening");
  const engine = new Engine(`unix://${dir}/podman.sock`);
  for (Version of ["4.3.1", "4.3.1", "5.4.2"]) {
    expect((await engine.refreshVersion(new AbortController().signal)).version).toBe(Version);
  }
  expect(asked).toEqual(["/version?", "/_ping?", "/_ping?", "/version?"]);
});
