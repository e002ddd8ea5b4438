// The server names a job's fields as its JSON does. Whoever writes HCL knows them by other words.

/** One part of a field's path, as `Tasks[0]`. */
interface Step {
  readonly field: string;
  readonly position: number | undefined;
}

/** The fields whose word in a job file is not their own name in snake case. */
const KEYWORDS = new Map(
  Object.entries({
    Affinities: "affinity",
    Audience: "aud",
    DestPath: "destination",
    DiskMB: "disk",
    DynamicPorts: "port",
    EmbeddedTmpl: "data",
    Envvars: "env",
    GetterHeaders: "headers",
    GetterMode: "mode",
    GetterOptions: "options",
    GetterSource: "source",
    Identities: "identity",
    LogConfig: "logs",
    LTarget: "attribute",
    MaxFileSizeMB: "max_file_size",
    MemoryMaxMB: "memory_max",
    MemoryMB: "memory",
    Operand: "operator",
    ParameterizedJob: "parameterized",
    PortLabel: "port",
    RelativeDest: "destination",
    ReschedulePolicy: "reschedule",
    ReservedPorts: "port",
    RestartPolicy: "restart",
    RTarget: "value",
    SecretsMB: "secrets",
    SizeMB: "size",
    SourcePath: "source",
    Spec: "cron",
    Specs: "crons",
    SpreadTarget: "target",
    TaskGroups: "group",
    TaskName: "task",
    Tasks: "task",
    Volumes: "volume",
  }),
);

/** The path that a line of a refusal or a warning begins with, and its cause. */
const FAULT = /^(\* |invalid job: )?([A-Z]\w*(?:\.\w+|\[[^\]]*\])*): (.*)$/gm;
/** A user's own text, which is left alone, or the name of a field among plain words. */
const IN_CAUSE = /"(?:[^"\\]|\\.)*"|\b(?:(?:[A-Z][a-z]+){2,}(?:MB)?|MemoryMB|CPU|Cores|Min|Max|Config|Env|Provider)\b/g;

export function isJson(source: string): boolean {
  return source.trimStart().startsWith("{");
}

export function stepsOf(path: string): Step[] {
  return Array.from(path.matchAll(/([\w-]+)(?:\[(\d+)\])?/g), ([, field = "", position]) => ({
    field,
    position: position === undefined ? undefined : Number(position),
  }));
}

export function keywordOf({ field, position }: Step): string {
  const snake = field.replace(/(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/g, "_").toLowerCase();
  return KEYWORDS.get(field) ?? (position === undefined ? snake : snake.replace(/s$/, ""));
}

function partOf(block: unknown, key: string | number): unknown {
  return typeof block === "object" && block !== null ? Reflect.get(block, key) : undefined;
}

function pathInWords(path: string, job: object): string {
  let block: unknown = job;
  const words = stepsOf(path).map((step) => {
    block = partOf(block, step.field);
    if (step.position === undefined) return keywordOf(step);
    block = partOf(block, step.position);
    const label = partOf(block, "Name") ?? partOf(block, "Label");
    return `${keywordOf(step)} ${label ? JSON.stringify(label) : step.position + 1}`;
  });
  return words.join(" › ");
}

/** Turns `TaskGroups[0].Update.MaxParallel: cause` into `group "web" › update › max_parallel: cause`, for HCL. */
export function inFileWords(message: string, source: string, job: object): string {
  if (isJson(source)) return message;
  const reword = (field: string): string => (field.startsWith('"') ? field : keywordOf({ field, position: undefined }));
  return message.replace(FAULT, (_, opening = "", path: string, cause: string) => {
    return `${opening}${pathInWords(path, job)}: ${cause.replace(IN_CAUSE, reword)}`;
  });
}
