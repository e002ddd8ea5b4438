import { join } from "node:path";
import * as z from "zod";
import { messageOf } from "../../model/error-message.ts";
import type { Secret } from "../../model/job/job.ts";
import { runProgram } from "../machine/run-program.ts";
import { parseQuietly } from "../parse-quietly.ts";

const FINGERPRINT_TIMEOUT_MS = 10_000;
const FETCH_TIMEOUT_MS = 60_000;

const fingerprintSchema = z.object({ type: z.literal("secrets"), version: z.string().min(1).max(128) });
const fetchedSchema = z.object({ result: z.unknown().optional(), error: z.string().nullish() });
const itemsSchema = z.array(z.tuple([z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)]));

/** What a plugin prints may hold secrets, so none of it but its `error` is ever passed on. */
async function ask(
  program: string,
  args: [operation: "fingerprint" | "fetch", ...string[]],
  variables: Readonly<Record<string, string>>,
  signal?: AbortSignal,
): Promise<unknown> {
  const timeoutMs = args[0] === "fetch" ? FETCH_TIMEOUT_MS : FINGERPRINT_TIMEOUT_MS;
  const timeout = AbortSignal.timeout(timeoutMs);
  const env = { ...variables, PATH: process.env.PATH ?? "", CPI_OPERATION: args[0] };
  const run = { env, signal: signal ? AbortSignal.any([signal, timeout]) : timeout };
  const { exitCode, stdout } = await runProgram(program, args, run).catch((error) => {
    throw new Error(timeout.aborted ? `the plugin gave no answer within ${timeoutMs / 1000} s` : messageOf(error));
  });
  const answer = parseQuietly(z.unknown(), stdout);
  const complaint = fetchedSchema.safeParse(answer).data?.error;
  if (complaint) throw new Error(`the plugin says: ${complaint}`);
  if (exitCode !== 0)
    throw new Error(exitCode === null ? "the plugin was killed" : `the plugin exited with ${exitCode}`);
  return answer;
}

export async function versionOfPlugin(program: string): Promise<string> {
  const fingerprint = fingerprintSchema.safeParse(await ask(program, ["fingerprint"], {})).data;
  if (fingerprint === undefined) throw new Error('it must print {"type": "secrets", "version": "..."}');
  return fingerprint.version;
}

/** `asker` tells the plugin whose secret it is, and no job can override that. */
export async function fetchFromPlugin(
  folder: string,
  { Provider, Path, Env }: Secret,
  asker: { namespace: string; jobId: string },
  signal: AbortSignal,
): Promise<[string, string][]> {
  const env = { ...Env, NOMAD_NAMESPACE: asker.namespace, NOMAD_JOB_ID: asker.jobId };
  const result = fetchedSchema.safeParse(await ask(join(folder, Provider), ["fetch", Path], env, signal)).data?.result;
  const items = result && typeof result === "object" ? itemsSchema.safeParse(Object.entries(result)).data : undefined;
  if (items === undefined) throw new Error('the plugin must print {"result": {"KEY": "VALUE"}}, within 1 MiB');
  return items;
}
