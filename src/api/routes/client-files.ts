import * as z from "zod";
import { allow } from "../auth/allow.ts";
import { flagParameter, wholeParameter } from "../kit/parameters.ts";
import { type Route, route } from "../kit/route.ts";
import { askAllocation } from "../relay/ask-node.ts";

const BROKEN_OFF = "\nerror: the connection to the node broke before the end\n";

const path = z.string({ error: "must provide a file name" }).max(4096);

/** A limit of zero or less is none. */
const limit = z
  .string()
  .regex(/^-?\d{1,15}$/, "must be a whole number")
  .transform((text) => (Number(text) > 0 ? Number(text) : null))
  .default(null);

const position = {
  origin: z.enum(["start", "end"], { error: "must be start or end" }).default("start"),
  offset: wholeParameter.default(0),
};

/**
 * workerd ends a chunked body as if it were whole even when its stream has failed, and plain text has neither a length
 * nor frames to show that. So a last line says it.
 */
function admittingBreaks(answer: Response): Response {
  if (answer.body === null) return answer;
  const reader = answer.body.getReader();
  const body = new ReadableStream({
    async pull(controller): Promise<void> {
      const next = await reader.read().catch(() => null);
      if (next === null) controller.enqueue(new TextEncoder().encode(BROKEN_OFF));
      if (next === null || next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: (reason) => reader.cancel(reason),
  });
  return new Response(body, answer);
}

export const clientFileRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/client/fs/ls/:id",
    summary: "List a folder of an allocation",
    permission: allow.allocation("read-fs"),
    query: z.object({ path: path.default("/") }),
    handle: (call) => askAllocation(call, { kind: "list", allocId: call.param("id"), ...call.query }),
  }),
  route({
    method: "GET",
    path: "/v1/client/fs/stat/:id",
    summary: "Describe a file of an allocation",
    permission: allow.allocation("read-fs"),
    query: z.object({ path }),
    handle: (call) => askAllocation(call, { kind: "stat", allocId: call.param("id"), ...call.query }),
  }),
  route({
    method: "GET",
    path: "/v1/client/fs/cat/:id",
    summary: "Read a file of an allocation",
    permission: allow.allocation("read-fs"),
    query: z.object({ path }),
    handle: (call) =>
      askAllocation(call, { kind: "read", allocId: call.param("id"), ...call.query, offset: 0, limit: null }),
  }),
  route({
    method: "GET",
    path: "/v1/client/fs/readat/:id",
    summary: "Read part of a file of an allocation",
    permission: allow.allocation("read-fs"),
    query: z.object({ path, offset: position.offset, limit }),
    handle: (call) => askAllocation(call, { kind: "read", allocId: call.param("id"), ...call.query }),
  }),
  route({
    method: "GET",
    path: "/v1/client/fs/stream/:id",
    summary: "Follow a file of an allocation",
    permission: allow.allocation("read-fs"),
    query: z.object({ path, ...position, follow: flagParameter.unwrap().default(true), plain: flagParameter }),
    async handle(call): Promise<Response> {
      const { path, ...options } = call.query;
      const answer = await askAllocation(call, { kind: "stream", allocId: call.param("id"), path, options });
      return options.plain ? admittingBreaks(answer) : answer;
    },
  }),
  route({
    method: "GET",
    path: "/v1/client/fs/logs/:id",
    summary: "Read or follow a task's log",
    permission: allow.allocation("read-logs"),
    query: z.object({
      task: z.string({ error: "must provide task name" }),
      type: z.enum(["stdout", "stderr"], { error: "must provide log type (stdout/stderr)" }),
      ...position,
      follow: flagParameter,
      plain: flagParameter,
    }),
    async handle(call): Promise<Response> {
      const { task, type, ...options } = call.query;
      const answer = await askAllocation(call, { kind: "logs", allocId: call.param("id"), task, type, options });
      return options.plain ? admittingBreaks(answer) : answer;
    },
  }),
];
