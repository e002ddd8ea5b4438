import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Caller, DENIED, ROOT_SECRET } from "../security/callers.ts";
import { Cluster, type Json } from "../support/cluster.ts";
import { run } from "../support/programs.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  const drivers = ["exec"];
  const nodes = [
    { name: "a", drivers },
    { name: "b", drivers, args: ["--node-max-allocs", "7"] },
  ];
  cluster = await Cluster.start({ rootSecret: ROOT_SECRET, nodes });
});
afterAll(() => cluster?.stop());

const SINGLE_WRITER = 'capability {\n access_mode = "single-node-single-writer"\n attachment_mode = "file-system"\n}';

function volumeFile(name: string, rest = 'plugin_id = "mkdir"') {
  return cluster.file(`${name}.hcl`, `type = "host"\nname = "${name}"\n${rest}`);
}

async function nomad(code: number, command: string, ...rest: string[]) {
  const result = await cluster.nomad(...command.split(" "), ...rest);
  expect(result.code, `nomad ${command}\n${result.output}`).toBe(code);
  return result.output;
}

async function volumesNamed(name: string): Promise<Json[]> {
  const listed = await cluster.api(`/v1/volumes?type=host&prefix=${name}`);
  return Promise.all(listed.map(({ ID }: Json) => cluster.api(`/v1/volume/host/${ID}`)));
}

test("a database on a sticky volume outlives an update, a stop and a restart of the agent", async () => {
  const { ID: nodeId } = await cluster.node("b");
  const terms = `plugin_id = "mkdir"\nparameters {\n uid = 65534\n}\n${SINGLE_WRITER}`;
  await nomad(0, "volume create", volumeFile("rows", `${terms}\nnode_id = "${nodeId}"`));
  const [volume] = await volumesNamed("rows");
  const request = { Type: "host", Source: "rows", Sticky: true, AccessMode: "single-node-single-writer" };
  const rows = async () =>
    (await run(["sqlite3", "-readonly", join(volume.HostPath, "app.db"), "SELECT * FROM runs"])).stdout;
  const runVersion = async (version: string, expected: string) => {
    const sql = `CREATE TABLE IF NOT EXISTS runs (version); INSERT INTO runs VALUES (${version})`;
    const script = `sqlite3 -cmd '.timeout 5000' /rows/app.db '${sql}'; exec sleep 600`;
    const Config = { command: "/bin/sh", args: ["-c", script] };
    const task = { Driver: "exec", Config, VolumeMounts: [{ Volume: "rows", Destination: "/rows" }] };
    await cluster.submit({ task, group: { Volumes: { rows: request } } });
    await until(`the rows are ${expected}`, async () => (await rows()).trim().split("\n").join() === expected);
    await until("the server knows that it runs", async () =>
      (await cluster.allocations()).some((alloc) => alloc.DesiredStatus === "run" && alloc.ClientStatus === "running"),
    );
  };

  const stopJob = async () => {
    await cluster.api("/v1/job/app", undefined, "DELETE");
    await until(
      "it is unused",
      async () => (await cluster.api(`/v1/volume/host/${volume.ID}`)).Allocations.length === 0,
    );
  };

  await runVersion("1", "1");
  // An empty volume of the same name, on the node that comes first.
  await cluster.exits(0, "volume", "create", "--node", "a", volumeFile("rows", terms));
  await runVersion("2", "1,2");
  expect(await nomad(0, "volume status", volume.ID.slice(0, 8))).toMatch(/State += ready.*run +running/s);
  expect(await nomad(1, "volume delete -type host", volume.ID)).toContain("is in use");
  expect(await cluster.exits(0, "node", "drain", "--dry-run", "b")).toContain("volume rows ties it to its node");

  await stopJob();
  await cluster.restart("b");
  await runVersion("3", "1,2,3");

  const [claim] = await cluster.api("/v1/volumes/claims");
  expect(await nomad(0, "volume claim list -job app")).toContain(claim.ID.slice(0, 8));
  expect(await cluster.exits(0, "volume", "claim", "list")).toMatch(/app.main\[0\] +rows +\w+ +b/);
  await nomad(0, "volume claim delete -y", claim.ID);
  await stopJob();
  await nomad(0, "volume delete -type host", volume.ID.slice(0, 8));
  expect(existsSync(volume.HostPath)).toBe(false);
});

