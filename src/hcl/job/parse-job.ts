import { HclError, quote } from "../error.ts";
import { Budget } from "../evaluation/budget.ts";
import { dataScope } from "../evaluation/compute.ts";
import { evaluateAs } from "../evaluation/evaluate.ts";
import type { FileAccess, Scope } from "../evaluation/scope.ts";
import { FUNCTIONS } from "../functions/library.ts";
import { SourceFile } from "../source-file.ts";
import { didYouMean } from "../suggestion.ts";
import { parseBody } from "../syntax/body-parser.ts";
import { isJson, parseJson } from "../syntax/json-parser.ts";
import type { Block, Body } from "../syntax/tree.ts";
import { asMap, toPlainObject } from "../values/value.ts";
import { JOB } from "./blocks/job.ts";
import { decodeBlock } from "./decode.ts";
import { withLocals } from "./locals.ts";
import { resolveVariables, type VariableInputs } from "./variables.ts";

export interface ParseJobOptions extends VariableInputs, FileAccess {
  /** What to call the file in messages. */
  filename: string;
}

const TOP_LEVEL_BLOCKS = ["job", "variable", "variables", "locals"];

/** Reads a job file, in HCL or JSON, into the API's JSON form. It fills in no defaults but those of Nomad's parser. */
export function parseJob(source: string, options: ParseJobOptions): Record<string, unknown> {
  const file = new SourceFile(options.filename, source);
  if (isJson(file)) return readJsonJob(file, options);

  const body = parseBody(file, "hcl2");
  const job = findJob(body, file);
  const blocksOf = (...types: string[]): Block[] => body.blocks.filter(({ type }) => types.includes(type));
  const base: Scope = { ...dataScope(new Budget()), files: options, functions: FUNCTIONS };
  const variables = resolveVariables(blocksOf("variable", "variables"), options, base);
  const withVariables = { ...base, namespaces: new Map([["var", variables]]), keepsUnknownNames: true };
  return decodeBlock({ ...job, scope: withLocals(blocksOf("locals"), withVariables) }, JOB);
}

function findJob({ attributes, blocks }: Body, file: SourceFile): Block {
  const [attribute] = attributes;
  if (attribute) throw new HclError(attribute.at, `The argument ${quote(attribute.name)} is outside the "job" block.`);
  const stray = blocks.find(({ type }) => !TOP_LEVEL_BLOCKS.includes(type));
  if (stray) {
    const hint = didYouMean(stray.type, TOP_LEVEL_BLOCKS);
    throw new HclError(stray.at, `A job file has no ${quote(stray.type)} block at its top level.${hint}`);
  }
  const [job, second] = blocks.filter(({ type }) => type === "job");
  if (!job) throw new HclError({ file, offset: 0 }, 'The file has no "job" block.');
  if (second) throw new HclError(second.at, 'A file holds only one "job" block.');
  return job;
}

function readJsonJob(file: SourceFile, { vars = {}, varFiles = [] }: VariableInputs): Record<string, unknown> {
  const expression = parseJson(file);
  if (Object.keys(vars).length > 0 || varFiles.length > 0) {
    throw new HclError(expression.at, "A JSON job has no variables to set.");
  }
  const top = evaluateAs(expression, dataScope(new Budget()), asMap);
  const job = top.get("Job") ?? top.get("job") ?? top;
  if (job instanceof Map && [...job.keys()].some((key) => /^(?:id|name)$/i.test(key))) return toPlainObject(job);
  throw new HclError(expression.at, 'Expected a job as the API takes it: an object with an "ID", bare or under "Job".');
}
