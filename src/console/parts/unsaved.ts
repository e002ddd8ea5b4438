// What has been typed into a form and not sent outlasts the form, which a change of page or of token takes away.
// It may be secret, so it is never stored, and the browser asks before a reload.
import { useLayoutEffect } from "preact/hooks";
import { hrefWith, parameter } from "../navigation/location.ts";
import { SharedValue } from "./shared-value.ts";

interface Unsaved {
  readonly title: string;
  /** The page that has its form. */
  readonly href: string;
  readonly typed: unknown;
}

/** By the form's key. */
export const unsaved = new SharedValue<ReadonlyMap<string, Unsaved>>(new Map());
/** The keys of the forms that are on the page now. */
export const openForms = new SharedValue<readonly string[]>([]);

addEventListener("beforeunload", (event) => unsaved.value.size > 0 && event.preventDefault());

export function forgetUnsaved(...keys: string[]): void {
  unsaved.set(new Map([...unsaved.value].filter(([key]) => !keys.includes(key))));
}

/** Where one form keeps what is typed into it. */
export class FormMemory<Typed> {
  readonly key: string;
  readonly #title: string;

  /** A page has one form of each title. */
  constructor(title: string) {
    this.key = JSON.stringify([parameter("region"), location.pathname, title]);
    this.#title = title;
  }

  get typed(): Typed | undefined {
    return unsaved.value.get(this.key)?.typed as Typed | undefined;
  }

  keep(typed: Typed): void {
    unsaved.set(new Map(unsaved.value).set(this.key, { title: this.#title, href: hrefWith({}), typed }));
  }

  forget(): void {
    forgetUnsaved(this.key);
  }
}

/** Counts a form as open for as long as a component shows it. */
export function useOpenForm({ key }: FormMemory<unknown>): void {
  useLayoutEffect(() => {
    openForms.set([...openForms.value, key]);
    return () => openForms.set(openForms.value.filter((other) => other !== key));
  }, [key]);
}
