import type * as z from "zod";
import type { ReplyOf } from "../../model/replies/paths.ts";
import type { Method } from "../../model/replies/table.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Access } from "../auth/access.ts";
import type { Permission } from "../auth/permission.ts";
import type { Env } from "../env.ts";
import type { JsonResponse } from "./json-response.ts";
import type { RegionClient } from "./region-client.ts";

/** Nomad takes either verb for a write. */
export const WRITE = ["PUT", "POST"] as const;

/** One request, checked against its route's schemas. */
export interface Call<Query = unknown, Body = unknown> {
  readonly request: Request;
  readonly env: Env;
  readonly access: Access;
  readonly query: Query;
  readonly body: Body;
  /** `?namespace=`, or the default one. It may be `*`. */
  readonly namespace: string;
  /** The spaces to indent JSON by: none without `?pretty`. */
  readonly indent: number;
  readonly region: RegionClient;
  readonly store: RecordReader;
  /** For a request that stays open: checks its token and permission again, and refuses if they no longer hold. */
  reauthorize(): Promise<Access>;
  /** A part of the path, decoded. */
  param(name: string): string;
  waitUntil(work: Promise<unknown>): void;
}

/** A path without Hono's mark for a value that may hold slashes, as the table of replies has it. */
type Plain<Path> = Path extends `${infer Before}{.+}${infer After}` ? `${Before}${After}` : Path;

/** A route's JSON, as a value or as a response that holds it. Any response, if its reply is not one JSON value. */
type Result<Verb extends Method, Path> =
  ReplyOf<Verb, Plain<Path>, Response> | JsonResponse<ReplyOf<Verb, Plain<Path>, never>>;

interface Declaration<Verb, Path, Query, Body, Reply> {
  readonly method: Verb | readonly Verb[];
  /** In Hono's syntax; `:id{.+}` may hold slashes. The more specific path wins, whatever the order of declaration. */
  readonly path: Path;
  readonly summary: string;
  readonly permission: Permission;
  /** Parameters beyond `region`, `namespace`, `index` and `wait`. Each arrives as text. */
  readonly query?: z.ZodType<Query>;
  /** A JSON body; an absent one reads as `{}`. Without a schema, the body is thrown away. */
  readonly body?: z.ZodType<Body>;
  readonly maxBodyBytes?: number;
  /** The handler reads the body itself, and sets its limit. */
  readonly streamsBody?: true;
  /** For a body that can name a region: given `?region=`, the region that the request is for. */
  regionOf?(body: NoInfer<Body>, queried: string | undefined): string | undefined;
  /**
   * Makes this a blocking query: with `?index=`, the handler runs once one of these watch keys has changed. With null,
   * for a caller who must not use up the region's waits, it runs after a pause.
   */
  watch?(call: NoInfer<Call<Query, Body>>): readonly string[] | null;
  /** Gives a `Response`, or a value to send as JSON. The index of what it read or wrote is added as a header. */
  handle(call: NoInfer<Call<Query, Body>>): NoInfer<Reply | Promise<Reply>>;
}

export type Route = Declaration<Method, string, unknown, unknown, unknown>;

/**
 * Declares a route, whose handler must give what `model/replies/table.ts` has for its verb and path. It is served once
 * it is listed in `route-table.ts`.
 */
export function route<Verb extends Method, Path extends string, Query = unknown, Body = unknown>(
  declaration: Declaration<Verb, Path, Query, Body, Result<Verb, Path>>,
): Route {
  return declaration as Route;
}

export function methodsOf({ method }: Route): Method[] {
  return [method].flat();
}
