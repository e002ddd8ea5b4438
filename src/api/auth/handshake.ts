import * as z from "zod";
import { Refusal } from "../../model/refusal.ts";
import { checked, queryOf } from "../kit/input.ts";
import { flagParameter } from "../kit/parameters.ts";
import type { Call } from "../kit/route.ts";
import { MAX_HANDSHAKE_LENGTH } from "../limits.ts";
import { authorize, type Permission } from "./permission.ts";

// A browser cannot set a WebSocket's headers. With `ws_handshake=true`, its first message holds the token instead.

const handshakeSchema = z.object({
  version: z.literal(1, "must be 1"),
  auth_token: z
    .string()
    .regex(/^[ -~]*$/, "must be a token's secret")
    .nullish(),
});

export function awaitsHandshake(request: Request): boolean {
  if (request.headers.get("Upgrade")?.toLowerCase() !== "websocket") return false;
  return flagParameter.safeParse(queryOf(new URL(request.url)).ws_handshake).data === true;
}

/** Lets such a request in as a stranger's. Its handler must do nothing for it before `authorizeHandshake`. */
export function orByHandshake(permission: Permission): Permission {
  return { ...permission, isPutOff: awaitsHandshake };
}

/** Gives the call as if the message's token had been in its header. Without one, the header's own is judged. */
export async function authorizeHandshake(call: Call, permission: Permission, message: unknown): Promise<Call> {
  const headers = new Headers(call.request.headers);
  const { auth_token: secret } = checked(handshakeSchema, parsed(message), "handshake");
  if (secret) headers.set("X-Nomad-Token", secret);
  const request = new Request(call.request.url, { headers });
  const { env, region, namespace, param } = call;
  const access = await authorize(permission, { request, env, regionName: region.name, namespace, param });
  return { ...call, request, access };
}

function parsed(message: unknown): unknown {
  if (typeof message !== "string" || message.length > MAX_HANDSHAKE_LENGTH) {
    throw new Refusal(400, `invalid handshake: must be text of at most ${MAX_HANDSHAKE_LENGTH} characters`);
  }
  try {
    return JSON.parse(message);
  } catch {
    throw new Refusal(400, "invalid handshake: must be JSON");
  }
}
