import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { token } from "../data/client.ts";
import { useLive } from "../data/use-live.ts";
import { Link } from "../navigation/link.tsx";
import { navigate, parameter } from "../navigation/location.ts";
import { pages } from "../navigation/pages.ts";
import { Choice, type Option } from "../parts/fields.tsx";
import { openDialog } from "./open-dialog.ts";

const THEME_KEY = "drover.theme";
const THEMES: Option[] = [
  ["", "Auto theme"],
  ["light", "Light"],
  ["dark", "Dark"],
];

/** Each has a page of its own, and the sections of the address that belong to it. */
const AREAS = [
  { title: "Cluster", page: pages.map, sections: ["", "clients"] },
  { title: "Jobs", page: pages.jobs, sections: ["jobs", "allocations"] },
  { title: "Queue", page: pages.queue, sections: ["queue"] },
  { title: "Pipelines", page: pages.pipelines, sections: ["pipelines"] },
  { title: "Services", page: pages.services, sections: ["services"] },
  { title: "Variables", page: pages.variables, sections: ["variables"] },
  { title: "Resources", page: pages.resources, sections: ["resources", "volumes"] },
  { title: "History", page: pages.history, sections: ["history"] },
  { title: "Run a job", page: pages.run, sections: ["run"] },
];

function ThemeSwitch(): VNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? "");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME_KEY, theme);
  }, [theme]);
  return <Choice label="Theme" value={theme} options={THEMES} onChange={setTheme} />;
}

/** The chosen name stays on offer even if the list lacks it, as it may after a shared link. */
function optionsOf(names: readonly string[], chosen: string): Option[] {
  return [...new Set([...names, chosen])].filter((name) => name !== "").map((name) => [name, name]);
}

function ScopeSwitches({ section }: { section: string }): VNode {
  const seldom = { everyMs: 30_000 };
  const regions = useLive("/v1/regions", seldom).data ?? [];
  const self = useLive(regions.length > 1 ? "/v1/agent/self" : null, seldom).data;
  const namespaces = useLive("/v1/namespaces", seldom).data?.map(({ Name }) => Name) ?? [];
  const region = parameter("region") || self?.config.Region || (regions.length === 1 && regions[0]) || "";
  const namespace = parameter("namespace");
  // A job or a node belongs to one scope, so a switch leads to the nearest list.
  const listPage = AREAS.find(({ sections }) => sections.includes(section))?.page ?? pages.map;
  const change = (scope: Record<string, string>): void => navigate(listPage(scope));
  return (
    <>
      {regions.length > 0 && (
        <Choice
          label="Region"
          value={region}
          options={region ? optionsOf(regions, region) : [["", "Default region"], ...optionsOf(regions, "")]}
          onChange={(name) => change({ region: name, namespace: "" })}
        />
      )}
      <Choice
        label="Namespace"
        value={namespace}
        options={[["", "All namespaces"], ...optionsOf(namespaces, namespace)]}
        onChange={(name) => change({ namespace: name })}
      />
    </>
  );
}

export function Header({ section }: { section: string }): VNode {
  return (
    <header class="top">
      <Link href={pages.map()} class="brand">
        <img src="/ui/static/favicon.svg" alt="" width="24" height="24" />
        Drover
      </Link>
      <nav aria-label="Pages">
        {AREAS.map((area) => (
          <Link key={area.title} href={area.page()} current={area.sections.includes(section)}>
            {area.title}
          </Link>
        ))}
      </nav>
      <div class="tools">
        <button type="button" class="find" onClick={() => openDialog.set("search")}>
          Search <kbd>/</kbd>
        </button>
        <ScopeSwitches section={section} />
        <ThemeSwitch />
        <button type="button" onClick={() => openDialog.set(token.value === "" ? "sign-in" : "token")}>
          {token.value === "" ? "Sign in" : "Token"}
        </button>
        <button type="button" class="keys" aria-label="Keyboard shortcuts" onClick={() => openDialog.set("keys")}>
          ?
        </button>
      </div>
    </header>
  );
}
