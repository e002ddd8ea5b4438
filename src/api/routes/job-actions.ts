import * as z from "zod";
import type { Job } from "../../model/job/job.ts";
import { quote } from "../../model/job/rules/report.ts";
import { Refusal } from "../../model/refusal.ts";
import type { JobAction } from "../../model/replies/job.ts";
import { allow } from "../auth/allow.ts";
import { authorizeHandshake, awaitsHandshake, orByHandshake } from "../auth/handshake.ts";
import { taskOf } from "../auth/workloads.ts";
import { listQuery, nameStartsWith, wholeListResponse } from "../kit/listing.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Call, type Route, route } from "../kit/route.ts";
import { JOB_PATH, readCurrentVersion, readJob, watchJob } from "../reads/jobs.ts";
import { askAllocation, requireWebSocket } from "../relay/ask-node.ts";
import { HandshakeSession } from "../relay/handshake-session.ts";

const actionQuery = z.object({
  action: z.string({ error: "must name an action" }),
  allocID: z.string({ error: "must name an allocation" }),
  task: z.string({ error: "must provide task name" }),
  group: z.string().optional(),
  tty: flagParameter,
  ws_handshake: flagParameter,
});

const mayExec = allow.namespace("alloc-exec");

function actionsOf({ TaskGroups }: Job): JobAction[] {
  return TaskGroups.flatMap((group) =>
    group.Tasks.flatMap(({ Name: TaskName, Actions = [] }) =>
      Actions.map((action) => ({ ...action, TaskName, TaskGroupName: group.Name })),
    ),
  );
}

/** The command is that of the version which the allocation runs, and the node sees an ordinary exec. */
async function runAction(call: Call, query: z.output<typeof actionQuery>): Promise<Response> {
  const { action: name, allocID: allocId, task, group, tty } = query;
  const alloc = await call.store.get("allocation", allocId);
  // The token was judged in the query's namespace, so an allocation of another must not be found.
  if (alloc?.namespace !== call.namespace || alloc.jobId !== call.param("id")) {
    throw new Refusal(404, `job ${quote(call.param("id"))} has no allocation ${quote(allocId)}`);
  }
  if (group && group !== alloc.group) throw new Refusal(400, `the allocation is not of group ${quote(group)}`);
  const spec = await taskOf(call.store, alloc, task);
  if (spec === undefined) throw new Refusal(404, `the allocation has no task ${quote(task)}`);
  const action = spec.Actions?.find(({ Name }) => Name === name);
  if (action === undefined) throw new Refusal(404, `task ${quote(task)} has no action ${quote(name)}`);
  return askAllocation(call, { kind: "exec", allocId, task, command: [action.Command, ...action.Args], tty });
}

export const jobActionRoutes: Route[] = [
  route({
    method: "GET",
    path: `${JOB_PATH}/actions`,
    summary: "List the actions of a job's tasks",
    permission: allow.namespace("read-job"),
    query: listQuery,
    watch: watchJob,
    async handle(call) {
      const { spec } = await readCurrentVersion(call.store, await readJob(call));
      return wholeListResponse(call, actionsOf(spec), nameStartsWith);
    },
  }),
  route({
    method: "GET",
    path: `${JOB_PATH}/action`,
    summary: "Run one of a task's actions, over a WebSocket",
    permission: orByHandshake(mayExec),
    query: actionQuery,
    handle(call): Response | Promise<Response> {
      requireWebSocket(call.request);
      if (!awaitsHandshake(call.request)) return runAction(call, call.query);
      return HandshakeSession.accept(async (message) => {
        return runAction(await authorizeHandshake(call, mayExec, message), call.query);
      });
    },
  }),
];
