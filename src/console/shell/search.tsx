import type { TargetedKeyboardEvent, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { post, token, withQuery } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { chosenNamespace, navigate, parameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Dialog } from "../parts/dialog.tsx";
import { figure, shortId } from "../parts/format.ts";
import { Await } from "../parts/states.tsx";
import { closeDialog } from "./open-dialog.ts";

const MOST_OF_A_KIND = 5;
const ID_PREFIX = /^[\da-f]{2}[\da-f-]{2,}$/i;

interface Hit {
  kind: string;
  name: string;
  detail: string;
  href: string;
}

interface Found {
  readonly hits: readonly Hit[];
  /** The server stopped before it had found all. */
  readonly isPartial: boolean;
}

/** A line of the list, which Enter or a click chooses. */
interface Line extends Omit<Hit, "href"> {
  choose(): void;
}

async function search(text: string, signal: AbortSignal): Promise<Found> {
  const scope = { namespace: chosenNamespace() };
  const [named, identified] = await Promise.all([
    post(withQuery("/v1/search/fuzzy", scope), { Text: text }, signal),
    ID_PREFIX.test(text) ? post(withQuery("/v1/search", scope), { Prefix: text }, signal) : null,
  ]);
  const byName = (
    heading: string,
    kind: string,
    lead: (ids: readonly string[]) => Pick<Hit, "detail" | "href">,
  ): Hit[] => (named.Matches[heading] ?? []).map(({ ID, Scope = [] }) => ({ kind, name: ID, ...lead(Scope) }));
  const byId = (heading: string, kind: string, page: (id: string) => string): Hit[] =>
    (identified?.Matches[heading] ?? []).map((id) => ({ kind, name: id, detail: "", href: page(id) }));
  const inJob = ([Namespace = "", JobID = ""]: readonly string[]): Pick<Hit, "detail" | "href"> => ({
    detail: `${Namespace} / ${JobID}`,
    href: pages.job({ Namespace, JobID }),
  });
  const hits = [
    ...byName("jobs", "job", (scope) => ({ ...inJob(scope), detail: scope[0] ?? "" })),
    ...byName("nodes", "node", ([id = ""]) => ({ detail: shortId(id), href: pages.node(id) })),
    ...byId("nodes", "node", pages.node),
    ...byId("allocs", "allocation", pages.allocation),
    ...byName("allocs", "allocation", ([, id = ""]) => ({ detail: shortId(id), href: pages.allocation(id) })),
    ...byName("services", "service", inJob),
    ...byName("images", "image", inJob),
  ];
  const isPartial = ["jobs", "nodes", "allocs"].some(
    (kind) => named.Truncations[kind] || identified?.Truncations[kind],
  );
  return { hits, isPartial };
}

function lineOf({ href, ...hit }: Hit): Line {
  const choose = (): void => {
    closeDialog();
    navigate(href);
  };
  return { ...hit, choose };
}

/** The first few of each kind, and a line that brings the rest. */
function linesOf(hits: readonly Hit[], unfolded: readonly string[], unfold: (kind: string) => void): Line[] {
  return [...Map.groupBy(hits, (hit) => hit.kind)].flatMap(([kind, all]) => {
    const rest = all.length - MOST_OF_A_KIND;
    if (rest <= 0 || unfolded.includes(kind)) return all.map(lineOf);
    const more = { kind, name: `Show ${figure(rest)} more`, detail: "", choose: () => unfold(kind) };
    return [...all.slice(0, MOST_OF_A_KIND).map(lineOf), more];
  });
}

function nothingMatches(text: string): string {
  const where = parameter("namespace") && ` on the nodes or in ${parameter("namespace")}`;
  return `Nothing${token.value && " that your token may read"}${where} matches “${text}”.`;
}

export function Search(): VNode {
  const [typed, setTyped] = useState("");
  const [position, setPosition] = useState(0);
  const [unfolded, setUnfolded] = useState<readonly string[]>([]);
  // Enter may come before the answer does.
  const [entered, setEntered] = useState(false);
  const text = typed.trim();
  const found = useAnswer(text.length < 2 ? null : text, (signal) => search(text, signal));
  const lines = linesOf(found.data?.hits ?? [], unfolded, (kind) => setUnfolded([...unfolded, kind]));
  useEffect(() => {
    if (!entered || !found.data) return;
    setEntered(false);
    lines[position]?.choose();
  });
  useEffect(() => {
    document.querySelector('.hits [aria-current="true"]')?.scrollIntoView({ block: "nearest" });
  }, [position]);
  const onKey = (event: TargetedKeyboardEvent<HTMLInputElement>): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step || event.key === "Enter") event.preventDefault();
    if (step && lines.length > 0) setPosition((position + step + lines.length) % lines.length);
    if (event.key === "Enter") setEntered(true);
  };
  const list = ({ isPartial }: Found): VNode => (
    <div class="hits">
      {lines.map((line, index) => (
        <button type="button" key={index} aria-current={index === position} onClick={line.choose}>
          <span class="badge quiet">{line.kind}</span>
          <strong>{line.name}</strong>
          <span class="muted">{line.detail}</span>
        </button>
      ))}
      {isPartial && <p class="muted">There may be more, as the search stopped at its limit.</p>}
      {!isPartial && lines.length === 0 && <p class="muted">{nothingMatches(text)}</p>}
    </div>
  );
  return (
    <Dialog title="Search" onClose={closeDialog}>
      <input
        aria-label="Search"
        placeholder="A job, node, allocation, service or id"
        value={typed}
        onKeyDown={onKey}
        onInput={(event) => {
          setTyped(event.currentTarget.value);
          setPosition(0);
          setEntered(false);
        }}
      />
      {text.length >= 2 && (
        <Await value={found} what="matches">
          {list}
        </Await>
      )}
      <div class="actions end">
        <button type="button" onClick={closeDialog}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
