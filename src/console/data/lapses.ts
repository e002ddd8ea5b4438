import { useEffect } from "preact/hooks";
import { SharedValue } from "../parts/shared-value.ts";
import type { ApiError } from "./client.ts";

/** Why each reading on the page that is out of date is so. */
export const lapses = new SharedValue<readonly ApiError[]>([]);

/** Lists an error among the lapses for as long as a component has it. */
export function useLapse(error: ApiError | undefined): void {
  useEffect(() => {
    if (!error) return;
    lapses.set([...lapses.value, error]);
    return () => lapses.set(lapses.value.filter((other) => other !== error));
  }, [error]);
}
