import type { VNode } from "preact";
import { useState } from "preact/hooks";
import stripAnsi from "strip-ansi";
import type { AllocationReply } from "../../model/replies/allocation.ts";
import type { FileInfo } from "../../model/replies/relayed.ts";
import { asApiError, read, request } from "../data/client.ts";
import { useAnswer } from "../data/use-answer.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { hrefWith, useParameter } from "../navigation/location.ts";
import { byteAmount } from "../parts/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Await, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { announce } from "../parts/toast.tsx";
import { When } from "../parts/when.tsx";
import { nodeRoute } from "./node-route.ts";

const MOST_SHOWN_BYTES = 256 * 1024;

interface PathProps {
  alloc: AllocationReply;
  path: string;
}

function Folder({ alloc, path }: PathProps): VNode {
  const listing = useLive(nodeRoute("/v1/client/fs/ls/:id", alloc, { path }), { everyMs: 5000 });
  const link = ({ Name, IsDir }: FileInfo): VNode => (
    <Link href={hrefWith({ path: path === "/" ? Name : `${path}/${Name}` })}>{IsDir ? `${Name}/` : Name}</Link>
  );
  const table = (entries: readonly FileInfo[]): VNode => (
    <Table
      rows={entries.toSorted((a, b) => Number(b.IsDir) - Number(a.IsDir))}
      keyOf={(entry) => entry.Name}
      columns={{
        Name: link,
        Size: (entry) => !entry.IsDir && byteAmount(entry.Size),
        Mode: (entry) => <code>{entry.FileMode}</code>,
        Changed: (entry) => <When time={entry.ModTime} />,
      }}
    />
  );
  return (
    <Await value={listing} what="folder">
      {(entries) => (entries.length > 0 ? table(entries) : <Empty title="This folder is empty" />)}
    </Await>
  );
}

/** A link cannot carry the token, so the file is fetched first. */
async function download({ alloc, path }: PathProps, name: string): Promise<void> {
  try {
    const content = await (await request(nodeRoute("/v1/client/fs/cat/:id", alloc, { path }))).blob();
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    announce(asApiError(error).message);
  }
}

function FileView({ alloc, path, info, onReread }: PathProps & { info: FileInfo; onReread(): void }): VNode {
  const [readAt] = useState(() => new Date().toISOString());
  const route = nodeRoute("/v1/client/fs/readat/:id", alloc, { path, limit: MOST_SHOWN_BYTES });
  const content = useAnswer(route, async (signal) => (await request(route, { signal })).text());
  return (
    <>
      <Await value={content} what="file">
        {(text) =>
          text.includes("\0") ? (
            <Empty title="This file is not text" />
          ) : (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it.
            <pre class="log" tabIndex={0}>
              {stripAnsi(text)}
            </pre>
          )
        }
      </Await>
      <div class="actions">
        <button type="button" onClick={() => download({ alloc, path }, info.Name)}>
          Download {byteAmount(info.Size)}
        </button>
        <button type="button" onClick={onReread}>
          Read again
        </button>
        <span class="muted">
          It was read <When time={readAt} />, and is not followed.
        </span>
        {info.Size > MOST_SHOWN_BYTES && <span class="muted">Only the first {byteAmount(MOST_SHOWN_BYTES)} show.</span>}
      </div>
    </>
  );
}

export function Files({ alloc }: { alloc: AllocationReply }): VNode {
  const [written] = useParameter("path");
  const parts = written.split("/").filter(Boolean);
  const path = parts.join("/") || "/";
  const route = nodeRoute("/v1/client/fs/stat/:id", alloc, { path });
  const [round, setRound] = useState(0);
  const entry = useAnswer(`${round} ${route}`, (signal) => read(route, signal));
  const trail = (
    <nav class="trail" aria-label="Path">
      {["allocation", ...parts].map((part, depth) => (
        <Link key={depth} href={hrefWith({ path: parts.slice(0, depth).join("/") })} current={depth === parts.length}>
          {part}
        </Link>
      ))}
    </nav>
  );
  return (
    <Panel title="Files" beside={trail}>
      {entry.error && <p class="notice warn">{entry.error.message}</p>}
      {!entry.error && (
        <Await value={entry} what="files">
          {(info) =>
            info.IsDir ? (
              <Folder alloc={alloc} path={path} />
            ) : (
              <FileView {...{ alloc, path, info }} onReread={() => setRound(round + 1)} />
            )
          }
        </Await>
      )}
    </Panel>
  );
}
