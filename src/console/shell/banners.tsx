import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { sum } from "../../model/counts.ts";
import { formatDuration, SECOND_NS } from "../../model/job/duration.ts";
import type { HoldStatus } from "../../model/replies/safeguards.ts";
import { type ApiError, request, tokenLapsed, UNREACHABLE, withQuery } from "../data/client.ts";
import { lapses } from "../data/lapses.ts";
import { need } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { EVERY_NAMESPACE } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Action } from "../parts/action.tsx";
import { counted } from "../parts/format.ts";
import { useShared } from "../parts/shared-value.ts";
import { forgetUnsaved, openForms, unsaved } from "../parts/unsaved.ts";
import { openDialog } from "./open-dialog.ts";

const HOLDS = "/drover/v1/holds";
/** A blocking query is silent for a minute anyway, so it is this reading that notices a server that hangs. */
const PULSE = { everyMs: 5000, patienceMs: 8000 };

function OutOfDate({ error }: { error: ApiError }): VNode {
  const [since] = useState(() => new Date().toLocaleTimeString());
  const isAway = error.status === UNREACHABLE;
  return (
    <div class={isAway ? "bad server-away" : "warn"} role="alert">
      <p>
        <strong>{isAway ? "This page" : "Part of this page"} is out of date.</strong>{" "}
        {isAway ? error.message : `The server says: ${error.message}.`} Trying again since {since}.
      </p>
    </div>
  );
}

function TokenLapsed(): VNode {
  const signIn = (): void => openDialog.set("sign-in");
  useEffect(signIn, []);
  return (
    <div class="warn" role="alert">
      <p>
        <strong>Your token has expired or was revoked.</strong> Sign in again to go on.
      </p>
    </div>
  );
}

function describeHold({ Datacenter, Nodes, EndsAt, Remaining }: HoldStatus): string {
  const left = formatDuration(Math.ceil(Remaining / SECOND_NS) * SECOND_NS);
  const cause = Datacenter === "" ? "Most of the region" : `All of datacenter ${Datacenter}`;
  const work = Datacenter === "" ? "work" : "batch work and sticky disks";
  const end = EndsAt === null ? `${left} after a node is heard again` : `in ${left}`;
  return `${cause} fell silent, so nothing replaces the ${work} of ${counted(Nodes, "node")}. That ends ${end}.`;
}

function Holds({ holds }: { holds: readonly HoldStatus[] }): VNode {
  const end = async (): Promise<string> => {
    const { Ended } = await (await request(HOLDS, { method: "DELETE" })).json();
    return Ended > 0 ? "Ended the hold" : "The hold had ended already";
  };
  return (
    <section class="warn" aria-label="Hold">
      <p>
        <strong>A hold is under way.</strong> {holds.map(describeHold).join(" ")}{" "}
        <Link href={pages.map({ state: "down" })}>Show the silent nodes</Link>
      </p>
      <Action title="End the hold?" verb="End hold" needs={[need.nodes]} tone="danger" run={end}>
        <p>
          The silent nodes' work is replaced now. Do this if the machines are really gone. If only their link is down,
          the work runs twice until they are back.
        </p>
      </Action>
    </section>
  );
}

/** A token that may not read nodes is told of a hold only by what it does to the jobs that it may read. */
function HeldJobs(): VNode | null {
  const held = useLive(withQuery("/drover/v1/concerns", { namespace: EVERY_NAMESPACE, held: true }), PULSE).data ?? [];
  if (held.length === 0) return null;
  const allocations = counted(sum(held.map(({ Count }) => Count)), "allocation");
  return (
    <section class="warn" aria-label="Hold">
      <p>
        <strong>A hold is under way.</strong> Many nodes fell silent together, so nothing replaces {allocations} of{" "}
        {counted(held.length, "job")} for now. A token that may change nodes can end it.{" "}
        <Link href={pages.jobs()}>Show the jobs</Link>
      </p>
    </section>
  );
}

/** The way back to what was typed into forms that are no longer on the page. */
function LeftUnsaved(): VNode[] {
  const open = useShared(openForms);
  const left = [...useShared(unsaved)].filter(([key]) => !open.includes(key));
  return left.map(([key, { title, href }]) => {
    const discard = async (): Promise<string> => {
      forgetUnsaved(key);
      return "Discarded";
    };
    return (
      <section key={key} class="busy" aria-label={`Unsaved: ${title}`}>
        <p>
          <strong>This tab keeps what you typed,</strong> until you reload or close it: <Link href={href}>{title}</Link>
        </p>
        <Action title="Discard what you typed?" verb="Discard" tone="danger" needs={[]} run={discard}>
          <p>It has not been saved, and cannot be brought back.</p>
        </Action>
      </section>
    );
  });
}

/** What an operator must know on every page. */
export function Banners(): VNode {
  const { data, error } = useLive(HOLDS, PULSE);
  const holds = data?.Holds ?? [];
  const errors = useShared(lapses);
  const worst = errors.find(({ status }) => status === UNREACHABLE) ?? errors[0];
  return (
    <div class="banners">
      {useShared(tokenLapsed) && <TokenLapsed />}
      {worst && <OutOfDate error={worst} />}
      {holds.length > 0 && <Holds holds={holds} />}
      {error?.status === 403 && <HeldJobs />}
      <LeftUnsaved />
    </div>
  );
}
