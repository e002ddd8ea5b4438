import type { Evaluation } from "../../model/evaluation.ts";
import type { EvaluationReply } from "../../model/replies/evaluation.ts";
import type { RecordReader } from "../../store/reader.ts";
import { evaluationToWire } from "../wire/evaluation.ts";
import { SPECS_PER_READ } from "./jobs.ts";

function ranOutOfRoom({ failures = {} }: Evaluation): boolean {
  return Object.values(failures).some((failure) => failure.nodesExhausted > 0);
}

/** Only an evaluation that ran out of room needs its job's specification, and few of those are held at once. */
export async function presentEvaluations(
  store: RecordReader,
  evaluations: readonly Evaluation[],
): Promise<EvaluationReply[]> {
  const exhausted = evaluations.filter(ranOutOfRoom);
  const withAmounts = new Map<Evaluation, EvaluationReply>();
  for (let start = 0; start < exhausted.length; start += SPECS_PER_READ) {
    const some = exhausted.slice(start, start + SPECS_PER_READ);
    const versions = await store.getMany(
      "version",
      some.map(({ versionId }) => String(versionId)),
    );
    for (const each of some) withAmounts.set(each, evaluationToWire(each, versions.get(String(each.versionId))?.spec));
  }
  return evaluations.map((each) => withAmounts.get(each) ?? evaluationToWire(each, undefined));
}
