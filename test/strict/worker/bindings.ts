import { OBJECT_ERRORS } from "../cloudflare.ts";
import { asIo } from "./clock.ts";
import { StrictDatabase } from "./database.ts";
import { type Invocation, platform, strike } from "./platform.ts";

/** Passes everything on to `target`, and each call of a method through `around`. */
function intercept<T extends object>(target: T, around: (method: string, call: () => unknown, given) => unknown): T {
  return new Proxy(target, {
    get(_, name) {
      const value = target[name];
      if (typeof value !== "function" || typeof name !== "string" || name === "then") return value;
      return (...given) => around(name, () => target[name](...given), given);
    },
  });
}

function strictStub(stub: DurableObjectStub, invocation: Invocation) {
  return intercept(stub, async (method, call) => {
    invocation.countSubrequest();
    const fault = strike("object", [method]);
    if (!fault) return asIo(call());
    if (fault.lands) await asIo(call());
    throw Object.assign(new Error(), OBJECT_ERRORS[fault.object]);
  });
}

function strictNamespace(namespace: DurableObjectNamespace, binding: string, invocation: Invocation) {
  return intercept(namespace, (method, call, [, options]) => {
    if (method !== "get" && method !== "getByName") return call();
    const location = options?.locationHint ?? "none";
    const seen = platform.counts.locations[binding] ?? [];
    if (!seen.includes(location)) platform.counts.locations[binding] = [...seen, location];
    return strictStub(call(), invocation);
  });
}

function strictBucket(bucket: R2Bucket, invocation: Invocation) {
  return intercept(bucket, (_method, call) => {
    const result = call();
    if (!(result instanceof Promise)) return result;
    invocation.countSubrequest();
    return asIo(result);
  });
}

/** The bindings as one invocation has them. */
export function strictEnv(env: object, invocation: Invocation) {
  const strict = { ...env };
  for (const [binding, value] of Object.entries(env)) {
    const type = Object.getPrototypeOf(value ?? {})?.constructor?.name;
    if (type === "D1Database") strict[binding] = new StrictDatabase(value, binding, invocation);
    if (type === "DurableObjectNamespace") strict[binding] = strictNamespace(value, binding, invocation);
    if (type === "R2Bucket") strict[binding] = strictBucket(value, invocation);
  }
  return strict;
}
