import { quote, type Report } from "./report.ts";

const SIGNALS = new Set(
  [
    ..."ABRT ALRM BUS CHLD CONT FPE HUP ILL INT IO IOT KILL PIPE PROF QUIT SEGV".split(" "),
    ..."STOP SYS TERM TRAP TSTP TTIN TTOU URG USR1 USR2 VTALRM WINCH XCPU XFSZ".split(" "),
  ].map((name) => `SIG${name}`),
);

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
