import type { Command } from "commander";
import { defineAuthMethod } from "./acl/auth-method.ts";
import { defineBindingRule } from "./acl/binding-rule.ts";
import { definePolicy } from "./acl/policy.ts";
import { defineRole } from "./acl/role.ts";
import { defineBootstrap, defineToken } from "./acl/token.ts";

export function define(command: Command): void {
  defineBootstrap(command);
  definePolicy(command.command("policy").description("Manage policies"));
  defineToken(command.command("token").description("Manage tokens"));
  defineRole(command.command("role").description("Manage roles, which are named sets of policies"));
  defineAuthMethod(command.command("auth-method").description("Manage the identity providers that may log in"));
  defineBindingRule(command.command("binding-rule").description("Manage what a login is granted"));
}
