import { mhzPerCore } from "../../model/cpu.ts";
import { type AllocationRequest, RELAY_PULSE_MS, type RelayRequest } from "../../model/protocol/relay.ts";
import { Refusal } from "../../model/refusal.ts";
import type { CheckReply, Checks, NodeAnswers } from "../../model/replies/relayed.ts";
import { pause } from "../pause.ts";
import type { AllocHandle, NodeHandle, TaskHandle } from "../runner/handles.ts";
import { allocationStats } from "./allocation-stats.ts";
import { listFolder, statFile } from "./file-info.ts";
import { type Extent, encodePieces } from "./frames.ts";
import { hostStats } from "./host-stats.ts";
import { readRange, streamFile } from "./read-file.ts";
import { streamLog } from "./read-logs.ts";

/** The requests that are answered with bytes, which is all but `exec`. */
export type BytesRequest = Exclude<RelayRequest, { kind: "exec" }>;

/** What Nomad replies to an action. */
const DONE: NodeAnswers["signal"] = { Index: 0 };

/** Nothing happens before the first chunk is asked for. An empty chunk means that there is nothing to send yet. */
export async function* answer(node: NodeHandle, request: BytesRequest): AsyncGenerator<Buffer | Extent> {
  if (request.kind === "hostStats") {
    yield json(await hostStats(node, mhzPerCore(node.fingerprint)));
    return;
  }
  if (request.kind === "collectAll") {
    await node.collect();
    yield json({});
    return;
  }
  const alloc = findAllocation(node, request.allocId);
  const { dir } = alloc;
  switch (request.kind) {
    case "read":
      return yield* encodePieces(readRange(dir.root, request.path, request.offset, request.limit), true);
    case "stream":
      return yield* encodePieces(streamFile(dir.root, request.path, request.options), request.options.plain);
    case "logs": {
      const { name, task } = findTask(alloc, request.task);
      if (task.LogConfig.Disabled) throw new Refusal(400, `task "${name}" has its logs disabled`);
      const log = { dir, task: name, type: request.type };
      return yield* encodePieces(streamLog(log, request.options), request.options.plain);
    }
    case "restart": {
      const restart = { reason: "User requested task to restart", failure: false };
      const { task, allTasks } = request;
      await alloc.tasksFound();
      yield* blanksUntil(task ? findTask(alloc, task).restart(restart) : alloc.restart(restart, allTasks));
      yield json(DONE);
      return;
    }
    default:
      yield json(await reply(alloc, request));
  }
}

/**
 * A restart is answered once its tasks have exited, which is what makes `job restart` go batch by batch. JSON may
 * begin with blanks, and these keep every timeout on the way from ending the wait for a long `shutdown_delay`.
 */
async function* blanksUntil(work: Promise<void>): AsyncGenerator<Buffer> {
  const over = new AbortController();
  const end = (): void => over.abort();
  work.then(end, end);
  await pause(RELAY_PULSE_MS, over.signal);
  while (!over.signal.aborted) {
    yield Buffer.from(" ");
    await pause(RELAY_PULSE_MS, over.signal);
  }
  await work;
}

async function reply(
  alloc: AllocHandle,
  request: Exclude<AllocationRequest, { kind: "read" | "stream" | "logs" | "restart" | "exec" }>,
): Promise<object> {
  switch (request.kind) {
    case "list":
      return listFolder(alloc.dir.root, request.path);
    case "stat":
      return statFile(alloc.dir.root, request.path);
    case "allocationStats":
      return allocationStats(chosenTasks(alloc, request.task), mhzPerCore(alloc.node.fingerprint));
    case "checks":
      return checkResults(alloc);
    case "signal":
      await signalTasks(alloc, request.task, request.signal);
      return DONE;
    case "collect":
      await alloc.node.collect(alloc.id);
      return {};
  }
}

export function findAllocation(node: NodeHandle, id: string): AllocHandle {
  const alloc = node.allocation(id);
  if (alloc) return alloc;
  throw new Refusal(404, `Unknown allocation "${id}": its node has not begun it, or has collected its folder`);
}

export function findTask(alloc: AllocHandle, name: string): TaskHandle {
  const task = alloc.tasks.get(name);
  if (!task) throw new Refusal(400, `unknown task name ${JSON.stringify(name)}`);
  return task;
}

function chosenTasks(alloc: AllocHandle, name: string): TaskHandle[] {
  return name ? [findTask(alloc, name)] : [...alloc.tasks.values()];
}

async function signalTasks(alloc: AllocHandle, name: string, signal: string): Promise<void> {
  await alloc.tasksFound();
  const running = chosenTasks(alloc, name).filter((task) => task.process !== null);
  if (running.length === 0) throw new Refusal(409, "Task not running");
  await Promise.all(running.map((task) => task.signal(signal, "User requested a signal")));
}

function checkResults(alloc: AllocHandle): Checks {
  const { jobId, group, index } = alloc.assignment;
  const results = alloc.report().checks.map(
    (check): CheckReply => ({
      ID: check.id,
      Check: check.name,
      Group: `${jobId}.${group}[${index}]`,
      Task: check.task || undefined,
      Service: check.service,
      Mode: check.mode,
      Status: check.status,
      StatusCode: check.statusCode,
      Output: check.output,
      Timestamp: Math.floor(check.atMs / 1000),
    }),
  );
  return Object.fromEntries(results.map((result) => [result.ID, result]));
}

function json(value: object): Buffer {
  return Buffer.from(JSON.stringify(value));
}
