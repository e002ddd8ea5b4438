import { expect, test } from "vitest";
import { startRegion } from "./forgetful-region.ts";
import { World } from "./world.ts";

const TOPIC = { kind: "services", namespace: "default" };
const DB = { id: "db", name: "db", provider: "consul", tags: [], meta: {}, address: "10.0.0.1", port: 1 };

/** Counts the calls of storage from a failed check until every follower has been woken, and has read the change. */
async function storageCallsWith(count: number) {
  const world = new World([{ name: "host" }]);
  const names = Array.from({ length: count }, (_, number) => `${number}`);
  for (const name of names) world.join({ name, pool: "other" });
  world.run();
  const [alloc] = world.active();
  world.report(alloc, { services: [{ ...DB, healthy: true }] });

  let calls = 0;
  const counted = (result) => async () => {
    calls++;
    return result;
  };
  const { engine } = await startRegion({
    fenceIndex: world.core.state.index + 1,
    store: {
      async load(sink) {
        for (const { kind, record } of world.stored.values()) if (kind !== "evaluation") sink(kind, record);
      },
      commit: counted({ status: "landed" }),
      ...{ readFront: counted({}), readNamed: counted({}), readVariables: counted([]) },
    },
  });

  async function follow(name: string) {
    const { id: nodeId } = world.node(name);
    const read = async (known) => {
      const { value, index } = await engine.discover({ nodeId, topic: TOPIC, known, hasAcls: false });
      return { ...JSON.parse(value), index };
    };
    const { changed, watchKeys, index } = await read([]);
    const { node } = (await engine.poll(nodeId, { known: {}, nodeRevision: 0, watches: {} })).value;
    const watches = Object.fromEntries(watchKeys.map((key) => [key, index]));
    const woken = engine.poll(nodeId, { known: {}, nodeRevision: node.revision, watches });
    const news = woken.then(() => {
      // Nodes are woken in turns, and the next turn comes as these poll again.
      void engine.poll(nodeId, { known: {}, nodeRevision: node.revision, watches: {} });
      return read(changed.map((part) => [part.name, part.revision]));
    });
    return { news };
  }
  const followers = await Promise.all(names.map(follow));
  expect((await engine.counters()).value.parkedPolls).toBe(count);

  calls = 0;
  const report = {
    ...{ id: alloc.id, sequence: 1000, status: "running", description: "", tasks: {}, checks: [], prepared: true },
    ...{ services: [{ ...DB, healthy: false }], health: null, restartWanted: 0, diskReceived: false, upload: null },
  };
  await engine.execute("reportAllocations", { nodeId: alloc.nodeId, reports: [report] });
  for (const { news } of followers) expect((await news).changed).toMatchObject([{ value: [{ healthy: false }] }]);
  return calls;
}

test("one service's change costs storage one commit, whether one node follows it or a thousand", async () => {
  expect([await storageCallsWith(1), await storageCallsWith(1000)]).toEqual([1, 1]);
});
