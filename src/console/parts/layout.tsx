import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Link } from "../navigation/link.tsx";
import { hrefWith } from "../navigation/location.ts";

interface HeadingProps {
  title: string;
  /** Links to what this page is part of. */
  above?: ComponentChildren;
  beside?: ComponentChildren;
  /** The page's actions. */
  children?: ComponentChildren;
}

export function PageHeading({ title, above, beside, children }: HeadingProps): VNode {
  useEffect(() => {
    document.title = `${title} · Drover`;
  }, [title]);
  return (
    <header class="page-heading">
      {above && <div class="above">{above}</div>}
      <h1>{title}</h1>
      {beside}
      <div class="actions end">{children}</div>
    </header>
  );
}

interface PanelProps {
  title: string;
  beside?: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, beside, actions, children }: PanelProps): VNode {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {beside}
        {actions && <div class="actions end">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

/** Labelled values in a row. Those that are empty are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {known.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The first tab is the default, and is left out of the address. */
export function Tabs({ names, current }: { names: readonly string[]; current: string }): VNode {
  const chosen = names.includes(current) ? current : names[0];
  return (
    <nav class="tabs" aria-label="Sections">
      {names.map((name) => (
        <Link key={name} href={hrefWith({ tab: name === names[0] ? "" : name })} current={name === chosen}>
          {name.charAt(0).toUpperCase() + name.slice(1)}
        </Link>
      ))}
    </nav>
  );
}
