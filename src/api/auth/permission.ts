import { TASK_API_HEADER } from "../../model/protocol/task-api.ts";
import { Refusal } from "../../model/refusal.ts";
import type { RecordReader } from "../../store/reader.ts";
import type { Env } from "../env.ts";
import { readerOf } from "../kit/reader.ts";
import {
  type Access,
  demand,
  denial,
  identify,
  identifyThroughSocket,
  LOCAL,
  NO_TOKEN,
  STRANGER,
  secretOf,
} from "./access.ts";

/** A request whose query and body have not been read. */
export interface Knock {
  readonly request: Request;
  readonly env: Env;
  readonly regionName: string;
  readonly namespace: string;
  param(name: string): string;
}

export interface Attempt extends Knock, Access {
  readonly store: RecordReader;
}

/** Who may call a route. Where that also depends on the body, the handler demands the rest. */
export interface Permission {
  /** In words, for the API's description and for a refusal. */
  readonly needs: string;
  /** Nobody is asked for a token. */
  readonly isPublic?: true;
  /** The route has no meaning on a server without a root secret. */
  readonly needsAcls?: true;
  /** Such a request's token comes later, and its handler judges it then. */
  isPutOff?(request: Request): boolean;
  allows(attempt: Attempt): boolean | Promise<boolean>;
  /** More exactly than `needs`, what a refused request lacks. It must not depend on what exists. */
  lacks?(attempt: Attempt): string | Promise<string>;
}

export async function lackOf(permission: Permission, attempt: Attempt): Promise<string> {
  return permission.lacks?.(attempt) ?? permission.needs;
}

export async function authorize(permission: Permission, knock: Knock): Promise<Access> {
  const { env, regionName, request } = knock;
  const isFromTask = request.headers.has(TASK_API_HEADER);
  demand(!isFromTask || knock.param("nodeId") === "", "the agent protocol is not for tasks");
  const shown = isFromTask ? await identifyThroughSocket(env, regionName, secretOf(request)) : null;
  if (!env.ROOT_SECRET) {
    if (permission.needsAcls) throw new Refusal(400, "ACL support disabled");
    return LOCAL;
  }
  if (permission.isPublic || permission.isPutOff?.(request)) return STRANGER;
  demand(secretOf(request) !== "", `${NO_TOKEN}, and needs ${permission.needs}`);
  const access = shown ?? (await identify(env, regionName, secretOf(request)));
  const attempt = {
    ...knock,
    ...access,
    get store(): RecordReader {
      return readerOf(env, regionName);
    },
  };
  if (!(await permission.allows(attempt))) throw denial(`this needs ${await lackOf(permission, attempt)}`);
  return access;
}
