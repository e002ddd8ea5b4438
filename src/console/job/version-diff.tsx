import type { VNode } from "preact";
import { jobRoute, read } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import type { JobName } from "../navigation/pages.ts";
import { Await } from "../parts/states.tsx";
import { Diff } from "./diff.tsx";

/** What changes on the way from one version of a job to another, in either direction. */
export function VersionDiff({ name, from, to }: { name: JobName; from: number; to: number }): VNode {
  const path = jobRoute("/v1/job/:id/versions", name, { diffs: true, diff_version: from });
  const history = useAnswer(`${path} ${to}`, (signal) => read(path, signal));
  const missing = <p class="muted">The difference cannot be shown, as one of the versions is no longer kept.</p>;
  if (history.error?.status === 404) return missing;
  return (
    <Await value={history} what="difference">
      {({ Versions, Diffs }) => {
        const diff = Diffs?.[Versions.findIndex(({ Version }) => Version === to)];
        return diff ? <Diff diff={diff} /> : missing;
      }}
    </Await>
  );
}
