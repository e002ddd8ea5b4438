import { messageOf } from "../../model/error-message.ts";
import type { Template } from "../../model/job/job.ts";
import { type Answer, type Findings, MAX_QUERY_NAME_LENGTH, type Query } from "../../model/protocol/lookup.ts";
import { createLibrary } from "./functions/library.ts";
import type { Sources } from "./functions/sources.ts";
import { Evaluator } from "./language/evaluator.ts";
import { parseTemplate } from "./language/parser.ts";

const MAX_DEPENDENCIES_PER_TEMPLATE = 1000;

/** Something outside that a template reads. */
export type Dependency = Query | { readonly kind: "file"; readonly path: string };

/** What is known of a dependency. A file's content is null if there is no such file. */
export type DependencyValue =
  Omit<Answer, "watchKey"> | { readonly content: string | null } | { readonly fault: string };

export interface RenderContext extends Pick<Sources, "namespace" | "region" | "nodeName" | "env"> {
  /** Undefined if it has not been fetched. */
  lookUp(dependency: Dependency): DependencyValue | undefined;
}

export type RenderOutcome =
  | { readonly status: "rendered"; readonly output: string }
  /** Fetch the dependencies and render again. */
  | { readonly status: "unfetched" }
  | { readonly status: "missing"; readonly missing: readonly string[] }
  | { readonly status: "failed"; readonly reason: string };

export interface Rendering {
  readonly outcome: RenderOutcome;
  readonly dependencies: readonly Dependency[];
}

export function keyOfDependency(dependency: Dependency): string {
  return JSON.stringify(dependency);
}

/** Hands a template what is known, and notes what it asks for. */
class Recorder {
  readonly dependencies = new Map<string, Dependency>();
  readonly missing = new Set<string>();
  unfetched = false;
  readonly #context: RenderContext;
  readonly #restartsTask: boolean;

  constructor(context: RenderContext, restartsTask: boolean) {
    this.#context = context;
    this.#restartsTask = restartsTask;
  }

  sources(): Sources {
    return {
      ...this.#context,
      ask: <Kind extends Query["kind"]>(query: Query & { kind: Kind }) =>
        this.#ask(query) as Findings[Kind] | undefined,
      file: (path) => {
        const value = this.#lookUp({ kind: "file", path });
        return value && "content" in value ? value.content : undefined;
      },
      waitFor: (what) => void this.missing.add(what),
    };
  }

  #lookUp(dependency: Dependency): DependencyValue | undefined {
    const key = keyOfDependency(dependency);
    if (this.dependencies.size === MAX_DEPENDENCIES_PER_TEMPLATE && !this.dependencies.has(key)) {
      throw new Error(`a template may read at most ${MAX_DEPENDENCIES_PER_TEMPLATE} variables, services and files`);
    }
    this.dependencies.set(key, dependency);
    const value = this.#context.lookUp(dependency);
    if (value && "fault" in value) throw new Error(value.fault);
    this.unfetched ||= value === undefined;
    return value;
  }

  #ask(query: Query): Answer["found"] | undefined {
    if (Object.values(query).some((part) => String(part).length > MAX_QUERY_NAME_LENGTH)) {
      throw new Error(`a name is limited to ${MAX_QUERY_NAME_LENGTH} characters`);
    }
    // One restart must never cause another.
    const ignoresRestarts = this.#restartsTask && (query.kind === "service" || query.kind === "services");
    const value = this.#lookUp(ignoresRestarts ? { ...query, ignoreRestarts: true } : query);
    if (value === undefined || !("found" in value)) return undefined;
    if (!value.denied) return value.found;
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
export function render(source: string, settings: Settings, context: RenderContext): Rendering {
  const recorder = new Recorder(context, settings.ChangeMode === "restart");
  let outcome: RenderOutcome;
  try {
    outcome = { status: "rendered", output: execute(source, settings, recorder.sources()) };
  } catch (error) {
    outcome = { status: "failed", reason: messageOf(error) };
  }
  // With placeholders for data, neither the output nor an error means anything.
  if (recorder.unfetched) outcome = { status: "unfetched" };
  else if (recorder.missing.size > 0) outcome = { status: "missing", missing: [...recorder.missing] };
  return { outcome, dependencies: [...recorder.dependencies.values()] };
}
