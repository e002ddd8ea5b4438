import type { Command } from "commander";
import { Api } from "../client/api.ts";
import { asClient, type ClientOptions, present } from "../client/client-command.ts";
import { only } from "../client/lookup.ts";
import { openInBrowser } from "../login/browser.ts";
import { print } from "../terminal/print.ts";

interface UiOptions extends ClientOptions {
  authenticate?: boolean;
  showUrl?: boolean;
}

const SECTIONS = { jobs: "jobs", nodes: "clients", allocs: "allocations" } as const;

/** Takes the start of the id of a job, a node or an allocation. */
async function pageOf(api: Api, typed: string): Promise<string> {
  const { Matches } = await api.put("/v1/search", { Prefix: typed, Context: "all" });
  const found = Object.entries(SECTIONS).flatMap(([context, section]) =>
    (Matches[context] ?? []).map((id) => ({ section, id })),
  );
  const exact = found.filter(({ id }) => id === typed);
  const advice = "Give the id of a job, a node or an allocation.";
  const { section, id } = only(
    "page",
    typed,
    exact.length > 0 ? exact : found,
    (each) => `${each.section}/${each.id}`,
    advice,
  );
  const namespace = section === "jobs" && api.namespace && api.namespace !== "*" ? `@${api.namespace}` : "";
  return `${section}/${encodeURIComponent(id)}${namespace}`;
}

async function open(typed: string | undefined, options: UiOptions): Promise<void> {
  const api = new Api(options);
  const page = `/ui/${typed === undefined ? "" : await pageOf(api, typed)}`;
  const oneTime = options.authenticate ? await api.put("/v1/acl/token/onetime") : undefined;
  const { href } = api.url(page, { ott: oneTime?.OneTimeToken.OneTimeSecretID });
  const isOpen = !options.showUrl && !options.json && (await openInBrowser(href));
  present(options, { URL: href }, () => print(isOpen ? `Opened ${api.url(page).href}` : href));
}

export function define(command: Command): void {
  asClient(command, ["ui --authenticate", "ui web"])
    .argument("[id]", "a job, a node or an allocation")
    .option("--authenticate", "sign in with the token in use, through a link that works once")
    .option("--show-url", "print the address, and open no browser")
    .action(open);
}
