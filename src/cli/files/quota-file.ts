// A quota's file. In JSON it is the API's own body. In HCL its blocks and keys have other names.

import { parseDocument } from "../../hcl/parse-document.ts";
import { isMap } from "../../model/job/blocks/fields.ts";
import { BYTES_PER_MB } from "../../model/units.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "./input.ts";

type Fields = Record<string, unknown>;

/** The API's key for one of a block's, and how its value is converted. */
type Conversion = readonly [key: string, convert?: (value: unknown) => unknown];
type Conversions = ReadonlyMap<string, Conversion>;

const SIZE = /^(-?\d+(?:\.\d+)?) *(?:([kmgt])(i?)b)?$/i;

/** Megabytes, or a text with a unit, such as "2 GiB". The server refuses what is neither. */
function megabytes(written: unknown): unknown {
  const [, number, prefix, binary] = (typeof written === "string" && SIZE.exec(written)) || [];
  if (number === undefined) return written;
  if (prefix === undefined) return Number(number);
  const bytes = Number(number) * (binary ? 1024 : 1000) ** ("kmgt".indexOf(prefix.toLowerCase()) + 1);
  // Rounding down could turn a limit into none.
  return Math.sign(bytes) * Math.ceil(Math.abs(bytes) / BYTES_PER_MB);
}

/** A key that is not known is passed on, for the server to refuse by name. */
function converted(block: unknown, conversions: Conversions): unknown {
  if (!isMap(block)) return block;
  const entries = Object.entries(block).map(([written, value]) => {
    const [key = written, convert] = conversions.get(written) ?? [];
    return [key, convert ? convert(value) : value];
  });
  return Object.fromEntries(entries);
}

function deviceLimits(byName: unknown): unknown {
  if (!isMap(byName)) return byName;
  return Object.entries(byName).map(([Name, block]) => (isMap(block) ? { ...block, Name } : block));
}

function poolLimits(byName: unknown): unknown {
  if (!isMap(byName)) return byName;
  return Object.entries(byName).map(([NodePool, block]) =>
    isMap(block) ? converted({ ...block, NodePool }, RESOURCES) : block,
  );
}

const STORAGE: Conversions = new Map<string, Conversion>([
  ["variables", ["VariablesMB", megabytes]],
  ["host_volumes", ["HostVolumesMB", megabytes]],
]);

const RESOURCES: Conversions = new Map<string, Conversion>([
  ["memory", ["MemoryMB"]],
  ["memory_max", ["MemoryMaxMB"]],
  ["secrets", ["SecretsMB"]],
  ["device", ["Devices", deviceLimits]],
  ["storage", ["Storage", (block): unknown => converted(block, STORAGE)]],
  ["node_pool", ["NodePools", poolLimits]],
]);

const LIMIT: Conversions = new Map<string, Conversion>([
  ["region_limit", ["RegionLimit", (block): unknown => converted(block, RESOURCES)]],
  ["variables_limit", ["VariablesLimit"]],
]);

const QUOTA: Conversions = new Map<string, Conversion>([
  ["name", ["Name"]],
  ["limit", ["Limits", (block): unknown => [converted(block, LIMIT)]]],
]);

export async function readQuotaFile(file: string): Promise<Fields & { Name: string }> {
  const quota = converted(parseDocument(await readText(file), inputName(file)), QUOTA);
  if (!isMap(quota) || typeof quota.Name !== "string") throw new Failure(`${inputName(file)}: a quota needs a name.`);
  return { ...quota, Name: quota.Name };
}
