import * as z from "zod";
import { Refusal } from "../../model/refusal.ts";
import { allow } from "../auth/allow.ts";
import { authorizeHandshake, awaitsHandshake, orByHandshake } from "../auth/handshake.ts";
import { flagParameter } from "../kit/parameters.ts";
import { type Route, route, WRITE } from "../kit/route.ts";
import { askAllocation, askNode, requireWebSocket } from "../relay/ask-node.ts";
import { HandshakeSession } from "../relay/handshake-session.ts";

const optionalName = z
  .string()
  .max(256)
  .nullish()
  .transform((name) => name ?? "");

const nodeQuery = z.object({ node_id: z.string({ error: "must say which node to ask" }) });

const commandParameter = z
  .string({ error: "must provide a command" })
  .transform((text, context): unknown => {
    try {
      return JSON.parse(text);
    } catch {
      context.addIssue({ code: "custom", message: "must be a JSON array of strings" });
      return z.NEVER;
    }
  })
  .pipe(z.array(z.string().refine((word) => !word.includes("\0"), "must not hold a NUL character")))
  .refine(([program]) => Boolean(program), "must name a program");

const mayExec = allow.allocation("alloc-exec");

export const clientControlRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/client/stats",
    summary: "Measure a node's use of CPU, memory and disks",
    permission: allow.node("read"),
    query: nodeQuery,
    handle: (call) => askNode(call, call.query.node_id, { kind: "hostStats" }),
  }),
  route({
    method: ["GET", ...WRITE],
    path: "/v1/client/gc",
    summary: "Remove the folders of a node's finished allocations",
    permission: allow.node("write"),
    query: nodeQuery,
    handle: (call) => askNode(call, call.query.node_id, { kind: "collectAll" }),
  }),
  route({
    method: ["GET", ...WRITE],
    path: "/v1/client/allocation/:id/gc",
    summary: "Remove a finished allocation's folder",
    permission: allow.allocation("gc-allocation"),
    handle: (call) => askAllocation(call, { kind: "collect", allocId: call.param("id") }),
  }),
  route({
    method: "GET",
    path: "/v1/client/allocation/:id/stats",
    summary: "Measure an allocation's use of CPU and memory",
    permission: allow.allocation("read-job"),
    query: z.object({ task: optionalName }),
    handle: (call) => askAllocation(call, { kind: "allocationStats", allocId: call.param("id"), ...call.query }),
  }),
  route({
    method: "GET",
    path: "/v1/client/allocation/:id/checks",
    summary: "Give the latest results of an allocation's checks",
    permission: allow.allocation("read-job"),
    handle: (call) => askAllocation(call, { kind: "checks", allocId: call.param("id") }),
  }),
  route({
    method: WRITE,
    path: "/v1/client/allocation/:id/restart",
    summary: "Restart an allocation's tasks in place",
    permission: allow.allocation("alloc-lifecycle"),
    body: z.object({ TaskName: optionalName, AllTasks: z.boolean().nullish() }),
    handle(call) {
      const { TaskName: task, AllTasks } = call.body;
      if (task && AllTasks) throw new Refusal(400, "task name cannot be set when restarting all tasks");
      return askAllocation(call, { kind: "restart", allocId: call.param("id"), task, allTasks: AllTasks ?? false });
    },
  }),
  route({
    method: WRITE,
    path: "/v1/client/allocation/:id/signal",
    summary: "Send a signal to an allocation's tasks",
    permission: allow.allocation("alloc-lifecycle"),
    body: z.object({ Task: optionalName, Signal: optionalName }),
    handle(call) {
      const { Task: task, Signal } = call.body;
      return askAllocation(call, { kind: "signal", allocId: call.param("id"), task, signal: Signal || "SIGKILL" });
    },
  }),
  route({
    method: "GET",
    path: "/v1/client/allocation/:id/exec",
    summary: "Run a command in a task, over a WebSocket",
    permission: orByHandshake(mayExec),
    query: z.object({
      task: z.string({ error: "must provide task name" }),
      command: commandParameter,
      tty: flagParameter,
      ws_handshake: flagParameter,
    }),
    handle(call): Response | Promise<Response> {
      requireWebSocket(call.request);
      const { task, command, tty } = call.query;
      const exec = { kind: "exec", allocId: call.param("id"), task, command, tty } as const;
      if (!awaitsHandshake(call.request)) return askAllocation(call, exec);
      return HandshakeSession.accept(async (message) => {
        return askAllocation(await authorizeHandshake(call, mayExec, message), exec);
      });
    },
  }),
];
