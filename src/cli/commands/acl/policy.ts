import type { Command } from "commander";
import type { PolicyStub } from "../../../model/replies/acl.ts";
import type { ListsOf, Path } from "../../../model/replies/paths.ts";
import { pathTo } from "../../../model/replies/paths.ts";
import { Api } from "../../client/api.ts";
import { type ClientOptions, present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { readText } from "../../files/input.ts";
import { print } from "../../terminal/print.ts";
import { printFields, printHeading, printTable } from "../../terminal/table.ts";

interface ApplyOptions extends ClientOptions {
  description?: string;
  job?: string;
  group?: string;
  task?: string;
}

function attachmentOf({ JobACL }: PolicyStub): string {
  return JobACL
    ? [JobACL.Namespace, JobACL.JobID || "every job", JobACL.Group, JobACL.Task].filter(Boolean).join(" > ")
    : "";
}

async function apply(Name: string, file: string, options: ApplyOptions, command: Command): Promise<void> {
  // NOMAD_NAMESPACE is set for other reasons, and must not hand the policy to every task in that namespace.
  const Namespace = command.getOptionValueSource("namespace") === "cli" ? options.namespace : undefined;
  if (options.job && !Namespace) throw new Failure("To attach a policy to a job, give --namespace too.");
  const JobACL = { Namespace, JobID: options.job, Group: options.group, Task: options.task };
  const api = new Api(options);
  const route = pathTo("/v1/acl/policy/:name", Name);
  await api.put(route, { Description: options.description, Rules: await readText(file), JobACL });
  present(options, await api.get(route), (saved) => {
    print(`Policy "${Name}" is saved`, saved.JobACL ? `, and attached to ${attachmentOf(saved)}.` : ".");
  });
}

async function list(route: Path<ListsOf<PolicyStub>>, options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list(route), (policies) => {
    printTable(policies, {
      Name: (policy) => policy.Name,
      Description: (policy) => policy.Description,
      "Attached to": attachmentOf,
    });
  });
}

async function info(name: string, options: ClientOptions): Promise<void> {
  present(options, await new Api(options).get(pathTo("/v1/acl/policy/:name", name)), (policy) => {
    printFields({ Name: policy.Name, Description: policy.Description, "Attached to": attachmentOf(policy) });
    printHeading("Rules");
    for (const line of policy.Rules.trim().split(/\r?\n/)) print(line.replaceAll("\t", "  "));
  });
}

async function remove(Name: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const route = pathTo("/v1/acl/policy/:name", Name);
  // The API takes an unknown name in silence, and a mistyped one would leave the policy in force.
  await api.get(route);
  await api.delete(route);
  present(options, { Name }, () => print(`Policy "${Name}" is deleted.`));
}

export function definePolicy(command: Command): void {
  const examples = ["acl policy apply deploy deploy.hcl", "acl policy apply --namespace prod --job web db db.hcl"];
  const summary = "Create or replace a policy; with --namespace, attach it to that namespace's tasks";
  subcommand(command, "apply <name> <file>", summary, examples)
    .option("--description <text>", "what the policy is for")
    .option("--job <id>", "attach it only to this job")
    .option("--group <name>", "attach it only to this group of the job")
    .option("--task <name>", "attach it only to this task of the group")
    .action(apply);
  subcommand(command, "list", "List the policies", ["acl policy list"]).action((options: ClientOptions) =>
    list("/v1/acl/policies", options),
  );
  subcommand(command, "self", "List the policies of the token in use", ["acl policy self"]).action(
    (options: ClientOptions) => list("/v1/acl/policy/self", options),
  );
  subcommand(command, "info <name>", "Show a policy", ["acl policy info deploy"]).action(info);
  subcommand(command, "delete <name>", "Delete a policy", ["acl policy delete deploy"]).action(remove);
}
