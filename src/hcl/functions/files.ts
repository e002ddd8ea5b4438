import { toBase64 } from "../../model/base64.ts";
import { messageOf } from "../../model/error-message.ts";
import { quote, ValueError } from "../error.ts";
import type { CallContext } from "../evaluation/scope.ts";
import { checkSize } from "../values/size.ts";
import { asString, type Value, ValueSet } from "../values/value.ts";
import { type FunctionTable, fixed } from "./define.ts";
import { utf8Bytes, utf8Text } from "./encodings.ts";
import { compilePattern, findMatches } from "./regex.ts";

const STEPS_PER_FILE = 100;
const GLOB_SYNTAX = new Map([
  ["**/", "(?:.*/)?"],
  ["**", ".*"],
  ["*", "[^/]*"],
  ["?", "[^/]"],
  ["{", "(?:"],
  [",", "|"],
  ["}", ")"],
]);

export const FILE_FUNCTIONS: FunctionTable = {
  abspath: fixed([asString], absolutePath),
  basename: fixed([asString], (path) => path.split("/").findLast(Boolean) ?? (path === "" ? "." : "/")),
  dirname: fixed([asString], (path) => cleanPath(path.slice(0, path.lastIndexOf("/") + 1))),
  file: fixed([asString], (path, context) => utf8Text(readBytes(path, context)).normalize("NFC")),
  filebase64: fixed([asString], (path, context) => toBase64(readBytes(path, context))),
  fileexists: fixed([asString], (path, context) => !(tryRead(path, context) instanceof ValueError)),
  fileset: fixed([asString, asString], matchFiles),
  pathexpand: fixed([asString], expandHome),
};

function required<Access>(access: Access | undefined): Access {
  if (access !== undefined) return access;
  throw new ValueError("No files can be read here. Run the job file with the drover command, which can read them.");
}

function expandHome(path: string, { files }: CallContext): string {
  return path === "~" || path.startsWith("~/") ? cleanPath(required(files.homeDirectory) + path.slice(1)) : path;
}

function absolutePath(path: string, { files }: CallContext): string {
  return cleanPath(path.startsWith("/") ? path : `${required(files.workingDirectory)}/${path}`);
}

function cleanPath(path: string): string {
  const isAbsolute = path.startsWith("/");
  const names: string[] = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name === ".." && names.length > 0 && names.at(-1) !== "..") names.pop();
    else if (name !== ".." || !isAbsolute) names.push(name);
  }
  return isAbsolute ? `/${names.join("/")}` : names.join("/") || ".";
}

function cannotRead(path: string, cause: unknown): ValueError {
  return new ValueError(`Cannot read ${quote(path)}: ${messageOf(cause)}`);
}

function tryRead(path: string, context: CallContext): string | Uint8Array | ValueError {
  const readFile = required(context.files.readFile);
  const expanded = expandHome(path, context);
  context.budget.spend(STEPS_PER_FILE);
  try {
    return readFile(expanded);
  } catch (error) {
    return cannotRead(path, error);
  }
}

function readBytes(path: string, context: CallContext): Uint8Array {
  const content = tryRead(path, context);
  if (content instanceof ValueError) throw content;
  checkSize(content.length);
  return typeof content === "string" ? utf8Bytes(content) : content;
}

function matchFiles(directory: string, glob: string, context: CallContext): Value {
  const listFiles = required(context.files.listFiles);
  const source = cleanPath(glob).replace(/\*\*\/?|\[[^\][]+\]|[^\w/]/gu, translateGlob);
  const pattern = compilePattern(`^(?:${source})$`, context.budget);
  const expanded = expandHome(directory, context);
  context.budget.spend(STEPS_PER_FILE);
  let paths: string[];
  try {
    paths = listFiles(expanded);
  } catch (error) {
    throw cannotRead(directory, error);
  }
  return new ValueSet(paths.filter((path) => !findMatches(pattern, path, context.budget).next().done));
}

function translateGlob(syntax: string): string {
  if (syntax.startsWith("[") && syntax.endsWith("]")) return syntax.replace(/^\[!/, "[^");
  return GLOB_SYNTAX.get(syntax) ?? `\\Q${syntax}\\E`;
}
