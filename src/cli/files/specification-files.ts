// Nomad's small specification files. In HCL their keys are in snake case; in JSON they are the API's own.

import { parseDocument } from "../../hcl/parse-document.ts";
import type { NamespaceReply, NodePoolReply } from "../../model/replies/configuration.ts";
import type { VariableReply } from "../../model/replies/variable.ts";
import { Failure } from "../failure.ts";
import { inputName, readText } from "./input.ts";

type Fields = Record<string, unknown>;

const IRREGULAR_KEYS = new Map([
  ["scheduler_config", "SchedulerConfiguration"],
  ["batch_queue", "BatchQueueConfig"],
  ["node_pool_config", "NodePoolConfiguration"],
  ["node_identity_ttl", "NodeIdentityTTL"],
  ["id", "ID"],
  ["ttl", "TTL"],
  ["vault", "VaultConfiguration"],
  ["consul", "ConsulConfiguration"],
]);
const USERS_OWN_KEYS = ["Meta", "Items"];
const VARIABLE_FIELDS = [
  "Namespace",
  "Path",
  "Items",
  "CreateIndex",
  "ModifyIndex",
  "CreateTime",
  "ModifyTime",
  "Lock",
];

function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function asTextMap(map: Fields): Fields {
  const asText = (value: unknown): unknown => (typeof value === "object" ? value : String(value));
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, asText(value)]));
}

function withApiKeys(fields: Fields): Fields {
  const entries = Object.entries(fields).map(([written, value]) => {
    const key = IRREGULAR_KEYS.get(written) ?? written.replace(/(?:^|_)([a-z])/g, (_, letter) => letter.toUpperCase());
    if (!isFields(value)) return [key, value];
    return [key, USERS_OWN_KEYS.includes(key) ? asTextMap(value) : withApiKeys(value)];
  });
  return Object.fromEntries(entries);
}

async function readDocument(file: string): Promise<Fields> {
  return parseDocument(await readText(file), inputName(file));
}

export async function readNamespaceFile(file: string): Promise<Partial<NamespaceReply>> {
  return withApiKeys(await readDocument(file));
}

export async function readNodePoolFile(file: string): Promise<Partial<NodePoolReply>> {
  const { node_pool: pools, ...rest } = await readDocument(file);
  if (pools === undefined) return withApiKeys(rest);
  const [[name, body] = [], another] = isFields(pools) ? Object.entries(pools) : [];
  if (!isFields(body) || another || Object.keys(rest).length > 0) {
    throw new Failure(`${inputName(file)} must hold just one block: node_pool "NAME" { ... }.`);
  }
  return { ...withApiKeys(body), Name: name };
}

export async function readVariableFile(file: string): Promise<Partial<VariableReply>> {
  const fields = withApiKeys(await readDocument(file));
  const unknown = Object.keys(fields).find((key) => !VARIABLE_FIELDS.includes(key));
  if (unknown !== undefined)
    throw new Failure(`${inputName(file)}: a variable has no "${unknown}". Put it under items.`);
  if (!isFields(fields.Lock ?? {})) throw new Failure(`${inputName(file)}: lock must be a block.`);
  if (!isFields(fields.Items ?? {})) throw new Failure(`${inputName(file)}: items must be keys with values.`);
  return fields;
}
