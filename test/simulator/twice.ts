import type { Change } from "../../src/model/records.ts";
import { type Options, type Result, Simulation } from "./simulation.ts";
import type { Answers, Questioning } from "./world/questions.ts";

/** What one transaction leaves. The order of its writes means nothing, nor does that of the ids in `waitsFor`. */
function writesOf(changes: readonly Change[]) {
  const last = new Map(changes.map((change) => [`${change.kind} ${change.key}`, change]));
  const writes = Array.from(last, ([name, { kind, record, deleted }]) => ({
    name,
    deleted,
    record: kind === "allocation" ? { ...record, waitsFor: record.waitsFor?.slice().sort() } : record,
  }));
  return writes.sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** In whatever order the keys are. */
function isSame(a: unknown, b: unknown): boolean {
  if (!(a instanceof Object && b instanceof Object)) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSame(Reflect.get(a, key), Reflect.get(b, key)));
}

/** Runs a seed with previews at every turn, and again with a region that is asked nothing. Both must write the same. */
export async function runTwice(seed: number, options: Options = {}): Promise<Result> {
  const run = async (questioning: Questioning) => {
    const writes: object[] = [];
    const onDecision = (changes: readonly Change[]) => writes.push(...writesOf(changes));
    return { writes, result: await Simulation.run(seed, { ...options, questioning, onDecision }) };
  };
  const answers: Answers = [];
  const asked = await run({ record: answers });
  const unasked = await run({ replay: answers });

  const longer = asked.writes.length > unasked.writes.length ? asked : unasked;
  const position = longer.writes.findIndex((_, at) => !isSame(asked.writes[at], unasked.writes[at]));
  if (position < 0) return asked.result;
  const [first, second] = [asked, unasked].map(({ writes }) => JSON.stringify(writes[position]) ?? "no more");
  const message = `with previews it writes\n  ${first}\nand without them\n  ${second}`;
  return { ...asked.result, violations: [...asked.result.violations, { promise: "harmless previews", message }] };
}
