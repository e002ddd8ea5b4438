/** A fault in a template, with where it is. It ends up in a task event, so it names types, never values. */
export class TemplateError extends Error {
  readonly reason: string;

  constructor(source: string, offset: number, reason: string) {
    const lines = source.slice(0, offset).split("\n");
    const column = (lines.at(-1)?.length ?? 0) + 1;
    super(`line ${lines.length}, column ${column}: ${reason}`);
    this.name = "TemplateError";
    this.reason = reason;
  }
}

/** Gives a position to whatever `work` throws without one. */
export function located<T>(source: string, offset: number, work: () => T, context = ""): T {
  try {
    return work();
  } catch (error) {
    if (error instanceof TemplateError || !(error instanceof Error)) throw error;
    throw new TemplateError(source, offset, context + error.message);
  }
}
