import type { VNode } from "preact";
import type { VariableStub } from "../../model/replies/variable.ts";
import { withQuery } from "../data/client.ts";
import { need, useLack, usePartialView } from "../data/rights.tsx";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { chosenNamespace } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Badge } from "../parts/badge.tsx";
import { Filtered, ListFilter } from "../parts/filtered.tsx";
import { PageHeading } from "../parts/layout.tsx";
import { Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";
import { When } from "../parts/when.tsx";

function table(variables: VariableStub[]): VNode {
  return (
    <Table
      rows={variables}
      keyOf={({ Namespace, Path }) => `${Namespace}/${Path}`}
      columns={{
        Path: (variable) => <Link href={pages.variable(variable)}>{variable.Path}</Link>,
        Namespace: (variable) => variable.Namespace,
        Changed: (variable) => <When time={variable.ModifyTime} />,
        "": (variable) => variable.Lock && <Badge word="locked" tone="warn" />,
      }}
    />
  );
}

export function VariablesPage(): VNode {
  const variables = useLive(withQuery("/v1/vars", { namespace: chosenNamespace() }), "blocking");
  const isPartial = usePartialView();
  const mayCreate = useLack([need.variable("write")]) === "";
  const none = (
    <Empty title={isPartial ? "There is none that your token may list" : "There are no variables here yet"} />
  );
  return (
    <>
      <PageHeading title="Variables">
        <ListFilter what="variables" />
        {mayCreate && (
          <Link class="button" href={pages.newVariable()}>
            New variable
          </Link>
        )}
      </PageHeading>
      <div class="panel">
        <Filtered value={variables} what="variables" wordsOf={({ Path }) => [Path]} none={none}>
          {table}
        </Filtered>
        {isPartial && variables.data && <p class="muted">Paths that your token may not list are left out.</p>}
      </div>
    </>
  );
}
