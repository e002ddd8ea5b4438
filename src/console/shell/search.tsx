import type { TargetedKeyboardEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { post, withQuery } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { chosenNamespace, navigate } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Dialog } from "../parts/dialog.tsx";
import { shortId } from "../parts/format.ts";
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

async function search(text: string, signal: AbortSignal): Promise<Hit[]> {
  const scope = { namespace: chosenNamespace() };
  const [named, identified] = await Promise.all([
    post(withQuery("/v1/search/fuzzy", scope), { Text: text }, signal),
    ID_PREFIX.test(text) ? post(withQuery("/v1/search", scope), { Prefix: text }, signal) : null,
  ]);
  const byName = (
    heading: string,
    kind: string,
    lead: (ids: readonly string[]) => Pick<Hit, "detail" | "href">,
  ): Hit[] =>
    (named.Matches[heading] ?? [])
      .slice(0, MOST_OF_A_KIND)
      .map(({ ID, Scope = [] }) => ({ kind, name: ID, ...lead(Scope) }));
  const byId = (heading: string, kind: string, page: (id: string) => string): Hit[] =>
    (identified?.Matches[heading] ?? [])
      .slice(0, MOST_OF_A_KIND)
      .map((id) => ({ kind, name: id, detail: "", href: page(id) }));
  const inJob = ([Namespace = "", JobID = ""]: readonly string[]): Pick<Hit, "detail" | "href"> => ({
    detail: `${Namespace} / ${JobID}`,
    href: pages.job({ Namespace, JobID }),
  });
  return [
    ...byName("jobs", "job", (scope) => ({ ...inJob(scope), detail: scope[0] ?? "" })),
    ...byName("nodes", "node", ([id = ""]) => ({ detail: shortId(id), href: pages.node(id) })),
    ...byId("nodes", "node", pages.node),
    ...byId("allocs", "allocation", pages.allocation),
    ...byName("allocs", "allocation", ([, id = ""]) => ({ detail: shortId(id), href: pages.allocation(id) })),
    ...byName("services", "service", inJob),
    ...byName("images", "image", inJob),
  ];
}

function go(hit: Hit | undefined): void {
  if (!hit) return;
  closeDialog();
  navigate(hit.href);
}

export function Search(): VNode {
  const [typed, setTyped] = useState("");
  const [position, setPosition] = useState(0);
  const text = typed.trim();
  const found = useAnswer(text.length < 2 ? null : text, (signal) => search(text, signal));
  const hits = found.data ?? [];
  const onKey = (event: TargetedKeyboardEvent<HTMLInputElement>): void => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step || event.key === "Enter") event.preventDefault();
    if (step && hits.length > 0) setPosition((position + step + hits.length) % hits.length);
    if (event.key === "Enter") go(hits[position]);
  };
  const list = (): VNode => (
    <div class="hits">
      {hits.map((hit, index) => (
        <button type="button" key={index} aria-current={index === position} onClick={() => go(hit)}>
          <span class="badge quiet">{hit.kind}</span>
          <strong>{hit.name}</strong>
          <span class="muted">{hit.detail}</span>
        </button>
      ))}
      {hits.length === 0 && <p class="muted">Nothing matches “{text}”.</p>}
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
