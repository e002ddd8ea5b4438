import type { Evaluation } from "../../model/evaluation.ts";
import type { EvaluationReply } from "../../model/replies/evaluation.ts";
import type { RecordReader } from "../../store/reader.ts";
import { evaluationToWire } from "../wire/evaluation.ts";
import { withVersions } from "./jobs.ts";

function ranOutOfRoom({ failures = {} }: Evaluation): boolean {
  return Object.values(failures).some((failure) => failure.nodesExhausted > 0);
}

/** Only an evaluation that ran out of room needs its job's specification. */
export async function presentEvaluations(
  store: RecordReader,
  evaluations: readonly Evaluation[],
): Promise<EvaluationReply[]> {
  const exhausted = evaluations.filter(ranOutOfRoom);
  const withAmounts = new Map(
    await withVersions(store, exhausted, (each, version) => [each, evaluationToWire(each, version?.spec)] as const),
  );
  return evaluations.map((each) => withAmounts.get(each) ?? evaluationToWire(each, undefined));
}
