import type { Template } from "../../model/job/job.ts";
import { type Answer, type Findings, MAX_QUERY_NAME_LENGTH, type Query } from "../../model/protocol/lookup.ts";
import { messageOf } from "../log.ts";
import { createLibrary } from "./functions/library.ts";
import type { Sources } from "./functions/sources.ts";
import { Evaluator } from "./language/evaluator.ts";
import { parseTemplate } from "./language/parser.ts";

export const MAX_NEEDS_PER_TEMPLATE = 1000;

/** Something outside that a template reads. */
export type Need = Query | { readonly kind: "file"; readonly path: string };

/** What is known of a need. A file's content is null if there is no such file. */
export type Fact = Omit<Answer, "watchKey"> | { readonly content: string | null } | { readonly fault: string };

export interface Surroundings extends Pick<Sources, "namespace" | "region" | "nodeName" | "env"> {
  /** Undefined if it has not been fetched. */
  factOf(need: Need): Fact | undefined;
}

export type Outcome =
  | { readonly status: "rendered"; readonly output: string }
  /** Fetch the needs and render again. */
  | { readonly status: "unfetched" }
  | { readonly status: "missing"; readonly missing: readonly string[] }
  | { readonly status: "failed"; readonly reason: string };

export interface Rendering {
  readonly outcome: Outcome;
  readonly needs: readonly Need[];
}

export function keyOfNeed(need: Need): string {
  return JSON.stringify(need);
}

/** Hands a template what is known, and notes what it asks for. */
class Recorder {
  readonly needs = new Map<string, Need>();
  readonly missing = new Set<string>();
  unfetched = false;
  readonly #surroundings: Surroundings;
  readonly #restartsTask: boolean;

  constructor(surroundings: Surroundings, restartsTask: boolean) {
    this.#surroundings = surroundings;
    this.#restartsTask = restartsTask;
  }

  sources(): Sources {
    return {
      ...this.#surroundings,
      ask: <Kind extends Query["kind"]>(query: Query & { kind: Kind }) =>
        this.#ask(query) as Findings[Kind] | undefined,
      file: (path) => {
        const fact = this.#factOf({ kind: "file", path });
        return fact && "content" in fact ? fact.content : undefined;
      },
      waitFor: (what) => void this.missing.add(what),
    };
  }

  #factOf(need: Need): Fact | undefined {
    const key = keyOfNeed(need);
    if (this.needs.size === MAX_NEEDS_PER_TEMPLATE && !this.needs.has(key)) {
      throw new Error(`a template may read at most ${MAX_NEEDS_PER_TEMPLATE} variables, services and files`);
    }
    this.needs.set(key, need);
    const fact = this.#surroundings.factOf(need);
    if (fact && "fault" in fact) throw new Error(fact.fault);
    this.unfetched ||= fact === undefined;
    return fact;
  }

  #ask(query: Query): Answer["found"] | undefined {
    if (Object.values(query).some((part) => String(part).length > MAX_QUERY_NAME_LENGTH)) {
      throw new Error(`a name is limited to ${MAX_QUERY_NAME_LENGTH} characters`);
    }
    // One restart must never cause another.
    const ignoresRestarts = this.#restartsTask && (query.kind === "service" || query.kind === "services");
    const fact = this.#factOf(ignoresRestarts ? { ...query, ignoreRestarts: true } : query);
    if (fact === undefined || !("found" in fact)) return undefined;
    if (!fact.denied) return fact.found;
    this.missing.add(`permission to read ${"path" in query ? `variable ${query.path}` : query.kind}`);
    return undefined;
  }
}

type Settings = Pick<Template, "LeftDelim" | "RightDelim" | "ErrMissingKey" | "ChangeMode">;

function execute(source: string, settings: Settings, sources: Sources): string {
  const delimiters = { left: settings.LeftDelim || "{{", right: settings.RightDelim || "}}" };
  const functionNamed = createLibrary(sources, (name, dot) => evaluator.renderNamed(name, dot));
  const template = parseTemplate(source, delimiters, functionNamed);
  const evaluator: Evaluator = new Evaluator(template, { functionNamed, errorOnMissingKey: settings.ErrMissingKey });
  return evaluator.render(null);
}

/** Renders a template from what is known now. It fetches nothing, and never throws. */
export function render(source: string, settings: Settings, surroundings: Surroundings): Rendering {
  const recorder = new Recorder(surroundings, settings.ChangeMode === "restart");
  let outcome: Outcome;
  try {
    outcome = { status: "rendered", output: execute(source, settings, recorder.sources()) };
  } catch (error) {
    outcome = { status: "failed", reason: messageOf(error) };
  }
  // With stand-ins for data, neither the output nor an error means anything.
  if (recorder.unfetched) outcome = { status: "unfetched" };
  else if (recorder.missing.size > 0) outcome = { status: "missing", missing: [...recorder.missing] };
  return { outcome, needs: [...recorder.needs.values()] };
}
