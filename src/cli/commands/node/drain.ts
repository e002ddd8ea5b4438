import { type Command, InvalidArgumentError, Option } from "commander";
import { HOUR_NS } from "../../../model/job/duration.ts";
import type { ChosenNodes } from "../../../model/replies/node.ts";
import type { DrainPreview } from "../../../model/replies/previews.ts";
import { Api } from "../../client/api.ts";
import { present, subcommand } from "../../client/client-command.ts";
import { Failure } from "../../failure.ts";
import { durationNs, keyValues } from "../../option-values.ts";
import { DETACH, type FollowOptions } from "../../progress/follow-change.ts";
import { followDrain } from "../../progress/follow-drain.ts";
import { Progress } from "../../progress/progress.ts";
import { confirm } from "../../terminal/confirm.ts";
import { print } from "../../terminal/print.ts";
import { styled } from "../../terminal/text.ts";
import { printDrainPreview } from "../../views/previews.ts";
import { nameNodes, type Selection, type SelectionOptions, selectNodes, withSelection } from "./selection.ts";

const ROUTE = "/drover/v1/nodes/drain";

interface DrainOptions extends FollowOptions, SelectionOptions {
  disable?: boolean;
  monitor?: boolean;
  dryRun?: boolean;
  /** False for `--no-deadline`. */
  deadline?: number | false;
  force?: boolean;
  surge?: boolean;
  waitFor?: string[];
  ignoreSystem?: boolean;
  keepIneligible?: boolean;
  message?: string;
  meta?: Record<string, string>;
  yes?: boolean;
}

function kindsOfWork(text: string, earlier: string[] = []): string[] {
  const kinds = text.split(",").map((kind) => kind.trim());
  if (kinds.some((kind) => kind !== "batch" && kind !== "service")) {
    throw new InvalidArgumentError('Give "batch", "service" or "batch,service".');
  }
  return [...new Set([...earlier, ...kinds])];
}

function drainSpec({
  force,
  deadline = HOUR_NS,
  ignoreSystem = false,
  surge = false,
  waitFor = [],
}: DrainOptions): object {
  return { Deadline: force ? -1 : deadline || 0, IgnoreSystemJobs: ignoreSystem, Surge: surge, WaitFor: waitFor };
}

function drainMeta({ meta, message, disable }: DrainOptions): Record<string, string> | undefined {
  return message === undefined ? meta : { ...meta, [disable ? "cancel_message" : "message"]: message };
}

async function preview(api: Api, selection: Selection, options: DrainOptions): Promise<ChosenNodes & DrainPreview> {
  const body = { ...selection, DrainSpec: drainSpec(options), Meta: drainMeta(options), DryRun: true };
  const reply = await api.post(ROUTE, body);
  if (!("Moves" in reply)) throw new Failure("The server answered a dry run without a preview.");
  return reply;
}

async function watch(api: Api, nodeIds: string[], options: DrainOptions): Promise<void> {
  const Nodes = await followDrain(api, nodeIds, new Progress(options));
  const cancelled = Nodes.filter(({ Drain }) => Drain === "canceled");
  present(options, { Nodes }, () => {
    if (cancelled.length > 0) print(styled("yellow", `The drain of ${nameNodes({ Nodes: cancelled })} was cancelled.`));
    else
      print(
        styled("green", `Drained ${nameNodes({ Nodes })}.`),
        ' No new work comes until "node eligibility --enable".',
      );
  });
  if (cancelled.length > 0) process.exitCode = 1;
}

async function monitor(api: Api, selection: Selection, options: DrainOptions): Promise<void> {
  const chosen =
    "NodeIDs" in selection ? selection.NodeIDs : (await preview(api, selection, options)).Nodes.map(({ ID }) => ID);
  const draining = new Set((await api.list("/v1/nodes")).filter(({ Drain }) => Drain).map(({ ID }) => ID));
  const watched = chosen.filter((id) => draining.has(id));
  if (watched.length > 0) return watch(api, watched, options);
  present(options, { Nodes: [] }, () => print("No drain is under way there."));
}

