import type { VNode } from "preact";
import { useErrorBoundary } from "preact/hooks";
import { AllocationPage } from "../allocation/allocation-page.tsx";
import { token } from "../data/client.ts";
import { JobPage } from "../job/job-page.tsx";
import { JobsPage } from "../job/jobs-page.tsx";
import { MapPage } from "../map/map-page.tsx";
import { Link } from "../navigation/link.tsx";
import { address, parameter } from "../navigation/location.ts";
import { pages, parseJobLabel } from "../navigation/pages.ts";
import { NodePage } from "../node/node-page.tsx";
import { useShared } from "../parts/shared-value.ts";
import { Empty } from "../parts/states.tsx";
import { Toast } from "../parts/toast.tsx";
import { RunPage } from "../run/run-page.tsx";
import { Banners } from "./banners.tsx";
import { Header } from "./header.tsx";
import { openDialog } from "./open-dialog.ts";
import { Search } from "./search.tsx";
import { ShortcutList, useShortcuts } from "./shortcuts.tsx";
import { SignIn } from "./sign-in.tsx";

function Page({ section, id }: { section: string; id: string }): VNode {
  const name = decodeURIComponent(id);
  if (section === "jobs") return name ? <JobPage name={parseJobLabel(name)} /> : <JobsPage />;
  if (section === "run") return <RunPage key={parameter("job")} editing={parameter("job")} />;
  if (section === "allocations" && name) return <AllocationPage id={name} />;
  if (section === "clients" && name) return <NodePage id={name} />;
  if (section === "" || section === "clients") return <MapPage />;
  return (
    <Empty title="There is no such page">
      <Link href={pages.map()}>Go to the cluster map</Link>
    </Empty>
  );
}

function Main({ section, id }: { section: string; id: string }): VNode {
  const [error] = useErrorBoundary();
  return (
    <main id="main" tabIndex={-1}>
      {error ? <Empty title="This page cannot be shown">{String(error)}</Empty> : <Page section={section} id={id} />}
    </main>
  );
}

export function App(): VNode {
  const { pathname } = useShared(address);
  const dialog = useShared(openDialog);
  const [, , section = "", ...rest] = pathname.split("/");
  // With another region or token, nothing that was read before still holds.
  const viewpoint = `${parameter("region")} ${useShared(token)}`;
  useShortcuts();
  return (
    <>
      <a class="skip" href="#main">
        Skip to the content
      </a>
      <Header key={viewpoint} section={section} />
      <Banners key={`banners ${viewpoint}`} />
      <Main key={`${viewpoint} ${pathname}`} section={section} id={rest.join("/")} />
      {dialog === "search" && <Search />}
      {dialog === "token" && <SignIn />}
      {dialog === "keys" && <ShortcutList />}
      <Toast />
    </>
  );
}
