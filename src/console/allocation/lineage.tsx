import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { AllocationStub } from "../../model/replies/allocation.ts";
import { pathTo } from "../../model/replies/paths.ts";
import { asApiError, read } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { Link } from "../navigation/link.tsx";
import { pages } from "../navigation/pages.ts";
import { shortId } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await } from "../parts/states.tsx";
import { When } from "../parts/when.tsx";
import { AllocationBadges } from "./allocation-table.tsx";

const STEP = 10;

/** Newest first. The chain ends early at an allocation that has been collected. */
async function predecessors(alloc: AllocationStub, most: number, signal: AbortSignal): Promise<AllocationStub[]> {
  const chain: AllocationStub[] = [];
  try {
    for (let id = alloc.PreviousAllocation; id !== "" && chain.length < most; ) {
      const earlier = await read(pathTo("/v1/allocation/:id", id), signal);
      chain.push(earlier);
      id = earlier.PreviousAllocation;
    }
  } catch (error) {
    if (asApiError(error).status !== 404) throw error;
  }
  return chain;
}

function Entry({ alloc, successor }: { alloc: AllocationStub; successor: AllocationStub | undefined }): VNode {
  const reason = successor?.PlaceReason || alloc.DesiredDescription;
  return (
    <li>
      <div>
        {successor ? <Link href={pages.allocation(alloc.ID)}>{shortId(alloc.ID)}</Link> : <strong>This one</strong>}
        <AllocationBadges alloc={alloc} />
      </div>
      <span class="muted">
        Placed on {alloc.NodeName} <When time={alloc.CreateTime} />, version {alloc.JobVersion}
      </span>
      {reason && <span>{`${alloc.NextAllocation || successor ? "Replaced" : "Stopped"}: ${reason}`}</span>}
    </li>
  );
}

export function Lineage({ alloc }: { alloc: AllocationStub }): VNode {
  const [most, setMost] = useState(STEP);
  // A predecessor has usually ended by the time that this one's status changes.
  const earlier = useAnswer(`${alloc.ID} ${alloc.ClientStatus} ${most}`, (signal) => predecessors(alloc, most, signal));
  const next = alloc.NextAllocation && <Link href={pages.allocation(alloc.NextAllocation)}>Go to its successor</Link>;
  const history = (found: AllocationStub[]): VNode => {
    const chain = [alloc, ...found];
    const oldest = found.at(-1) ?? alloc;
    const goesOn = oldest.PreviousAllocation !== "";
    return (
      <>
        <ol class="lineage">
          {chain.map((each, position) => (
            <Entry key={each.ID} alloc={each} successor={chain[position - 1]} />
          ))}
        </ol>
        {!goesOn && found.length === 0 && <p class="muted">It replaced no other allocation.</p>}
        {goesOn && found.length < most && (
          <p class="muted">
            The one before has been collected. {oldest.PlaceReason && `Replaced: ${oldest.PlaceReason}`}
          </p>
        )}
        {goesOn && found.length === most && (
          <button type="button" class="more" onClick={() => setMost(most + STEP)}>
            Show earlier ones
          </button>
        )}
      </>
    );
  };
  return (
    <Panel title="Predecessors" actions={next}>
      <Await value={earlier} what="predecessors">
        {history}
      </Await>
    </Panel>
  );
}
