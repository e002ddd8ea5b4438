import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { zipSync } from "fflate";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Cluster, type Json } from "../support/cluster.ts";
import { until } from "../support/until.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await Cluster.start({ nodes: [{ name: "a" }] });
});
afterAll(() => cluster?.stop());

const SECOND = 1e9;
const EACH_SECOND = { Interval: SECOND, Timeout: 30 * SECOND };
const Networks = [{ DynamicPorts: [{ Label: "http" }] }];

const pathOf = (name: string) => join(cluster.dir, name);
const instances = (name: string): Promise<Json[]> => cluster.api(`/v1/service/${name}?all=true`);
const deployment = (id: string) => cluster.api(`/v1/job/${id}/deployment`);
const mainTask = async (id: string) => (await cluster.allocations(id))[0].TaskStates.main;
const probesOf = (name: string) => readFileSync(pathOf(`${name}.probes`), "utf8").length;

/** Passes while the file NAME exists. Each run is counted, and has a new output. */
function fileCheck(name: string, fields: object = {}) {
  const script = `echo >> ${pathOf(name)}.probes; echo $$; test -e ${pathOf(name)} || exit 2`;
  return { Name: name, Type: "script", Command: "/bin/sh", Args: ["-c", script], ...EACH_SECOND, ...fields };
}

function becomes(name: string, Healthy: boolean) {
  return until(`${name} is ${Healthy ? "" : "un"}healthy`, async () =>
    (await instances(name)).find((instance) => instance.Healthy === Healthy),
  );
}

async function afterProbes(name: string, count: number) {
  const wanted = (await until(`${name} is probed`, () => probesOf(name))) + count;
  await until(`${name} is probed ${count} more times`, () => probesOf(name) >= wanted);
}

