import type { Command } from "commander";
import { Api, path } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import type { ServiceRegistration } from "../client/shapes.ts";
import { Failure } from "../failure.ts";
import { print } from "../terminal/print.ts";
import { printTable } from "../terminal/table.ts";
import { shortId } from "../terminal/wording.ts";

interface Catalogue {
  Namespace: string;
  Services: { ServiceName: string; Tags: string[] | null }[];
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list<Catalogue>("/v1/services"), (catalogues) => {
    printTable(
      catalogues.flatMap(({ Namespace, Services }) => Services.map((service) => ({ Namespace, ...service }))),
      {
        Name: (service) => service.ServiceName,
        Namespace: (service) => (options.namespace === "*" ? service.Namespace : ""),
        Tags: (service) => service.Tags?.join(", ") ?? "",
      },
      "No services.",
    );
  });
}

async function info(name: string, options: ClientOptions): Promise<void> {
  const instances = await new Api(options).list<ServiceRegistration>(path`/v1/service/${name}`);
  if (instances.length === 0) throw new Failure(`No service is named "${name}". "drover service list" lists them.`);
  present(options, instances, () => {
    printTable(instances, {
      Address: ({ Address, Port }) => `${Address.includes(":") ? `[${Address}]` : Address}:${Port}`,
      Job: (instance) => instance.JobID,
      Allocation: (instance) => shortId(instance.AllocID, options),
      Datacenter: (instance) => instance.Datacenter,
      Tags: (instance) => instance.Tags?.join(", ") ?? "",
    });
  });
}

async function remove(name: string, id: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(path`/v1/service/${name}/${id}`);
  present(options, { ID: id }, () => print("The instance is removed, until its allocation next reports a change."));
}

export function define(command: Command): void {
  subcommand(command, "list", "List the registered services", ["service list"]).action(list);
  subcommand(command, "info <name>", "List a service's addresses", ["service info web"]).action(info);
  const examples = ["service delete web $(drover service info --json web | jq -r '.[0].ID')"];
  subcommand(command, "delete <name> <id>", "Take one instance out of the catalogue", examples).action(remove);
}
