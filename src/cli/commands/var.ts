import { type Command, Option } from "commander";
import type { TextMap } from "../../model/replies/fields.ts";
import type { VariableConflict, VariableReply, VariableStub } from "../../model/replies/variable.ts";
import { Api, ApiFailure } from "../client/api.ts";
import { type ClientOptions, present, subcommand } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { readText } from "../files/input.ts";
import { keyValueArguments, wholeNumber } from "../option-values.ts";
import { print } from "../terminal/print.ts";
import { printFields, printHeading, printMap, printTable } from "../terminal/table.ts";
import { ago } from "../terminal/wording.ts";
import { defineLock } from "./var/lock.ts";
import { routeOf } from "./var/route.ts";

interface WriteOptions extends ClientOptions {
  force?: boolean;
  checkIndex?: number;
  breakLock?: boolean;
}

async function read(api: Api, variablePath: string): Promise<VariableReply> {
  const variable = await api.find(routeOf(variablePath));
  if (!variable) throw new Failure(`There is no variable "${variablePath}". "drover var list" lists them.`);
  return variable;
}

async function explainingConflict<T>(write: Promise<T>, variablePath: string, index: number | undefined): Promise<T> {
  try {
    return await write;
  } catch (error) {
    if (!(error instanceof ApiFailure) || error.status !== 409) throw error;
    const { ModifyIndex, Lock } = JSON.parse(error.body) as VariableConflict;
    if (Lock) throw new Failure(`Variable "${variablePath}" is locked. Nothing has changed.`);
    if (index === undefined) {
      throw new Failure(
        `Variable "${variablePath}" exists. To replace all its items, add --force or --check-index ${ModifyIndex}.`,
      );
    }
    throw new Failure(
      `Variable "${variablePath}" is at index ${ModifyIndex}, not ${index}. Read it again; nothing has changed.`,
    );
  }
}

async function list(prefix: string | undefined, options: ClientOptions): Promise<void> {
  present(options, await new Api(options).list("/v1/vars", { prefix }), (variables) => {
    const columns = {
      Path: (variable: VariableStub) => variable.Path,
      Namespace: (variable: VariableStub) => (options.namespace === "*" ? variable.Namespace : ""),
      Changed: (variable: VariableStub) => ago(variable.ModifyTime),
    };
    printTable(variables, columns, "No variables.");
  });
}

async function get(variablePath: string, options: ClientOptions & { item?: string }): Promise<void> {
  const variable = await read(new Api(options), variablePath);
  if (options.item !== undefined) {
    const items = new Map(Object.entries(variable.Items));
    const value = items.get(options.item);
    if (value === undefined)
      throw new Failure(`There is no item "${options.item}". It has: ${[...items.keys()].join(", ")}.`);
    // Exactly the stored bytes for a pipe, and a whole line for a terminal.
    return present(options, value, () => process.stdout.write(process.stdout.isTTY ? `${value}\n` : value));
  }
  present(options, variable, () => {
    printFields({
      Path: variable.Path,
      Namespace: variable.Namespace,
      Changed: ago(variable.ModifyTime),
      "Check index": variable.ModifyIndex,
      ...(variable.Lock && { Locked: `TTL ${variable.Lock.TTL}, delay ${variable.Lock.LockDelay}` }),
    });
    printHeading("Items");
    printMap(variable.Items);
  });
}

/** The file that an argument refers to: `@FILE`, or `-` for standard input. */
function referredFile(arg: string | undefined): string | undefined {
  if (arg === "-") return arg;
  return arg?.startsWith("@") ? arg.slice(1) : undefined;
}

async function readItems(args: string[]): Promise<TextMap> {
  const items = new Map(Object.entries(keyValueArguments(args)));
  for (const [key, value] of items) {
    const file = referredFile(value);
    if (file !== undefined) items.set(key, await readText(file));
  }
  return Object.fromEntries(items);
}

async function put(args: string[], options: WriteOptions): Promise<void> {
  const rest = [...args];
  const typedPath = referredFile(rest[0]) === undefined ? rest.shift() : undefined;
  const file = referredFile(rest[0]);
  const specification =
    file === undefined ? {} : await (await import("../files/specification-files.ts")).readVariableFile(file);
  const Items = { ...specification.Items, ...(await readItems(rest.slice(file === undefined ? 0 : 1))) };
  const variablePath = typedPath ?? specification.Path ?? "";
  const route = routeOf(variablePath);
  if (Object.keys(Items).length === 0) throw new Failure("Give at least one item, as KEY=VALUE.");

  const api = new Api({ ...options, namespace: options.namespace || specification.Namespace });
  const cas = options.force ? undefined : (options.checkIndex ?? specification.ModifyIndex ?? 0);
  const saved = await explainingConflict(
    api.put(route, { Items, Lock: specification.Lock }, { cas }),
    variablePath,
    cas || undefined,
  );
  present(options, saved, () => print(`Variable "${saved.Path}" is saved, at index ${saved.ModifyIndex}.`));
}

async function purge(variablePath: string, options: WriteOptions): Promise<void> {
  const write = new Api(options).delete(routeOf(variablePath), {
    cas: options.checkIndex,
    break_lock: options.breakLock,
  });
  await explainingConflict(write, variablePath, options.checkIndex);
  present(options, { Path: variablePath }, () => print(`Variable "${variablePath}" is deleted.`));
}

export function define(command: Command): void {
  const checkIndex: [string, string] = ["--check-index <index>", "only if the variable is still at this index"];
  subcommand(command, "list [prefix]", "List the variables' paths", ["var list nomad/jobs"]).action(list);
  subcommand(command, "get <path>", "Show a variable", ["var get nomad/jobs/web", "var get --item key nomad/jobs/web"])
    .option("--item <key>", "print only this item's value")
    .action(get);
  const examples = [
    "var put nomad/jobs/web user=app key=@server.key",
    "var put --force db password=- < secret",
    "var put @web.hcl",
  ];
  subcommand(command, "put <arguments...>", "Create a variable, or replace all its items", examples)
    .usage("[options] [path] [@specification] [key=value | key=@file | key=-]...")
    .addOption(new Option("--force", "replace it if it exists").conflicts("checkIndex"))
    .option(...checkIndex, wholeNumber)
    .action(put);
  subcommand(command, "purge <path>", "Delete a variable", ["var purge nomad/jobs/web"])
    .alias("delete")
    .option(...checkIndex, wholeNumber)
    .option("--break-lock", "even if it is locked; its holder learns of that only at its next renewal")
    .action(purge);
  defineLock(command);
}