test("both CLIs read a file alike, and change a volume by the start of its id", async () => {
  const terms = `plugin_id = "mkdir"\ncapacity_min = "1GiB"\ncapacity_max = "2G"\n${SINGLE_WRITER}
constraint {\n attribute = "\${attr.kernel.name}"\n value = "linux"\n}\nparameters {\n mode = "0755"\n}`;
  await nomad(0, "volume create", volumeFile("same", terms));
  await cluster.exits(0, "volume", "create", volumeFile("same", terms));
  const asked = ({ Constraints, Parameters, RequestedCapabilities, ...rest }: Json) => [
    [Constraints, Parameters, RequestedCapabilities, rest.RequestedCapacityMinBytes, rest.RequestedCapacityMaxBytes],
  ];
  const [first, second] = await volumesNamed("same");
  expect(asked(first)).toEqual(asked(second));
  expect(first.NodeID).not.toBe(second.NodeID);

  await nomad(0, "volume create -id", first.ID.slice(0, 8), volumeFile("same"));
  const json = { type: "host", name: "same", plugin_id: "mkdir", capability: { access_mode: "single-node-writer" } };
  await cluster.exits(
    0,
    "volume",
    "create",
    "--id",
    second.ID.slice(0, 8),
    cluster.file("v.json", JSON.stringify(json)),
  );
  const [changed, changedToo] = await volumesNamed("same");
  expect([changed.Parameters, asked(changed)]).toEqual([null, asked(changedToo)]);
  expect(await cluster.exits(1, "volume", "status", "same")).toContain("matches 2 volumes");
  expect(await nomad(0, "volume status")).toMatch(/same +default +mkdir.*No CSI volumes/s);
  const found = await cluster.api("/v1/search", { Context: "host_volumes", Prefix: first.ID.slice(0, 8) });
  expect(found.Matches.host_volumes).toEqual([first.ID]);
});

test("a registered path is checked by its node, may be tried again, and keeps its files", async () => {
  const path = join(cluster.dir, "mine");
  const file = volumeFile("mine", `node_id = "${(await cluster.node("a")).ID}"\nhost_path = "${path}"`);
  expect(await nomad(1, "volume register", file)).toContain(`${path} does not exist`);
  mkdirSync(path);
  writeFileSync(join(path, "kept"), "");
  await nomad(0, "volume register", file);
  expect((await cluster.node("a")).HostVolumes.mine.Path).toBe(path);
  expect(await cluster.exits(1, "volume", "delete", "min")).toContain('No volume is named "min"');
  expect(await cluster.exits(0, "volume", "delete", "mine")).toContain("Its files stay");
  expect([await volumesNamed("mine"), existsSync(join(path, "kept"))]).toEqual([[], true]);
});

test("a token that may create volumes cannot choose their paths, nor delete them", async () => {
  const writer = await Caller.with(cluster, "writer", 'namespace "default" { policy = "write" }');
  const NodeID = (await cluster.node("a")).ID;
  const Volume = { Name: "theirs", PluginID: "mkdir", NodeID, HostPath: cluster.dir };
  expect(await writer.tries("/v1/volume/host/register", { Volume })).toMatch(DENIED);
  const created = await writer.gets("/v1/volume/host/create", { Volume });
  expect(created.Volume.HostPath).toBe(join(cluster.dir, "a/host_volumes", created.Volume.ID));
  expect(created.Warnings).toContain("HostPath");
  expect(await writer.tries(`/v1/volume/host/${created.Volume.ID}`, undefined, "DELETE")).toMatch(DENIED);

  const registered = await cluster.api("/v1/volume/host/register", { Volume: { ...Volume, Name: "operators" } });
  const change = { ...Volume, Name: "operators", ID: registered.Volume.ID };
  expect(await writer.tries("/v1/volume/host/create", { Volume: change })).toContain("was registered");
  for (const wrong of [{ Name: "../up" }, { PluginID: "../../bin/sh" }, { Parameters: { path: "/" } }]) {
    expect(await writer.tries("/v1/volume/host/create", { Volume: { ...Volume, ...wrong } })).toMatch(/^400 invalid/);
  }
});

test("CSI is refused with what to use instead, and a node shows its limit on allocations", async () => {
  const file = cluster.file("csi.hcl", 'type = "csi"\nid = "x"\nname = "x"\nplugin_id = "ebs"');
  expect(await nomad(1, "volume create", file)).toContain("use a dynamic host volume");
  expect(await cluster.exits(1, "volume", "create", file)).toContain("use a dynamic host volume");
  expect(await nomad(0, "node status", (await cluster.node("b")).ID)).toMatch(/\b\d\/7\b/);
});
