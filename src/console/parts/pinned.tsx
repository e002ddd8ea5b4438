import type { VNode } from "preact";
import { useState } from "preact/hooks";

/** A question's hidden field. It keeps the value that it had when the question was opened, whatever changes behind it. */
export function Pinned({ name, value }: { name: string; value: number }): VNode {
  const [pinned] = useState(value);
  return <input type="hidden" name={name} value={pinned} />;
}
