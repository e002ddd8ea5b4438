import { MAX_NAME_LENGTH } from "../limits.ts";
import { quote, type Report } from "./report.ts";

const SIGNALS = new Set(
  [
    ..."ABRT ALRM BUS CHLD CONT FPE HUP ILL INT IO IOT KILL PIPE PROF QUIT SEGV".split(" "),
    ..."STOP SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ".split(" "),
  ].map((name) => `SIG${name}`),
);

const encoder = new TextEncoder();

export function checkName(field: string, name: string, report: Report): void {
  // A character takes at most three bytes for each unit of a string's length.
  if (name.length * 3 > MAX_NAME_LENGTH && encoder.encode(name).length > MAX_NAME_LENGTH) {
    report.error(field, `is longer than the limit of ${MAX_NAME_LENGTH} bytes`);
  }
  if (/[\p{Cc}\p{Cs}]/u.test(name)) report.error(field, "must not contain control characters");
}

export function checkSignal(field: string, name: string, report: Report): void {
  if (!SIGNALS.has(name.toUpperCase())) report.error(field, `${quote(name)} is not a signal, such as "SIGHUP"`);
}

/** `depth` is how many folders below the allocation's the path starts. A leading slash means that same start. */
export function checkStaysInAllocation(field: string, path: string, depth: number, report: Report): void {
  let level = depth;
  for (const segment of path.split("/")) {
    if (segment === "..") level--;
    else if (segment !== "." && segment !== "") level++;
    if (level < 0) break;
  }
  if (level < 0) report.error(field, `${quote(path)} escapes the allocation's folder`);
  if (path.includes("\0")) report.error(field, "must not contain a null character");
}
