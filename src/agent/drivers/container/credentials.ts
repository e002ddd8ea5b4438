// The node's registry credentials. They go to the engine and nowhere else, so no message here quotes a file's content
// or a helper's output.
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import * as z from "zod";
import { own } from "../../../model/own.ts";
import { parseQuietly } from "../../parse-quietly.ts";
import { credentialFiles } from "./credential-files.ts";
import { canonicalRegistry, DOCKER_HUB, type ImageName } from "./image-name.ts";
import type { Site } from "./site.ts";

/** The key under which `docker login` keeps Docker Hub's credentials. */
const HUB_ADDRESS = "https://index.docker.io/v1/";
const HELPER_TIMEOUT_MS = 60_000;

/** The fields of the header `X-Registry-Auth`. */
export interface Credentials {
  readonly serveraddress: string;
  readonly username?: string;
  readonly password?: string;
  readonly email?: string;
  readonly identitytoken?: string;
  readonly registrytoken?: string;
}

export interface CredentialSource {
  /** The operator did not name it for the agent, so a fault in it must not keep a public image from being pulled. */
  readonly isIncidental: boolean;
  /** Null if it has nothing for that image. */
  find(image: ImageName, signal: AbortSignal): Promise<Credentials | null>;
}

const text = z.string().nullish();
const entrySchema = z.object({ auth: text, username: text, password: text, identitytoken: text, registrytoken: text });
const fileSchema = z.object({
  auths: z.record(z.string(), entrySchema).nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: text,
});
const helperReplySchema = z.object({ Username: z.string(), Secret: z.string() });

/** In the order in which they are asked. */
export function credentialSources({ driver, settings }: Site): CredentialSource[] {
  const { authFile, authHelper } = settings;
  const files = authFile === null ? usualFiles(driver) : [fileSource(authFile, false)];
  if (authHelper === null) return files;
  const helper: CredentialSource = { isIncidental: false, find: (image, signal) => ask(authHelper, image, signal) };
  return [...files.filter((file) => !file.isIncidental), helper, ...files.filter((file) => file.isIncidental)];
}

function usualFiles(driver: Site["driver"]): CredentialSource[] {
  const { named, incidental } = credentialFiles(driver);
  return [
    ...named.filter(existsSync).map((path) => fileSource(path, false)),
    ...incidental.filter(existsSync).map((path) => fileSource(path, true)),
  ];
}

/** It is read at each pull, so that a new login needs no restart. */
function fileSource(path: string, isIncidental: boolean): CredentialSource {
  const find: CredentialSource["find"] = async (image, signal) => {
    const file = parseQuietly(
      fileSchema,
      readFileSync(path, "utf8")
        .replace(/^\uFEFF/, "")
        .trim() || "{}",
    );
    if (file === null) throw new Error(`${path} is not a valid file of registry credentials`);
    const helper = bestMatch(file.credHelpers ?? {}, image);
    if (helper) return ask(helper, image, signal);
    const entry = bestMatch(file.auths ?? {}, image);
    const stored = entry && credentialsOf(entry, image);
    return stored ?? (file.credsStore ? ask(file.credsStore, image, signal) : null);
  };
  return { isIncidental, find };
}

/** A key is a host or a URL, or, as Podman allows, a host with the start of a path. The longest match wins. */
function bestMatch<Value>(byKey: Record<string, Value>, { qualified }: ImageName): Value | undefined {
  const scopeOf = (key: string): string => {
    const [host = "", ...path] = key.replace(/^https?:\/\//, "").split("/");
    return [canonicalRegistry(host), ...(key.includes("://") ? [] : path.filter(Boolean))].join("/");
  };
  const matching = Object.keys(byKey).filter((key) => `${qualified}/`.startsWith(`${scopeOf(key)}/`));
  const [best] = matching.sort((a, b) => scopeOf(b).length - scopeOf(a).length);
  return best === undefined ? undefined : own(byKey, best);
}

/** Null for the empty entry that `docker login` leaves when a store has the secret. */
function credentialsOf(entry: z.output<typeof entrySchema>, image: ImageName): Credentials | null {
  const [name, ...secret] = Buffer.from(entry.auth ?? "", "base64")
    .toString()
    .split(":");
  const found = {
    username: name || entry.username || undefined,
    password: secret.join(":") || entry.password || undefined,
    identitytoken: entry.identitytoken || undefined,
    registrytoken: entry.registrytoken || undefined,
  };
  return Object.values(found).some(Boolean) ? { ...found, serveraddress: addressOf(image) } : null;
}

function addressOf({ registry }: ImageName): string {
  return registry === DOCKER_HUB ? HUB_ADDRESS : registry;
}

async function ask(helper: string, image: ImageName, signal: AbortSignal): Promise<Credentials | null> {
  const program = `docker-credential-${helper}`;
  const serveraddress = addressOf(image);
  const { failure, output } = await runHelper(program, serveraddress, signal);
  if (failure !== null) {
    if (output.includes("credentials not found")) return null;
    throw new Error(`the credential helper ${program} ${failure}`);
  }
  const reply = parseQuietly(helperReplySchema, output);
  if (reply === null) throw new Error(`the credential helper ${program} did not answer with a Username and a Secret`);
  if (reply.Secret === "") return null;
  if (reply.Username === "<token>") return { identitytoken: reply.Secret, serveraddress };
  return { username: reply.Username, password: reply.Secret, serveraddress };
}

interface HelperRun {
  /** Null if it succeeded. */
  readonly failure: string | null;
  readonly output: string;
}

function runHelper(program: string, input: string, signal: AbortSignal): Promise<HelperRun> {
  return new Promise((resolve) => {
    const options = { signal, timeout: HELPER_TIMEOUT_MS, killSignal: "SIGKILL" } as const;
    const child = execFile(program, ["get"], options, (error, output) => {
      if (error === null) resolve({ failure: null, output });
      else if (error.code === "ENOENT") resolve({ failure: "is not on the agent's PATH", output });
      else if (error.killed) resolve({ failure: "did not answer in time", output });
      else resolve({ failure: `failed with ${error.signal ?? `code ${error.code}`}`, output });
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}

/** A registry's error may repeat what it was sent, and the engine passes that on. */
export function withoutSecrets(message: string, credentials: Credentials): string {
  const { username = "", password, identitytoken, registrytoken } = credentials;
  const basic = password && Buffer.from(`${username}:${password}`).toString("base64");
  const secrets = [basic, password, identitytoken, registrytoken].flatMap((secret) => secret || []);
  const spellings = secrets.flatMap((secret) => [
    secret,
    encodeURIComponent(secret),
    JSON.stringify(secret).slice(1, -1),
  ]);
  return spellings.reduce((cleaned, spelling) => cleaned.replaceAll(spelling, "[redacted]"), message);
}
