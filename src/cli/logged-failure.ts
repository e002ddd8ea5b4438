import { CommanderError } from "commander";
import { logAt, logsJson } from "../agent/log.ts";
import { messageOf } from "../model/error-message.ts";

/** Runs the server or the agent. Where its log is JSON, the error that ends it is a line of that log too. */
export async function withLoggedFailure(run: () => Promise<void>): Promise<void> {
  try {
    await run();
  } catch (error) {
    if (!logsJson()) throw error;
    logAt("error", messageOf(error));
    // Commander's errors are those that have been printed already.
    throw new CommanderError(1, "drover.logged", messageOf(error));
  }
}
