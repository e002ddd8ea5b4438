import type { VNode } from "preact";
import type { JobReply } from "../../model/replies/job.ts";
import { VersionDiff } from "../job/version-diff.tsx";
import { Panel } from "../parts/layout.tsx";

interface ChangeProps {
  opened: JobReply;
  /** Null if it has been purged. */
  now: JobReply | null;
  onKeep(): void;
  onDiscard(): void;
}

function Change({ opened, now }: Pick<ChangeProps, "opened" | "now">): VNode {
  const name = { JobID: opened.ID, Namespace: opened.Namespace };
  if (now?.CreateIndex !== opened.CreateIndex) {
    return (
      <p class="notice warn" role="alert">
        {opened.ID} has been purged since you opened it.{" "}
        {now ? "Your text would replace a new job of that name." : "Your text would create it again."}
      </p>
    );
  }
  return (
    <>
      <p class="notice warn" role="alert">
        You opened version {opened.Version}, and {opened.ID} has changed to version {now.Version} since. Your text would
        undo the change below, unless you make it there too.
      </p>
      <VersionDiff name={name} from={opened.Version} to={now.Version} />
    </>
  );
}

export function ChangedMeanwhile({ opened, now, onKeep, onDiscard }: ChangeProps): VNode {
  return (
    <Panel title="Changed meanwhile">
      <Change opened={opened} now={now} />
      <div class="actions">
        <button type="button" onClick={onKeep}>
          Go on with my text
        </button>
        {now && (
          <button type="button" onClick={onDiscard}>
            Discard it and open version {now.Version}
          </button>
        )}
      </div>
    </Panel>
  );
}
