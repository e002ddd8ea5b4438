import { CONTROL_PATH, type Orders, type StrictSettings } from "../cloudflare.ts";
import { strictEnv } from "./bindings.ts";
import { noteIo } from "./clock.ts";
import { Invocation, noCounts, platform } from "./platform.ts";

/** The binding of each object that has started, by its id. */
const started = new Map<string, string>();

/** The same class, with whatever methods and handlers it has. Each of its events is an invocation. */
export function strictObject(Built, binding: string) {
  const invocations = new WeakMap<object, Invocation>();
  class Strict extends Built {
    constructor(state: DurableObjectState, env: object) {
      noteIo();
      const invocation = new Invocation("object");
      super(state, strictEnv(env, invocation));
      invocations.set(this, invocation);
      started.set(state.id.toString(), binding);
    }

    strictReset(reason: string) {
      this.ctx.abort(reason);
    }
  }
  for (const [name, { value: method }] of Object.entries(Object.getOwnPropertyDescriptors(Built.prototype))) {
    if (name === "constructor" || typeof method !== "function") continue;
    Strict.prototype[name] = function (...given) {
      noteIo();
      invocations.get(this)?.renew();
      return method.apply(this, given);
    };
  }
  return Strict;
}

async function obey({ settings, faults, reset, takeCounts }: Orders, env: object) {
  Object.assign(platform.settings, settings);
  platform.faults = faults ?? platform.faults;
  for (const [id, binding] of reset === undefined ? [] : [...started]) {
    // The call is itself among those that the reset fails.
    await env[binding]
      .get(env[binding].idFromString(id))
      .strictReset(reset)
      .catch(() => {});
  }
  const { counts } = platform;
  if (takeCounts) platform.counts = noCounts();
  return Response.json(counts);
}

export function strictWorker(built: ExportedHandler, settings: Partial<StrictSettings>) {
  Object.assign(platform.settings, settings);
  return {
    async fetch(request: Request, env: object, context: ExecutionContext) {
      noteIo();
      if (request.url.endsWith(CONTROL_PATH)) return obey(await request.json(), env);
      return built.fetch(request, strictEnv(env, new Invocation("worker")), context);
    },
  };
}
