import { SharedValue, useShared } from "../parts/shared-value.ts";

export const EVERY_NAMESPACE = "*";

/** Whatever a page shows is in its address, so that any view can be shared as a link. */
export const address = new SharedValue(new URL(location.href));

addEventListener("popstate", () => address.set(new URL(location.href)));

export function navigate(href: string): void {
  const samePage = new URL(href, location.href).pathname === location.pathname;
  history.pushState(null, "", href);
  address.set(new URL(location.href));
  if (!samePage) scrollTo(0, 0);
}

/** The present address with some parameters changed. An empty value removes one. */
export function hrefWith(changes: Record<string, string>): string {
  const url = new URL(address.value);
  for (const [name, value] of Object.entries(changes)) {
    if (value === "") url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  return url.pathname + url.search;
}

export function parameter(name: string): string {
  return address.value.searchParams.get(name) ?? "";
}

/** State kept in a query parameter. Changing it adds nothing to the browser's history. */
export function useParameter(name: string): [string, (value: string) => void] {
  useShared(address);
  const change = (value: string): void => {
    history.replaceState(null, "", hrefWith({ [name]: value }));
    address.set(new URL(location.href));
  };
  return [parameter(name), change];
}

export function chosenNamespace(): string {
  return parameter("namespace") || EVERY_NAMESPACE;
}
