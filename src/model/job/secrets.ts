import type { Constraint, Task } from "./job.ts";

/** Any other provider is a plugin on the node. */
export const BUILT_IN_SECRET_PROVIDERS: readonly string[] = ["nomad", "vault"];

const REFERENCE = /\$\{(secret\.[^${}]*)\}/g;

/** The attribute of a node that has the provider. */
export function providerAttribute(provider: string): string {
  return `plugins.secrets.${provider}.version`;
}

/** They also keep the task from an agent that is too old to know of secrets. */
export function providerConstraints({ Secrets = [] }: Task): Constraint[] {
  const providers = new Set(Secrets.map(({ Provider }) => Provider));
  return [...providers].map((name) => ({
    LTarget: `\${attr.${providerAttribute(name)}}`,
    Operand: "is_set",
    RTarget: "",
  }));
}

/** The names, such as `secret.db.password`, that the texts of a JSON value refer to. */
export function secretsNamedIn(value: unknown): string[] {
  if (typeof value === "string") return Array.from(value.matchAll(REFERENCE), ([, name = ""]) => name);
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]) => [...secretsNamedIn(key), ...secretsNamedIn(item)]);
}

/** Those that the task's start needs, and those of its services. A template's text is not interpolated. */
export function secretsUsedBy(task: Task): string[] {
  const { Env, Meta, Artifacts, Services, VolumeMounts } = task;
  // In a driver's options, `$${` is an escape.
  const config = JSON.stringify(task.Config).replaceAll("$${", "");
  const templatePaths = task.Templates.map(({ SourcePath, DestPath }) => [SourcePath, DestPath]);
  return [
    ...new Set(secretsNamedIn([config, Object.values(Env), Meta, Artifacts, Services, VolumeMounts, templatePaths])),
  ];
}

/** Takes `secret.NAME.KEY` apart. A key may have dots of its own. */
export function partsOfReference(reference: string): { name: string; key: string } {
  const [, name = "", ...key] = reference.split(".");
  return { name, key: key.join(".") };
}
