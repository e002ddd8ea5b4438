import type { VNode } from "preact";
import { SharedValue, useShared } from "./shared-value.ts";

const SHOWN_MS = 5000;

const latest = new SharedValue("");
let timer: number | undefined;

export function announce(message: string): void {
  latest.set(message);
  clearTimeout(timer);
  timer = setTimeout(() => latest.set(""), SHOWN_MS);
}

export function Toast(): VNode {
  const message = useShared(latest);
  return <div role="status">{message && <p class="toast">{message}</p>}</div>;
}