async function cancel(api: Api, selection: Selection, options: DrainOptions): Promise<void> {
  const body = { ...selection, DrainSpec: null, RestoreEligibility: !options.keepIneligible, Meta: drainMeta(options) };
  const reply = await api.post(ROUTE, body);
  const ineligible = await api.list("/v1/nodes", { filter: 'SchedulingEligibility == "ineligible"' });
  const chosenIds = new Set(reply.Nodes.map(({ ID }) => ID));
  const Nodes = ineligible.filter(({ ID }) => chosenIds.has(ID));
  present(options, reply, () => {
    print(`Ended the drain of ${nameNodes(reply)}${Nodes.length === 0 ? ": eligible again" : ""}.`);
    if (Nodes.length > 0) print(`Still ineligible, until "node eligibility --enable": ${nameNodes({ Nodes })}.`);
  });
}

/** A selector can match more than its author thinks, so it is previewed, and the drain covers just what was shown. */
async function confirmed(api: Api, selection: Selection, options: DrainOptions): Promise<Selection> {
  if ("NodeIDs" in selection || options.yes) return selection;
  const planned = await preview(api, selection, options);
  if (!options.json) {
    printDrainPreview(planned, options);
    print();
  }
  await confirm(`Drain ${nameNodes(planned)}?`, options);
  return { NodeIDs: planned.Nodes.map(({ ID }) => ID) };
}

async function drain(names: string[], options: DrainOptions): Promise<void> {
  if (options.keepIneligible && !options.disable) throw new Failure("--keep-ineligible goes with --disable.");
  const api = new Api(options);
  const selection = await selectNodes(api, names, options);
  if (options.disable) return cancel(api, selection, options);
  if (options.monitor) return monitor(api, selection, options);
  if (options.dryRun) {
    return present(options, await preview(api, selection, options), (planned) => {
      print(styled("bold", `Dry run of draining ${nameNodes(planned)}. Nothing has changed.`));
      printDrainPreview(planned, options);
    });
  }

  const body = {
    ...(await confirmed(api, selection, options)),
    DrainSpec: drainSpec(options),
    Meta: drainMeta(options),
  };
  const reply = await api.post(ROUTE, body);
  if (options.detach || !options.json) present(options, reply, () => print(`Draining ${nameNodes(reply)}.`));
  if (!options.detach)
    await watch(
      api,
      reply.Nodes.map(({ ID }) => ID),
      options,
    );
}

export function defineDrain(node: Command): void {
  const examples = [
    "node drain --dry-run web-1 web-2",
    "node drain --surge web-1",
    "node drain --node-meta image=2025 --wait-for batch --deadline 4h",
    "node drain --disable web-1",
  ];
  const startsOnly = ["enable", "dryRun", "deadline", "force", "surge", "waitFor", "ignoreSystem"];
  withSelection(
    subcommand(node, "drain [node...]", "Move all work off nodes, or preview that", examples)
      .option("--enable", "start a drain (the default)")
      .option("--dry-run", "show where everything would go and what would be stranded, and change nothing")
      .option("--surge", "see each successor healthy before the old allocation stops")
      .option("--wait-for <kinds>", "let batch or service work end by itself, until the deadline", kindsOfWork)
      .option("--deadline <duration>", "when whatever is left is stopped (default: 1h)", durationNs)
      .option("--no-deadline", "wait as long as it takes")
      .addOption(new Option("--force", "stop everything at once").conflicts(["deadline", "surge", "waitFor"]))
      .option("--ignore-system", "leave system jobs running")
      .option("-m, --message <text>", "a note to keep with the drain")
      .option("--meta <key=value>", "metadata to keep with the drain; may be repeated", keyValues)
      .addOption(
        new Option("--disable", "cancel the drain, and make the node as eligible as it was before").conflicts(
          startsOnly,
        ),
      )
      .option("--keep-ineligible", "with --disable: still keep new work away")
      .addOption(
        new Option("--monitor", "only follow a drain that is under way").conflicts([
          ...startsOnly,
          "disable",
          "detach",
        ]),
      )
      .option(...DETACH)
      .option("-y, --yes", "do not ask before draining chosen nodes"),
  ).action(drain);
}
