import type { Command } from "commander";
import { definePolicy } from "./acl/policy.ts";
import { defineBootstrap, defineToken } from "./acl/token.ts";

export function define(command: Command): void {
  defineBootstrap(command);
  definePolicy(command.command("policy").description("Manage policies"));
  defineToken(command.command("token").description("Manage tokens"));
}
