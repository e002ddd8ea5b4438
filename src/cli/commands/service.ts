import type { Command } from "commander";
import { pathTo } from "../../model/replies/paths.ts";
import type { ServiceReply } from "../../model/replies/service.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { shortId } from "../terminal/wording.ts";

interface ListOptions extends ClientOptions {
  all?: boolean;
}

const ALL_HELP = "include the instances that their checks hide";

async function list(options: ListOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/services", { all: options.all }), (catalogues) => {
    printTable(
      catalogues.flatMap(({ Namespace, Services }) => Services.map((service) => ({ Namespace, ...service }))),
      {
        Name: (service) => service.ServiceName,
        Namespace: (service) => (options.namespace === "*" ? service.Namespace : ""),
        Tags: (service) => service.Tags.join(", "),
      },
      "No services.",
    );
  });
}

async function info(name: string, options: ListOptions): Promise<void> {
  const api = new Api(options);
  const find = (all?: boolean): Promise<ServiceReply[]> => api.list(pathTo("/v1/service/:name", name), { all });
  const instances = await find(options.all);
  if (instances.length === 0) {
    const hasHidden = (await find(true)).length > 0;
    if (hasHidden) throw new Failure(`No instance of "${name}" passes its checks. Add --all to see them.`);
    throw new Failure(`No service is named "${name}". "drover service list" lists them.`);
  }
  present(options, instances, () => {
    printTable(instances, {
      Address: ({ Address, Port }) => `${Address.includes(":") ? `[${Address}]` : Address}:${Port}`,
      Job: (instance) => instance.JobID,
      Allocation: (instance) => shortId(instance.AllocID, options),
      Datacenter: (instance) => instance.Datacenter,
      Checks: (instance) => (instance.Healthy ? "" : "not passing"),
      Tags: (instance) => instance.Tags.join(", "),
    });
  });
}

async function remove(name: string, id: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(pathTo("/v1/service/:name/:id", name, id));
  present(options, { ID: id }, () => print("The instance is removed, until its allocation next reports a change."));
}

export function define(command: Command): void {
  subcommand(command, "list", "List the registered services", ["service list"]).option("--all", ALL_HELP).action(list);
  subcommand(command, "info <name>", "List a service's addresses", ["service info web"])
    .option("--all", ALL_HELP)
    .action(info);
  const examples = ["service delete web $(drover service info --json web | jq -r '.[0].ID')"];
  subcommand(command, "delete <name> <id>", "Take one instance out of the catalogue", examples).action(remove);
}
