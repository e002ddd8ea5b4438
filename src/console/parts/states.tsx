import type { ComponentChildren, VNode } from "preact";
import { type ApiError, token, UNREACHABLE } from "../data/client.ts";
import { usePartialView } from "../data/rights.tsx";
import type { Loaded } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { parameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { openDialog } from "../shell/open-dialog.ts";
import { inPageWords } from "./refusal.ts";

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

/** For a list of the chosen namespaces, which is also empty if the token may not read what is there. */
export function EmptyList({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  const isPartial = usePartialView() && parameter("namespace") === "";
  return (
    <Empty title={title}>
      {children}
      {isPartial && <p>Namespaces that your token may not read are left out.</p>}
    </Empty>
  );
}

export function Failure({ error }: { error: ApiError }): VNode {
  if (error.status === 403) {
    return (
      <Empty title={token.value === "" ? "Sign in to see this" : "Your token does not allow this"}>
        <p>{error.message}</p>
        <button type="button" class="primary" onClick={() => openDialog.set("sign-in")}>
          Enter a token
        </button>
      </Empty>
    );
  }
  if (error.status === 404) {
    return (
      <Empty title="Not found">
        <p>The server says: {error.message}. It may have been removed, or be in another region.</p>
        <Link href={pages.map()}>Go to the cluster map</Link>
      </Empty>
    );
  }
  return (
    <p class="notice bad" role="alert">
      {inPageWords(error)} {error.status === UNREACHABLE && "Check that it is running."}
    </p>
  );
}

interface AwaitProps<T> {
  value: Loaded<T>;
  /** For "Loading the ...". */
  what: string;
  children(data: T): ComponentChildren;
}

/** Shows data once it has come, and until then why it has not. A banner says when it is out of date. */
export function Await<T>({ value: { data, error }, what, children }: AwaitProps<T>): VNode {
  if (data === undefined) return error ? <Failure error={error} /> : <p class="loading">Loading the {what}…</p>;
  return <>{children(data)}</>;
}