describe.concurrent("services", () => {
  test("a group's service is interpolated, and healthy once its HTTP and TCP checks pass", async () => {
    const Checks = [
      { Type: "http", Path: "/", ...EACH_SECOND },
      { Name: "port", Type: "tcp", ...EACH_SECOND },
    ];
    const Services = [
      {
        Name: "${NOMAD_JOB_NAME}",
        PortLabel: "http",
        Tags: ["on-${node.unique.name}"],
        Meta: { at: "${NOMAD_PORT_http}" },
        Checks,
      },
    ];
    const listen =
      'http.createServer((_, reply) => reply.end("pong")).listen(process.env.NOMAD_PORT_http, "127.0.0.1")';
    await cluster.submit({
      id: "web",
      group: { Networks, Services },
      memory: 128,
      script: `exec ${process.execPath} -e '${listen}'`,
    });
    const { Address, Port, Tags, Meta } = await becomes("web", true);
    expect([Tags, Meta]).toEqual([["on-a"], { at: `${Port}` }]);
    expect(await (await fetch(`http://${Address}:${Port}`)).text()).toBe("pong");
  });

  test("a deployment waits for the checks that it requires, and for no others", async () => {
    const Checks = [fileCheck("gate"), fileCheck("never", { OnUpdate: "ignore" })];
    await cluster.submit({ id: "gated", task: { Services: [{ Name: "gated", Checks }] } });
    await afterProbes("gate", 2);
    expect((await deployment("gated")).Status).toBe("running");
    writeFileSync(pathOf("gate"), "");
    await until("it is deployed", async () => (await deployment("gated")).Status === "successful");
    expect(await instances("gated")).toMatchObject([{ Healthy: false }]);
  });

  test("an update of a service restarts nothing", async () => {
    const submit = (Name: string, Tags: string[]) =>
      cluster.submit({ id: "live", task: { Services: [{ Name, Tags }] } });
    await submit("old", []);
    await becomes("old", true);
    await submit("new", ["tagged"]);
    expect((await becomes("new", true)).Tags).toEqual(["tagged"]);
    expect(await instances("old")).toEqual([]);
    expect(await cluster.runsOn(["a"], "live")).toEqual(cluster.started("live"));
  });

  test("a canary has its own tags and meta until it is promoted", async () => {
    const Services = [{ Name: "bird", Tags: ["live"], CanaryTags: ["canary"], CanaryMeta: { trial: "yes" } }];
    const group = { Services, Update: { Canary: 1, MinHealthyTime: SECOND / 10 } };
    await cluster.submit({ id: "bird", group });
    await until("it is deployed", async () => (await deployment("bird")).Status === "successful");
    await cluster.submit({ id: "bird", group, script: "exec sleep 601" });
    const canary = await until("a canary", async () =>
      (await instances("bird")).find(({ Tags }) => Tags[0] === "canary"),
    );
    expect(canary.Meta).toEqual({ trial: "yes" });

    const { ID } = await deployment("bird");
    await until("it is promoted", () => cluster.api(`/v1/deployment/promote/${ID}`, { DeploymentID: ID, All: true }));
    const listed = async () => (await instances("bird")).map(({ AllocID, Tags }) => `${AllocID} ${Tags}`).join();
    await until(
      "only the canary is left, as a regular instance",
      async () => (await listed()) === `${canary.AllocID} live`,
    );
  });

  test.each(["task", "group"])("check_restart on a %s's service counts against the restart policy", async (level) => {
    const id = `sick-${level}`;
    const Services = [
      { Name: id, Checks: [fileCheck(id, { TaskName: "main", CheckRestart: { Limit: 2, Grace: SECOND / 10 } })] },
    ];
    const RestartPolicy = { Attempts: 1, Delay: SECOND / 10, Interval: 600 * SECOND, Mode: "fail" };
    const group = { RestartPolicy, ReschedulePolicy: { Attempts: 0, Unlimited: false } };
    await cluster.submit(level === "task" ? { id, group, task: { Services } } : { id, group: { ...group, Services } });
    await until("the task has failed", async () => (await mainTask(id)).Failed);
    expect(cluster.started(id)).toHaveLength(2);
    expect(JSON.stringify((await mainTask(id)).Events)).toContain("healthcheck: check");
  });

  test.each(["task", "group"])("a service leaves the catalogue before the %s's shutdown_delay", async (level) => {
    const id = `slow-${level}`;
    const [Services, delay] = [[{ Name: id }], { ShutdownDelay: 600 * SECOND }];
    await cluster.submit(
      level === "task" ? { id, task: { Services, ...delay } } : { id, task: { Services }, group: delay },
    );
    await becomes(id, true);
    await cluster.runsOn(["a"], id);
    await cluster.api(`/v1/job/${id}`, undefined, "DELETE");
    await until("it has left", async () => (await instances(id)).length === 0);
    expect(cluster.running(id)).toHaveLength(1);
  });

  test("a failed download is tried again by the restart policy, and a finished one is not repeated", async () => {
    const bodies: Record<string, string | Uint8Array> = {
      "/fetch": "first ",
      "/second.zip": zipSync({ second: Buffer.from("second ") }),
      "/third.txz": readFileSync(new URL("../fixtures/third.txz", import.meta.url)),
    };
    const requests: string[] = [];
    const server = createServer(({ url = "" }, reply) => {
      requests.push(url);
      reply.writeHead(requests.length === 2 ? 503 : 200).end(bodies[url]);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const Artifacts = [
      { GetterSource: `${origin}/\${NOMAD_JOB_ID}` },
      { GetterSource: `${origin}/second.zip`, RelativeDest: "${NOMAD_ALLOC_DIR}/data" },
      { GetterSource: `${origin}/third.txz` },
    ];
    const script = `cat local/fetch $NOMAD_ALLOC_DIR/data/second local/third > ${pathOf("fetched")}`;
    await cluster.submit({
      id: "fetch",
      type: "batch",
      script,
      task: { Artifacts, RestartPolicy: { Delay: SECOND / 10 } },
    });
    await until("it has run", async () => (await mainTask("fetch")).State === "dead").finally(() => server.close());
    expect(requests).toEqual(["/fetch", "/second.zip", "/second.zip", "/third.txz"]);
    expect(existsSync(pathOf("fetched")) && readFileSync(pathOf("fetched"), "utf8")).toBe("first second third");
    expect((await mainTask("fetch")).Events).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ Type: "Failed Artifact Download", DownloadError: expect.stringContaining("503") }),
        expect.objectContaining({ Type: "Restarting", RestartReason: "Restart within policy" }),
      ]),
    );
  });
});

test("only a change of status is written, even across a restart of the agent", async () => {
  writeFileSync(pathOf("steady"), "");
  await cluster.submit({ id: "steady", task: { Services: [{ Name: "steady", Checks: [fileCheck("steady")] }] } });
  await until("it is deployed", async () => (await deployment("steady")).Status === "successful");
  const registered = await becomes("steady", true);
  const [{ ModifyIndex }] = await cluster.allocations("steady");
  await afterProbes("steady", 2);
  expect(await cluster.allocations("steady")).toMatchObject([{ ModifyIndex }]);

  await cluster.restart("a");
  await afterProbes("steady", 2);
  expect(await instances("steady")).toEqual([registered]);
  rmSync(pathOf("steady"));
  await becomes("steady", false);
});
