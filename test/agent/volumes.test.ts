// The agent's volumes, on real files and programs, with the region's core at the other end.
import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { ControlError } from "../../src/agent/control/client.ts";
import { VolumeKeeper } from "../../src/agent/volumes/volume-keeper.ts";
import { VolumeStore } from "../../src/agent/volumes/volume-store.ts";
import { volumeReportSchema } from "../../src/model/protocol/volumes.ts";
import { deleteVolume, orderVolume, volumeOrders } from "../region/volume-world.ts";
import { World } from "../region/world.ts";
import { temporaryFolder } from "../support/programs.ts";

const PLUGIN = `#!/bin/sh
[ "$1" = fingerprint ] && exec echo '{"version": "1.2"}'
env > "$DHV_PLUGIN_DIR/../$1.env"
if [ -e "$DHV_PLUGIN_DIR/../broken" ]; then echo '{"error": "the pool is full"}'; exit 3; fi
[ "$1" = delete ] && exec rm -r "$DHV_CREATED_PATH"
mkdir -p "$DHV_VOLUMES_DIR/$DHV_VOLUME_ID"
echo '{"path": "'$DHV_VOLUMES_DIR/$DHV_VOLUME_ID'", "bytes": '$DHV_CAPACITY_MIN_BYTES'}'
`;

let dir: string;
let world: World;
let keeper: VolumeKeeper;
let user: string | undefined;

beforeEach(async () => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  dir = temporaryFolder();
  user = undefined;
  mkdirSync(join(dir, "plugins"));
  writeFileSync(join(dir, "plugins/sized"), PLUGIN, { mode: 0o755 });
  writeFileSync(join(dir, "plugins/mute"), "#!/bin/sh\n", { mode: 0o755 });
  world = new World([{ name: "a" }]);
  await startAgent();
});
afterEach(() => rmSync(dir, { recursive: true, force: true }));

async function startAgent() {
  const { id } = world.node("a");
  const folders = { dataDir: dir, hostVolumesDir: join(dir, "made"), hostVolumePluginDir: join(dir, "plugins") };
  const store = await VolumeStore.open({ ...folders, pool: "default" }, id);
  world.join({ name: "a", attributes: store.attributes });
  const post = async (_path, body) => {
    try {
      return world.do("reportVolume", { nodeId: id, report: volumeReportSchema.parse(body) });
    } catch (error) {
      throw new ControlError(error.status, error.message);
    }
  };
  keeper = new VolumeKeeper({ client: { post }, fingerprint: { id }, userOfVolume: () => user }, store);
  await poll();
}

/** Until the node's orders stay the same, and gives the region's volumes. */
async function poll() {
  for (let revision = 0; revision !== world.node("a").modifyIndex; await keeper.settled()) {
    revision = world.node("a").modifyIndex;
    keeper.obey(volumeOrders(world, "a"));
  }
  return world.records("volume");
}

async function create(fields = {}) {
  const { id } = orderVolume(world, { node: "a", ...fields });
  return (await poll()).find((volume) => volume.id === id);
}

async function withData(fields = {}) {
  const volume = await create(fields);
  writeFileSync(join(volume.hostPath, "rows"), "1");
  return { volume, hasData: () => existsSync(join(volume.hostPath, "rows")) };
}

const variablesOf = (operation) => readFileSync(join(dir, `${operation}.env`), "utf8").split("\n");

test("mkdir makes a folder, changes its mode and removes it", async () => {
  const { volume, hasData } = await withData();
  expect(volume).toMatchObject({ state: "ready", hostPath: join(dir, "made", volume.id) });
  expect(statSync(volume.hostPath).mode & 0o777).toBe(0o700);
  await create({ id: volume.id, parameters: { mode: "0775" } });
  expect([statSync(volume.hostPath).mode & 0o777, hasData()]).toEqual([0o775, true]);
  deleteVolume(world, volume);
  expect([await poll(), existsSync(volume.hostPath)]).toEqual([[], false]);
});

