import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { inspectImage } from "../../src/agent/drivers/container/images.ts";
import { PulledImages } from "../../src/agent/drivers/container/pulled-images.ts";
import { DEFAULT_CONTAINER_SETTINGS } from "../../src/agent/drivers/container/settings.ts";
import { readState } from "../../src/agent/files/state-file.ts";
import { containerTasks, never } from "../support/container-tasks.ts";
import { BUSYBOX, Podman, REGISTRY } from "../support/podman.ts";
import { until } from "../support/until.ts";

let podman: Podman;
beforeAll(async () => {
  podman = await Podman.start();
  await podman.startRegistry();
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(() => podman?.stop());

const { driverWith, specOf, start, finish } = containerTasks("docker", () => podman);
const podmanTasks = containerTasks("podman", () => podman);
const { username, password } = REGISTRY;
const auth = [{ username, password }];
const has = async (image: string) => (await inspectImage(podman.api, image)) !== null;

describe("pulling", () => {
  test("needs the password, and happens again only with force_pull", async () => {
    const image = await podman.push("app:1", "first");
    const run = (config: object) => finish(specOf("echo $VERSION", { config: { image, ...config } }));
    await expect(run({ auth: { username, password: "wrong" } })).rejects.toThrow(/Failed to pull.*(auth|password)/);

    const spec = specOf("", { config: { image, auth } });
    await driverWith().prepare?.(spec, never);
    expect(spec.events[0]).toMatchObject({ type: "Driver", message: "Downloading image" });
    await podman.push("app:1", "second");
    expect((await run({})).stdout).toBe("first\n");
    expect((await run({ auth, force_pull: true })).stdout).toBe("second\n");
    await expect(run({ auth, image: `${image}.missing` })).rejects.toThrow("manifest unknown");
  });

  test("a slow pull shows progress, and ends at image_pull_timeout", async () => {
    const silent = podman.launchInNetwork([
      process.execPath,
      "-e",
      "net.createServer().listen(5001, () => console.log('up'))",
    ]);
    await silent.says(/up/);
    const spec = specOf("", { config: { image: "127.0.0.1:5001/app:1", image_pull_timeout: "4s" } });
    await expect(start(spec)).rejects.toThrow("image_pull_timeout of 4s");
    expect(spec.events.at(-1)?.message).toContain("Docker image pull progress");
  });
});

describe("the node's credentials", () => {
  let image: string;
  beforeAll(async () => {
    image = await podman.push("private:1", "private");
  });

  function helper(name: string, script: string) {
    writeFileSync(join(podman.dir, `docker-credential-${name}`), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    vi.stubEnv("PATH", `${podman.dir}:${process.env.PATH}`);
  }

  test("pull an image, and do not reach its task", async () => {
    const basic = Buffer.from(`${username}:${password}`).toString("base64");
    writeFileSync(join(podman.dir, "config.json"), JSON.stringify({ auths: { [REGISTRY.address]: { auth: basic } } }));
    vi.stubEnv("DOCKER_CONFIG", podman.dir);
    const spec = specOf("env", { config: { image } });
    const { stdout } = await finish(spec);
    expect(stdout).toContain("VERSION=private");
    for (const secret of [password, basic]) expect(stdout + JSON.stringify(spec.events)).not.toContain(secret);
  });

  test("come from a helper, whose failure ends the pull unless auth_soft_fail is set", async () => {
    helper("good", `echo '${JSON.stringify({ Username: username, Secret: password })}'`);
    helper("broken", "echo hush; echo hush >&2; exit 3");
    const prepare = (authHelper: string, spec = specOf("", { config: { image, force_pull: true } })) =>
      driverWith({ authHelper }).prepare?.(spec, never);
    await prepare("good");
    await expect(prepare("broken")).rejects.toThrow(/docker-credential-broken failed with code 3$/);

    const soft = specOf("", { config: { image, force_pull: true, auth_soft_fail: true } });
    await expect(prepare("broken", soft)).rejects.toThrow(/unauthorized|authentication required/);
    expect(soft.events[1].message).toMatch(/^Trying without credentials: .* failed with code 3$/);
  });

  test("are not sent where TLS is not verified, though the task's own are", async () => {
    helper("good", `echo '${JSON.stringify({ Username: username, Secret: password })}'`);
    // Under this name the engine does not know the registry as an insecure one.
    const config = { image: `docker://${image.replace("127.0.0.1", "localhost")}`, force_pull: true };
    const prepare = (login: object) => {
      const spec = podmanTasks.specOf("", { config: { ...config, auth: login } });
      return podmanTasks.driverWith({ authHelper: "good" }).prepare?.(spec, never);
    };
    await expect(prepare({ username, password })).rejects.toThrow("HTTP response to HTTPS client");
    await expect(prepare({ tls_verify: false })).rejects.toThrow(/unauthorized|authentication required/);
    await prepare({ username, password, tls_verify: false });
  });
});

test("an image is loaded from the task's folder, and from nowhere else", async () => {
  const archive = join(podman.dir, "saved.tar");
  await podman.command("import", "--change", "ENV VERSION=saved", join(podman.dir, "busybox.tar"), "localhost/saved:1");
  await podman.command("save", "--output", archive, "localhost/saved:1");
  await podman.command("rmi", "localhost/saved:1");
  const allowed = { allowLoad: true };

  const byDocker = specOf("echo $VERSION", { config: { image: "localhost/saved:1", load: "a.tar" } });
  const byPodman = podmanTasks.specOf("echo $VERSION", { config: { image: "docker-archive:/local/a.tar" } });
  for (const { dir } of [byDocker, byPodman]) writeFileSync(join(dir.local, "a.tar"), readFileSync(archive));
  expect((await finish(byDocker, allowed)).stdout).toBe("saved\n");
  expect((await podmanTasks.finish(byPodman, allowed)).stdout).toBe("saved\n");

  const outside = podmanTasks.specOf("", { config: { image: `docker-archive:${archive}` } });
  await expect(podmanTasks.start(outside, allowed)).rejects.toThrow("--docker-allow-host-paths");
  await expect(start(specOf("", { config: { load: "../../../../../saved.tar" } }), allowed)).rejects.toThrow("escapes");
});

describe("unused images", () => {
  /** What a restarted agent does at each look at its engine. */
  function collect(node: string, imageDelayMs = 0) {
    const settings = { ...DEFAULT_CONTAINER_SETTINGS, imageDelayMs };
    const site = {
      driver: "docker",
      name: "docker",
      engine: podman.api,
      settings,
      dataDir: join(podman.dir, node),
    } as const;
    return new PulledImages(site).collect(() => false);
  }

  async function fetchOn(node: string, image: string, config = {}) {
    const spec = specOf("", { config: { image, auth, ...config } });
    mkdirSync(join(podman.dir, node, "state", spec.alloc.assignment.id), { recursive: true });
    await driverWith({}, node).prepare?.(spec, never);
    return () => driverWith({}, node).tearDownAlloc?.(spec.alloc);
  }

  test("one goes after its last allocation, the delay, and any container that has it", async () => {
    const image = await podman.push("unused:1", "unused");
    const endFirst = await fetchOn("gc", image);
    await collect("gc");
    expect(await has(image), "it was pulled for an allocation").toBe(true);
    const second = specOf("", { config: { image } }).alloc;
    await driverWith({}, "gc").setUpAlloc?.(second, never);
    await endFirst();
    await collect("gc");
    expect(await has(image), "an allocation is about to use it").toBe(true);
    await driverWith({}, "gc").tearDownAlloc?.(second);
    await collect("gc", 60_000);
    expect(await has(image), "the delay has not passed").toBe(true);

    await podman.api.call("POST", "/containers/create", {
      query: { name: "theirs" },
      body: { Image: image, Cmd: ["true"] },
    });
    await collect("gc");
    expect(await has(image), "another's container has it").toBe(true);
    await podman.api.call("DELETE", "/containers/theirs");
    await driverWith({ imageDelayMs: 0 }, "gc").fingerprint();
    await until("it is forgotten", () => readState<unknown[]>(join(podman.dir, "gc/images.json"))?.length === 0);
    expect(await has(image)).toBe(false);
  });

  test("those that the node had, or that somebody has named, stay", async () => {
    const [had, named] = [await podman.push("had:1", "had"), await podman.push("named:1", "named")];
    await podman.command("pull", "--creds", `${username}:${password}`, had);
    const ends = [
      await fetchOn("kept", had, { force_pull: true }),
      await fetchOn("kept", named),
      await fetchOn("kept", BUSYBOX),
    ];
    await podman.command("tag", named, "localhost/mine:1");
    for (const end of ends) await end();
    await collect("kept");
    expect(await Promise.all([had, named, "localhost/mine:1", BUSYBOX].map(has))).toEqual([true, true, true, true]);
  });

  test("one whose tag has moved on goes, and its successor stays", async () => {
    const image = await podman.push("moving:latest", "old");
    const endOld = await fetchOn("moved", image);
    const old = await inspectImage(podman.api, image);
    await podman.push("moving:latest", "new");
    await fetchOn("moved", image);
    await endOld();
    await collect("moved");
    expect([await has(`${old?.Id}`), await has(image)]).toEqual([false, true]);
  });
});
