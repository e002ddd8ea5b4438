import { Failure } from "../failure.ts";

/** Asks each question in turn on the terminal, which shows nothing of the answers. */
export async function askHidden(questions: readonly string[]): Promise<string[]> {
  const { createInterface } = await import("node:readline");
  // With no output to echo to. Echo is off from here on, before anybody is asked to type.
  const reader = createInterface({ input: process.stdin, terminal: true, historySize: 0 });
  reader.on("SIGCONT", () => reader.resume());
  const lines = reader[Symbol.asyncIterator]();
  const answers: string[] = [];
  try {
    for (const question of questions) {
      process.stderr.write(`${question} `);
      const { value, done } = await lines.next();
      process.stderr.write("\n");
      if (done) throw new Failure("Cancelled. Nothing has changed.");
      answers.push(value);
    }
    return answers;
  } finally {
    reader.close();
  }
}
