import type { Command } from "commander";
import { defineDrain } from "./node/drain.ts";
import { defineEligibility } from "./node/eligibility.ts";
import { defineHold } from "./node/hold.ts";
import { defineJoinToken } from "./node/join-token.ts";
import { defineMeta } from "./node/meta.ts";
import { definePool } from "./node/pool.ts";
import { defineReset } from "./node/reset.ts";
import { defineStatus } from "./node/status.ts";

export function define(command: Command): void {
  command.addHelpText("after", "\nName a node by its name, or by the start of its id.");
  defineStatus(command);
  defineEligibility(command);
  defineDrain(command);
  defineHold(command);
  defineJoinToken(command);
  defineReset(command);
  defineMeta(command.command("meta").description("Read and change a node's metadata"));
  definePool(command.command("pool").description("Manage node pools"));
}
