import { readFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";
import { BUILTINS } from "../language/builtins.ts";
import { Evaluator } from "../language/evaluator.ts";
import { parseTemplate } from "../language/parser.ts";
import { as, type FunctionTable, fixed } from "../language/signature.ts";
import { TemplateError } from "../language/template-error.ts";
import { type Callable, Struct, type Value } from "../language/value.ts";
import { fieldOf } from "./collections.ts";
import { isMatch } from "./regex.ts";

// The argument of `sockaddr` is itself a template, over the machine's addresses.

const PRIVATE_RANGES = ["private", "carrierGradeNat", "uniqueLocal"];

function defaultInterfaceName(): string | undefined {
  return /^(\S+)\t00000000\t/m.exec(readFileSync("/proc/net/route", "utf8"))?.[1];
}

function attribute(name: string, entry: Value): string {
  return as("string", fieldOf(entry, name.toLowerCase()));
}

/** The default route's interface comes first, and IPv4 before IPv6. */
function addresses(keep: (entry: Value) => boolean = () => true): Value[] {
  const preferred = defaultInterfaceName();
  const rank = (entry: Value): number =>
    2 * Number(attribute("name", entry) !== preferred) + Number(attribute("type", entry) !== "IPv4");
  return Object.entries(networkInterfaces())
    .flatMap(([name, list = []]) =>
      list.map(({ address, family, netmask }) => new Struct("IfAddr", { name, address, type: family, netmask })),
    )
    .filter(keep)
    .sort((left, right) => rank(left) - rank(right));
}

function inRanges(ranges: string[]): Value[] {
  return addresses((entry) => ranges.includes(ipaddr.parse(attribute("address", entry)).range()));
}

function matches(selector: string, wanted: string, entry: Value): boolean {
  if (selector === "name" || selector === "address") return isMatch(wanted, attribute(selector, entry));
  const alternatives = wanted.toLowerCase().split("|");
  if (selector === "type") return alternatives.some((type) => attribute("type", entry).toLowerCase().startsWith(type));
  if (selector !== "network") throw new Error("the selectors are name, address, type and network");
  const address = ipaddr.parse(attribute("address", entry));
  return alternatives.map(ipaddr.parseCIDR).some((range) => range[0].kind() === address.kind() && address.match(range));
}

function filter(keepMatches: boolean): Callable {
  return fixed(["string", "string", "list"], (selector, wanted, entries) =>
    entries.filter((entry) => matches(selector.toLowerCase(), wanted, entry) === keepMatches),
  );
}

function firstAttribute(name: string, [first]: Value[]): string {
  return first === undefined ? "" : attribute(name, first);
}

const FUNCTIONS = new Map(
  Object.entries<Callable>({
    ...BUILTINS,
    GetAllInterfaces: fixed([], addresses),
    GetDefaultInterfaces: fixed([], () => addresses((entry) => attribute("name", entry) === defaultInterfaceName())),
    GetPrivateInterfaces: fixed([], () => inRanges(PRIVATE_RANGES)),
    GetPublicInterfaces: fixed([], () => inRanges(["unicast"])),
    GetPrivateIP: fixed([], () => firstAttribute("address", inRanges(PRIVATE_RANGES))),
    GetPublicIP: fixed([], () => firstAttribute("address", inRanges(["unicast"]))),
    GetInterfaceIP: fixed(["string"], (name) =>
      firstAttribute(
        "address",
        addresses((entry) => matches("name", name, entry)),
      ),
    ),
    include: filter(true),
    exclude: filter(false),
    limit: fixed(["int", "list"], (count, entries) => entries.slice(0, count)),
    attr: fixed(["string", "list"], firstAttribute),
    join: fixed(["string", "string", "list"], (name, separator, entries) =>
      entries.map((entry) => attribute(name, entry)).join(separator),
    ),
  }),
);

function functionNamed(name: string): Callable {
  const found = FUNCTIONS.get(name);
  if (!found) throw new Error(`function "${name}" is not defined`);
  return found;
}

export function renderSockaddr(text: string): string {
  try {
    const template = parseTemplate(text, { left: "{{", right: "}}" }, functionNamed);
    return new Evaluator(template, { functionNamed, errorOnMissingKey: true }).render(null);
  } catch (error) {
    // A position inside the argument would be taken for one in the template.
    throw error instanceof TemplateError ? new Error(error.reason) : error;
  }
}

export const SOCKADDR_FUNCTIONS: FunctionTable = {
  sockaddr: fixed(["string"], (pipeline) => renderSockaddr(`{{${pipeline}}}`)),
};
