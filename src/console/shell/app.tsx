import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect, useRef } from "preact/hooks";
import { AllocationPage } from "../allocation/allocation-page.tsx";
import { token } from "../data/client.ts";
import { WithRights } from "../data/rights.tsx";
import { HistoryPage } from "../history/history.tsx";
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
import { PipelinePage } from "../pipeline/pipeline-page.tsx";
import { PipelinesPage } from "../pipeline/pipelines-page.tsx";
import { QueuePage } from "../queue/queue-page.tsx";
import { ResourcesPage } from "../resources/resources-page.tsx";
import { VolumePage } from "../resources/volume-page.tsx";
import { RunPage } from "../run/run-page.tsx";
import { ServicePage } from "../service/service-page.tsx";
import { ServicesPage } from "../service/services-page.tsx";
import { NewVariablePage, VariablePage } from "../variable/variable-page.tsx";
import { VariablesPage } from "../variable/variables-page.tsx";
import { Banners } from "./banners.tsx";
import { Header } from "./header.tsx";
import { openDialog } from "./open-dialog.ts";
import { Search } from "./search.tsx";
import { ShortcutList, useShortcuts } from "./shortcuts.tsx";
import { OwnToken, SignIn } from "./sign-in.tsx";

/** A variable or a service is written with its namespace as a job is. */
function variablePage(name: string): VNode {
  if (name === "new") return <NewVariablePage />;
  const { JobID: Path, Namespace } = parseJobLabel(name.replace(/^var\//, ""));
  return Path ? <VariablePage name={{ Path, Namespace }} /> : <VariablesPage />;
}

function servicePage(name: string): VNode {
  const { JobID: Name, Namespace } = parseJobLabel(name);
  return Name ? <ServicePage name={{ Name, Namespace }} /> : <ServicesPage />;
}

function Page({ section, id }: { section: string; id: string }): VNode {
  const name = decodeURIComponent(id);
  if (section === "jobs") return name ? <JobPage name={parseJobLabel(name)} /> : <JobsPage />;
  if (section === "run") return <RunPage key={parameter("job")} editing={parameter("job")} />;
  if (section === "allocations" && name) return <AllocationPage id={name} />;
  if (section === "clients" && name) return <NodePage id={name} />;
  if (section === "queue") return <QueuePage />;
  if (section === "pipelines") return name ? <PipelinePage name={parseJobLabel(name)} /> : <PipelinesPage />;
  if (section === "services") return servicePage(name);
  if (section === "variables") return variablePage(name);
  if (section === "volumes" && name) return <VolumePage id={name} />;
  if (section === "resources" || section === "volumes") return <ResourcesPage />;
  if (section === "history") return <HistoryPage />;
  if (section === "" || section === "clients") return <MapPage />;
  return (
    <Empty title="There is no such page">
      <Link href={pages.map()}>Go to the cluster map</Link>
    </Empty>
  );
}

let isFirstPage = true;

function Main({ section, id }: { section: string; id: string }): VNode {
  const [error] = useErrorBoundary();
  const element = useRef<HTMLElement>(null);
  // The link that led here has gone with its page, so the keyboard goes on from the start of this one.
  useLayoutEffect(() => {
    if (!isFirstPage && document.activeElement === document.body) element.current?.focus({ preventScroll: true });
    isFirstPage = false;
  }, []);
  return (
    <main ref={element} id="main" tabIndex={-1}>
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
      <WithRights key={viewpoint}>
        <Header section={section} />
        <Banners />
        <Main key={pathname} section={section} id={rest.join("/")} />
      </WithRights>
      {dialog === "search" && <Search />}
      {dialog === "sign-in" && <SignIn />}
      {dialog === "token" && <OwnToken />}
      {dialog === "keys" && <ShortcutList />}
      <Toast />
    </>
  );
}
