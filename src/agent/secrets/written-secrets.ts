// Nothing marks a secret that is written in a job, so its name or its place has to tell.
import type { Job, Task } from "../../model/job/job.ts";

const SECRET_WORD =
  /(pass(word|wd|phrase)?|pwd|secret|token|key|credential|auth(orization)?|dsn|cookie|salt|webhook|sig(nature)?)s?(?![a-z])/;
/** Such a name says where something is, or is one that the shell or the agent gives. */
const PLACE = /[_.-](dir|file|path|sock|host|port|addr)$|^(old)?pwd$|^nomad_(?!meta|token)/;
/** Such a name only describes a secret, or says where to sign in. A webhook's URL, though, is the secret itself. */
const DESCRIPTION =
  /[_.-](type|mode|method|provider|name|domain|prefix|ttl|timeout|length|enabled)$|(auth|token)[_.-](ur[il]|endpoint)$/;
/** A switch, or a reference to a value that is elsewhere. */
const NO_SECRET = /^([Tt]rue|[Ff]alse|yes|no|on|off|\d?|\$[A-Z_]+)$|^\$[{(]|^\{\{/;
/** What comes before the value in `name=value`, in `--name value`, and in YAML or JSON. */
const ASSIGNMENTS = [
  /(?<![\w.-])([\w.-]+)[ \t]*=[ \t]*/g,
  /(?<!\S)--([\w.-]+) /g,
  /(?:^[ \t]*|")([\w.-]+)(?:":|: )[ \t]*/gm,
];
const VALUE = /^(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"'&;,]+))/;
const URL_PASSWORD = /:\/\/[^\s:/@]*:([^\s/@]+)@/g;
const SCHEME = /^(?:Basic|Bearer|Token) +/i;
const IN_SECRETS_FOLDER = /^(\$\{NOMAD_SECRETS_DIR\}|\.?\/?secrets)\//;

function namesSecret(name: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toLowerCase();
  return SECRET_WORD.test(words) && !PLACE.test(words) && !DESCRIPTION.test(words);
}

function* secretsAssignedIn(text: string, pattern: RegExp): Generator<string> {
  let readUntil = 0;
  for (const { 0: start, 1: name = "", index } of text.matchAll(pattern)) {
    if (index < readUntil || !namesSecret(name)) continue;
    const value =
      VALUE.exec(text.slice(index + start.length))
        ?.slice(1)
        .join("") ?? "";
    readUntil = index + start.length + value.length;
    if (!NO_SECRET.test(value)) yield value;
  }
}

export function urlPasswordsIn(text: string): string[] {
  return Array.from(text.matchAll(URL_PASSWORD), ([, password = ""]) => password);
}

/** The passwords of its URLs, and what it assigns to the name of a secret. */
export function secretsInText(text: string): string[] {
  return [...urlPasswordsIn(text), ...ASSIGNMENTS.flatMap((pattern) => [...secretsAssignedIn(text, pattern)])];
}

function secretsInSetting(value: unknown, name = ""): string[] {
  if (typeof value === "string") {
    return namesSecret(name) && !NO_SECRET.test(value) ? [value.replace(SCHEME, "")] : secretsInText(value);
  }
  if (typeof value !== "object" || value === null) return [];
  if (!Array.isArray(value)) return Object.entries(value).flatMap(([key, item]) => secretsInSetting(item, key));
  // An option and its value may be two arguments.
  return value.flatMap((item, position) => {
    const option = /^--([\w.-]+)$/.exec(String(value[position - 1]))?.[1];
    return secretsInSetting(item, option ?? name);
  });
}

/** `env` is all of the task's environment, so it also has its metadata, and what its templates and its node add. */
export function secretsWrittenFor({ Payload }: Job, task: Task, env: Readonly<Record<string, string>>): string[] {
  const inTemplates = task.Templates.flatMap(({ EmbeddedTmpl: text, DestPath, Envvars }) => {
    const isSecretFile = IN_SECRETS_FOLDER.test(DestPath) && !Envvars && !text.includes("{{");
    return isSecretFile ? [text] : secretsInText(text);
  });
  const payload = Payload ? [Buffer.from(Payload, "base64").toString()] : [];
  return [...secretsInSetting([env, task.Config, task.Artifacts, task.Secrets]), ...inTemplates, ...payload];
}
