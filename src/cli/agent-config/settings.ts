// The words in which the tables of settings are written.
import { InvalidArgumentError } from "commander";
import { constantOf, type Entry } from "../../hcl/entries.ts";
import { HclError, locate, quote, ValueError } from "../../hcl/error.ts";
import { lineOf } from "../../hcl/source-file.ts";
import { didYouMean } from "../../hcl/suggestion.ts";
import type { Value } from "../../hcl/values/value.ts";
import { own } from "../../model/own.ts";
import type { AgentOptions } from "./options.ts";

/** What the files have said so far. A later setting replaces an earlier one. */
export interface Reading {
  readonly options: Partial<AgentOptions>;
  /** One line for each setting that is not used. */
  readonly notes: string[];
  /** By path, the settings with which the agent must not start. */
  readonly refusals: Map<string, string>;
}

/** An entry of a file, with its full name, such as `client.reserved.cpu`. */
export interface Written extends Entry {
  readonly path: string;
}

export type Setting = (written: Written, reading: Reading) => void;
export type Settings = Readonly<Record<string, Setting>>;

/** Throws a `ValueError`, or a flag's own error, for a wrong value. */
export type Convert<Result> = (value: Value) => Result;

function placeOf({ at }: Entry): string {
  return `${at.file.name}:${lineOf(at)}`;
}

export function read<Result>({ at, path, content }: Written, convert: Convert<Result>): Result {
  if (Array.isArray(content)) throw new HclError(at, `${path} takes a value, and not a block.`);
  const converted = (): Result => {
    try {
      return convert(constantOf(content));
    } catch (error) {
      throw error instanceof InvalidArgumentError ? new ValueError(error.message) : error;
    }
  };
  return locate(content.at, converted, `${path}: `);
}

export function inside({ at, path, content }: Written): Written[] {
  if (!Array.isArray(content) && content.kind === "tuple" && content.items.length === 0) return [];
  if (!Array.isArray(content)) throw new HclError(at, `${path} is a block. Put its settings in braces.`);
  return content.map((entry) => {
    const name = /^[\w.-]+$/.test(entry.name) ? entry.name : quote(entry.name);
    return { ...entry, path: path === "" ? name : `${path}.${name}` };
  });
}

/** Sets one option, or with `undefined` leaves its default. */
export function option<Key extends keyof AgentOptions>(
  key: Key,
  convert: Convert<Partial<AgentOptions>[Key]>,
): Setting {
  return (written, { options }) => {
    options[key] = read(written, convert);
  };
}

/** Does anything else with a value. */
export function using<Result>(
  convert: Convert<Result>,
  use: (result: Result, options: Partial<AgentOptions>) => void,
): Setting {
  return (written, { options }) => use(read(written, convert), options);
}

/** Names the setting in the agent's log. */
export function unused(why: string): Setting {
  return (written, { notes }) => void notes.push(`${placeOf(written)}: ${written.path} is not used. ${why}`);
}

/** Several settings that are not used for the same reason. */
export function allUnused(names: readonly string[], why: string): Settings {
  return Object.fromEntries(names.map((name) => [name, unused(why)]));
}

/** The agent does not start with a value for which `objection` gives a sentence, unless a later file replaces it. */
export function refusedIf(objection: Convert<string | null>): Setting {
  return (written, { refusals }) => {
    const why = read(written, objection);
    if (why === null) refusals.delete(written.path);
    else refusals.set(written.path, `${placeOf(written)}: ${written.path} cannot be honoured. ${why}`);
  };
}

/** A restriction that Drover lacks. To pass over it would let jobs do what the operator has forbidden. */
export function restriction(why: string): Setting {
  const restricts = (value: Value): boolean =>
    Array.isArray(value) ? value.length > 0 : value !== "" && value !== 0 && value !== false;
  return refusedIf((value) => (restricts(value) ? `${why} Remove it to run without that restriction.` : null));
}

export function block(settings: Settings): Setting {
  return (written, reading) => {
    for (const entry of inside(written)) {
      const setting = own(settings, entry.name);
      if (setting) setting(entry, reading);
      else unused(`Drover has no such setting.${didYouMean(entry.name, Object.keys(settings))}`)(entry, reading);
    }
  };
}

/** Blocks such as `host_volume "NAME" { ... }`, and maps. `setting` is given each one, whose name is its label. */
export function each(setting: Setting): Setting {
  return (written, reading) => {
    for (const entry of inside(written)) setting(entry, reading);
  };
}

/** The values of a block that make sense only together. Its other settings are named as not used. */
export function fieldsOf<Fields>(
  written: Written,
  reading: Reading,
  converters: { readonly [Name in keyof Fields]: Convert<Fields[Name]> },
  others: Settings = {},
): Partial<Fields> {
  const fields: Partial<Fields> = {};
  const settings: Record<string, Setting> = { ...others };
  for (const name in converters) {
    settings[name] = (entry): void => {
      fields[name] = read(entry, converters[name]);
    };
  }
  block(settings)(written, reading);
  return fields;
}
