import { messageOf } from "../model/error-message.ts";

export type LogLevel = "debug" | "info" | "warn" | "error";

/** The program's name in its log, while that is JSON. */
let jsonModule: string | null = null;

export function logsJson(): boolean {
  return jsonModule !== null;
}

/** From now on each entry is one line of JSON, with the keys that Nomad's has. That holds for Node's own words too. */
export function logAsJson(module: "agent" | "server"): void {
  if (jsonModule !== null) return;
  jsonModule = module;
  process.removeAllListeners("warning");
  process.on("warning", ({ message }) => logAt("warn", message));
  process.on("uncaughtException", (error) => {
    log("unexpected error", error.stack);
    process.exit(1);
  });
}

export function logAt(level: LogLevel, message: string, cause?: unknown): void {
  const time = new Date().toISOString();
  const error = cause === undefined ? undefined : messageOf(cause);
  const entry = { "@timestamp": time, "@level": level, "@module": jsonModule, "@message": message, error };
  console.error(logsJson() ? JSON.stringify(entry) : `${time} ${message}${error === undefined ? "" : `: ${error}`}`);
}

/** Writes one line to the program's own log. */
export function log(message: string, cause?: unknown): void {
  logAt(cause === undefined ? "info" : "error", message, cause);
}
