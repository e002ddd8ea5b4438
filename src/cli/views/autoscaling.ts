import type { AutoscalerStatus, GroupScale } from "../../model/replies/scaling.ts";
import { print } from "../terminal/print.ts";
import { printFields, printHeading } from "../terminal/table.ts";
import { ago, byteSize, roughly } from "../terminal/wording.ts";

function seenInWords({ Checks, SeenAt }: AutoscalerStatus): string {
  if (SeenAt === null) return "";
  const checks = Checks.map(({ Query, Unit, Value, Target }) => {
    const inUnit = (value: number): string => (Unit === "bytes" ? byteSize(value) : `${Number(value.toFixed(1))}%`);
    return `${Query} ${inUnit(Value ?? 0)} (target ${inUnit(Target)})`;
  });
  return `${checks.join(", ")}, ${ago(SeenAt)}`;
}

function lastStepInWords({ Events }: GroupScale): string {
  const step = Events?.find(({ Count, PreviousCount }) => Count !== null && Count !== PreviousCount);
  if (!step) return "";
  return [`${step.PreviousCount} to ${step.Count}, ${ago(step.Time)}`, step.Message].filter(Boolean).join(": ");
}

/** Prints nothing for a job whose groups have no policy. */
export function printAutoscaling(groups: Record<string, GroupScale>): void {
  const withPolicy = Object.entries(groups).flatMap(([name, scale]) =>
    scale.Autoscaler ? { name, scale, status: scale.Autoscaler } : [],
  );
  for (const [position, { name, scale, status }] of withPolicy.entries()) {
    if (position === 0) printHeading("Autoscaling");
    else print();
    printFields({
      Group: name,
      Count: `${scale.Desired} (min ${status.Min}, max ${status.Max})`,
      State: status.Reason,
      "Last seen": seenInWords(status),
      "Last step": lastStepInWords(scale),
      Cooldown: status.CooldownUntil === null ? "" : `ends in ${roughly(status.CooldownUntil / 1e6 - Date.now())}`,
    });
  }
}
