import { writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { pathTo } from "../../model/replies/paths.ts";
import type { QuotaAmountsReply, QuotaLimitReply, QuotaReply, QuotaUsageReply } from "../../model/replies/quota.ts";
import { Api } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { findNamed } from "../client/lookup.ts";
import { Failure } from "../failure.ts";
import { print, printJson } from "../terminal/print.ts";
import { printFields, printHeading, printTable } from "../terminal/table.ts";
import { styled, type Text } from "../terminal/text.ts";

const EXAMPLE_HCL = `name        = "default-quota"
description = "What one team may use"

limit {
  # 0, or leaving a line out, is no limit. -1 forbids any use.
  region_limit {
    cpu        = 2500 # MHz
    cores      = 0
    memory     = 2048 # MB
    memory_max = 4096

    storage {
      variables = 10 # MB
    }

    # device "nvidia/gpu" {
    #   count = 2 # Here 0 forbids any use.
    # }

    # node_pool "gpu" {
    #   memory = 1024
    # }
  }
}
`;

const EXAMPLE_JSON = {
  Name: "default-quota",
  Description: "What one team may use",
  Limits: [{ RegionLimit: { CPU: 2500, Cores: 0, MemoryMB: 2048, MemoryMaxMB: 4096, Storage: { VariablesMB: 10 } } }],
};

const AMOUNTS: readonly (readonly [Exclude<keyof QuotaAmountsReply, "Devices">, label: string])[] = [
  ["CPU", "cpu (MHz)"],
  ["Cores", "cores"],
  ["MemoryMB", "memory (MB)"],
  ["MemoryMaxMB", "memory_max (MB)"],
  ["SecretsMB", "secrets (MB)"],
];

interface UsageRow {
  readonly label: string;
  readonly pool: string;
  readonly used: number;
  readonly limit: number;
}

async function init(typed: string | undefined, { json }: { json?: boolean }): Promise<void> {
  const file = typed ?? (json ? "spec.json" : "spec.hcl");
  try {
    await writeFile(file, json ? `${JSON.stringify(EXAMPLE_JSON, null, 2)}\n` : EXAMPLE_HCL, { flag: "wx" });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw new Failure(`Cannot write ${file}: ${code === "EEXIST" ? "it exists already" : message}.`);
  }
  print(`An example is in ${file}.`);
}

async function apply(file: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const quota = await (await import("../files/quota-file.ts")).readQuotaFile(file);
  await api.put("/v1/quota", quota);
  present(options, await api.get(pathTo("/v1/quota/:name", quota.Name)), () =>
    print(`Quota "${quota.Name}" is saved.`),
  );
}

async function list(options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/quotas"), (quotas) => {
    printTable(quotas, { Name: (quota) => quota.Name, Description: (quota) => quota.Description }, "No quotas.");
  });
}

/** As `nomad quota inspect` has it. */
interface Inspection {
  readonly Spec: QuotaReply;
  readonly Usages: Readonly<Record<string, QuotaUsageReply>>;
}

async function inspect(api: Api, typed: string): Promise<Inspection> {
  const Spec = await findNamed(api, "quota", "/v1/quotas", typed);
  const usage = await api.get(pathTo("/v1/quota/usage/:name", Spec.Name));
  return { Spec, Usages: Object.fromEntries(Spec.Limits.map(({ Region }) => [Region, usage])) };
}

function usageRows({ RegionLimit: limits }: QuotaLimitReply, usage: QuotaLimitReply | undefined): UsageRow[] {
  const used = usage?.RegionLimit;
  const rowsOf = (pool: string, limit: QuotaAmountsReply, inUse: QuotaAmountsReply | undefined): UsageRow[] => [
    ...AMOUNTS.map(([key, label]) => ({ label, pool, used: inUse?.[key] ?? 0, limit: limit[key] })),
    ...(limit.Devices ?? []).map(({ Name, Count }) => {
      const used = inUse?.Devices?.find((device) => device.Name === Name)?.Count ?? 0;
      return { label: `device ${Name}`, pool, used, limit: Count === 0 ? -1 : Count };
    }),
  ];
  const ofPools = (limits.NodePools ?? []).flatMap((limit) => {
    const inUse = used?.NodePools?.find(({ NodePool }) => NodePool === limit.NodePool);
    return rowsOf(limit.NodePool, limit, inUse).filter((row) => row.limit !== 0);
  });
  const variables = { used: used?.Storage.VariablesMB ?? 0, limit: limits.Storage.VariablesMB };
  const volumes = { used: used?.Storage.HostVolumesMB ?? 0, limit: limits.Storage.HostVolumesMB };
  const storage = [
    { label: "variables (MB)", pool: "", ...variables },
    { label: "host_volumes (MB)", pool: "", ...volumes },
  ];
  return [...rowsOf("", limits, used), ...storage, ...ofPools];
}

function limitText({ limit }: UsageRow): Text {
  if (limit === 0) return styled("dim", "unlimited");
  return limit < 0 ? "forbidden" : String(limit);
}

async function status(typed: string, options: ClientOptions): Promise<void> {
  const api = new Api(options);
  const inspection = await inspect(api, typed);
  const namespaces = (await api.list("/v1/namespaces")).filter(({ Quota }) => Quota === inspection.Spec.Name);
  present(options, inspection, ({ Spec, Usages }) => {
    const names = namespaces.map(({ Name }) => Name).join(", ");
    printFields({ Name: Spec.Name, Description: Spec.Description, Namespaces: names || "none" });
    printHeading("Usage");
    printTable(
      Spec.Limits.flatMap((limit) => usageRows(limit, Usages[limit.Region]?.Used[limit.Hash])),
      {
        Resource: (row) => row.label,
        "Node pool": (row) => row.pool,
        Used: (row) => String(row.used),
        Limit: limitText,
      },
    );
  });
}

async function remove(name: string, options: ClientOptions): Promise<void> {
  await new Api(options).delete(pathTo("/v1/quota/:name", name));
  present(options, { Name: name }, () => print(`Quota "${name}" is deleted.`));
}

export function define(command: Command): void {
  command
    .command("init [file]")
    .description("Write an example of a quota, to spec.hcl by default")
    .option("--json", "write JSON, to spec.json by default")
    .addHelpText("after", "\nExamples:\n  drover quota init team.hcl")
    .action(init);
  subcommand(command, "apply <file>", "Create or change a quota", ["quota apply spec.hcl"]).action(apply);
  subcommand(command, "list", "List the quotas", ["quota list"]).action(list);
  subcommand(command, "status <name>", "Show a quota's limits and usage", ["quota status team"]).action(status);
  subcommand(command, "inspect <name>", "Print a quota and its usage as JSON", ["quota inspect team"]).action(
    async (typed: string, options: ClientOptions) => printJson(await inspect(new Api(options), typed)),
  );
  subcommand(command, "delete <name>", "Delete a quota that no namespace names", ["quota delete team"]).action(remove);
}
