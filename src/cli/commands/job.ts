import type { Command } from "commander";
import { defineAction } from "./job/action.ts";
import { defineChanges } from "./job/change.ts";
import { defineLaunches } from "./job/launch.ts";
import { defineReads } from "./job/read.ts";
import { defineRestart } from "./job/restart.ts";
import { defineRetry } from "./job/retry.ts";
import { defineSubmissions } from "./job/submit.ts";
import { defineTags } from "./job/tag.ts";

export function define(command: Command): void {
  defineSubmissions(command);
  defineReads(command);
  defineChanges(command);
  defineRestart(command);
  defineLaunches(command);
  defineRetry(command);
  defineTags(command);
  defineAction(command);
}
