import { jsonBytes } from "../record-bytes.ts";
import { Refusal } from "../refusal.ts";
import type { ParameterizedConfig } from "./job.ts";

const MAX_PAYLOAD_BYTES = 16 * 1024;
const MAX_DISPATCH_META_BYTES = 64 * 1024;

/** What one dispatch gives its child. */
export interface DispatchContent {
  /** Base64. */
  readonly payload: string | null;
  readonly meta: Readonly<Record<string, string>>;
}

/** Refuses what the parent's `parameterized` block does not allow. */
export function checkDispatch(config: ParameterizedConfig, { payload, meta }: DispatchContent): void {
  const size = atob(payload ?? "").length;
  if (size > MAX_PAYLOAD_BYTES) throw new Refusal(413, `Payload exceeds maximum size; ${size} > ${MAX_PAYLOAD_BYTES}`);
  if (size === 0 && config.Payload === "required")
    throw new Refusal(400, "Payload is not provided but required by parameterized job");
  if (size > 0 && config.Payload === "forbidden")
    throw new Refusal(400, "Payload provided but forbidden by parameterized job");
  if (jsonBytes(meta) > MAX_DISPATCH_META_BYTES) {
    throw new Refusal(413, `Meta is over the limit of ${MAX_DISPATCH_META_BYTES} bytes`);
  }

  const permitted = new Set([...config.MetaRequired, ...config.MetaOptional]);
  const unpermitted = Object.keys(meta).filter((key) => !permitted.has(key));
  if (unpermitted.length > 0)
    throw new Refusal(400, `Dispatch request included unpermitted metadata keys: ${unpermitted.join(", ")}`);
  const missing = config.MetaRequired.filter((key) => !Object.hasOwn(meta, key));
  if (missing.length > 0) throw new Refusal(400, `Dispatch did not provide required meta keys: ${missing.join(", ")}`);
}
