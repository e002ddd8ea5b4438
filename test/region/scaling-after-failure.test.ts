import { expect, test } from "vitest";
import { SECOND, World } from "./world.ts";

const release = (env, Update) => ({ count: 2, env, group: { Update: { ...Update, ProgressDeadline: 600 * SECOND } } });

function scale(world, count) {
  const { evalId } = world.do("scaleJob", { ...world.ref(), group: "main", count, message: "", meta: null });
  world.settle();
  return world.stored.get(`evaluation:${evalId}`).record;
}

const releases = (world) =>
  world
    .active()
    .map(({ versionId }) => world.core.state.version(versionId).spec.TaskGroups[0].Tasks[0].Env.V)
    .join();

function afterFailure(Update) {
  const world = new World([{ name: "a" }]);
  world.run(release("good", Update));
  world.submit(release("bad", Update));
  world.settle({ healthy: false });
  world.do("failDeployment", { deploymentId: world.deployment().id });
  world.settle();
  return world;
}

test("scaling starts no failed canary again, even by way of 0 and a restart", () => {
  const world = afterFailure({ Canary: 1 });
  const { id } = world.deployment();
  // A client that followed the failed deployment would take the scaling to have failed.
  expect(scale(world, 3).deploymentId).toBeUndefined();
  expect(releases(world)).toBe("good,good,good");
  scale(world, 0);
  world.restart();
  scale(world, 1);
  expect(releases(world)).toBe("good");
  expect(world.deployment()).toMatchObject({ id, status: "failed", jobVersion: world.job().version });
});

test("scaling takes a failed rolling update no further", () => {
  const world = afterFailure({ MaxParallel: 1 });
  scale(world, 3);
  expect(releases(world)).toBe("bad,good,good");
});

test("a submission tries the failed version again, even if it changes only a count", () => {
  const world = afterFailure({ Canary: 1, AutoPromote: true });
  scale(world, 3);
  world.run({ ...release("bad", { Canary: 1, AutoPromote: true }), count: 4 });
  expect(releases(world)).toBe("bad,bad,bad,bad");
});

test("a failed deployment that has nothing left to replace gets another chance by scaling", () => {
  const world = new World([{ name: "a" }]);
  world.run({ count: 3, memory: 1500 });
  world.do("failDeployment", { deploymentId: world.deployment().id });
  scale(world, 2);
  expect(world.deployment().status).toBe("successful");
});
