export const SECOND = 1e9;

type Fields = Record<string, unknown>;

/** Extra fields for each level of a one-task job. */
export interface Parts {
  job?: Fields;
  group?: Fields;
  task?: Fields;
}

export const TASK = { Name: "main", Driver: "raw_exec", Config: { command: "/bin/true" } };

/** A job as a person writes it in JSON, with no defaults. */
export function writtenJob({ job, group, task }: Parts = {}) {
  return { ID: "app", TaskGroups: [{ Name: "web", Tasks: [{ ...TASK, ...task }], ...group }], ...job };
}
