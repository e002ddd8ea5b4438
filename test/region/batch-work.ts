// Batch jobs for a `World`, and the reports that end them.

export const NO_RETRY = { ReschedulePolicy: { Attempts: 0, Unlimited: false } };
export const PARAMETERIZED = { ParameterizedJob: { Payload: "optional", MetaOptional: ["row"] } };

export function taskThatEnded(...events) {
  const times = { startedAtMs: 1, finishedAtMs: 2, lastRestartAtMs: null };
  const stamped = events.map((event) => ({ atMs: 2, message: "", ...event }));
  return { state: "dead", failed: false, restarts: 0, ...times, events: stamped };
}

export function exit(world, alloc, exitCode) {
  const tasks = { main: taskThatEnded({ type: "Terminated", exitCode }) };
  world.report(alloc, { status: exitCode === 0 ? "complete" : "failed", tasks });
}

export function dispatch(world, fields = {}) {
  const input = { payload: null, meta: {}, idPrefix: "", idempotencyToken: "", priority: 0, ...fields };
  return world.do("dispatchJob", { ...world.ref(), ...input }).childId;
}

export function stop(world, jobId = "app", fields = {}) {
  return world.do("stopJob", { ...world.ref(jobId), purge: false, skipShutdownDelay: false, ...fields });
}

/** As it is stored, whether or not the region still holds it. */
export function storedJob(world, jobId = "app") {
  return world.stored.get(`job:default/${jobId}`)?.record;
}

/** Retries the jobs as they are stored now, and gives the ids of those that were. */
export function retry(world, jobIds = ["app"], whole = false) {
  const runs = jobIds.map((jobId) => ({ ...world.ref(jobId), versionId: storedJob(world, jobId).versionId }));
  return world.do("retryJobs", { runs, whole }).retried.map(({ jobId }) => jobId);
}