test("a program gets Nomad's variables as text and nothing of the agent's, and is run again after a restart", async () => {
  expect(Object.keys(world.node("a").attributes).join()).toMatch(/^[^,]*mkdir.version,[^,]*sized.version$/);
  vi.stubEnv("AGENTS_SECRET", "1");
  const parameters = { text: "$(touch made) 'é'" };
  const volume = await create({ pluginId: "sized", parameters, capacityMinBytes: 512 });
  expect(volume).toMatchObject({ state: "ready", capacityBytes: 512 });
  const expected = ["DHV_OPERATION=create", "DHV_VOLUME_NAME=data", `DHV_PARAMETERS=${JSON.stringify(parameters)}`];
  expect(variablesOf("create")).toEqual(expect.arrayContaining(expected));
  expect(variablesOf("create").join()).not.toContain("AGENTS_SECRET");

  rmSync(join(dir, "create.env"));
  await poll();
  expect(existsSync(join(dir, "create.env"))).toBe(false);
  await startAgent();
  expect(existsSync(join(dir, "create.env"))).toBe(true);
  deleteVolume(world, volume);
  expect(await poll()).toEqual([]);
  expect(variablesOf("delete")).toContain(`DHV_CREATED_PATH=${volume.hostPath}`);
});

test("a plugin's failure is told, loses nothing, and can be overruled by force", async () => {
  const { volume, hasData } = await withData({ pluginId: "sized", capacityMinBytes: 1 });
  writeFileSync(join(dir, "broken"), "");
  const fault = "its plugin ended with exit code 3: the pool is full";
  const grown = await create({ id: volume.id, pluginId: "sized", capacityMinBytes: 2 });
  expect(grown).toMatchObject({ state: "ready", fault, capacityMinBytes: 1 });
  const unmade = await create({ name: "new", pluginId: "sized" });
  expect(unmade).toMatchObject({ state: "unavailable", fault });
  deleteVolume(world, unmade);
  deleteVolume(world, volume);
  expect(await poll()).toMatchObject([{ name: "data", state: "unavailable", fault }]);
  deleteVolume(world, volume, true);
  expect([await poll(), hasData()]).toEqual([[], true]);
});

test("a registered path must exist outside the created volumes, and keeps its files", async () => {
  const register = (name, hostPath) => create({ name, pluginId: "", hostPath });
  expect((await register("absent", join(dir, "absent"))).fault).toContain("does not exist");
  const made = await create({ name: "made" });
  expect((await register("inner", made.hostPath)).fault).toContain(`is part of the volume ${made.id}`);
  mkdirSync(join(dir, "mine"));
  const { volume, hasData } = await withData({ pluginId: "", hostPath: join(dir, "mine") });
  deleteVolume(world, volume);
  await poll();
  expect([keeper.find("default", "data"), hasData()]).toEqual([undefined, true]);
});

test("a folder that has gone is not made again empty, and no task starts until it is back", async () => {
  const volume = await create();
  rmSync(volume.hostPath, { recursive: true });
  await expect(keeper.requireUsable("default", "data")).rejects.toThrow("does not exist");
  await startAgent();
  expect([await poll(), existsSync(volume.hostPath)]).toMatchObject([[{ state: "unavailable" }], false]);
  mkdirSync(volume.hostPath);
  await keeper.requireUsable("default", "data");
  expect(await poll()).toMatchObject([{ state: "ready", fault: undefined }]);
});

test("a volume that a restored region does not know is listed again, with its data", async () => {
  const snapshot = world.save();
  const { volume, hasData } = await withData();
  world.restore(snapshot);
  expect(world.records("volume")).toEqual([]);
  await startAgent();
  expect([await poll(), hasData()]).toMatchObject([[{ id: volume.id, state: "ready" }], true]);
});

test("a volume that was deleted since a snapshot does not come back empty", async () => {
  const volume = await create();
  const snapshot = world.save();
  deleteVolume(world, volume);
  await poll();
  await startAgent();
  world.restore(snapshot);
  expect([await poll(), existsSync(volume.hostPath)]).toMatchObject([[{ state: "unavailable" }], false]);
});

test("the node deletes nothing that a task of its own uses, nor later on that same order", async () => {
  const { volume, hasData } = await withData();
  user = "unknown-to-the-region";
  deleteVolume(world, volume);
  const snapshot = world.save();
  expect(await poll()).toMatchObject([{ state: "ready", fault: `allocation ${user} is still using it` }]);
  user = undefined;
  world.restore(snapshot);
  await startAgent();
  expect([await poll(), hasData()]).toMatchObject([[{ state: "ready" }], true]);
});

test("a volume whose plugin has been taken away is unavailable", async () => {
  await create({ pluginId: "sized" });
  chmodSync(join(dir, "plugins/sized"), 0o644);
  await startAgent();
  expect(await poll()).toMatchObject([{ state: "unavailable", fault: "the node has no plugin sized" }]);
});
