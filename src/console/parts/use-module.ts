import { useEffect, useState } from "preact/hooks";
import { ApiError } from "../data/client.ts";
import type { Loaded } from "../data/use-live.ts";

/** A browser never asks again for a module that failed to load, and a deploy renames them. */
const NOT_LOADED = "This part of the console could not be loaded from the server. Reload the page.";

/** Fetches a part of the console that is too large for every page to carry. */
export function useModule<Module>(load: () => Promise<Module>): Loaded<Module> {
  const [loaded, setLoaded] = useState<Loaded<Module>>({});
  useEffect(() => {
    load().then(
      (data) => setLoaded({ data }),
      () => setLoaded({ error: new ApiError(503, NOT_LOADED) }),
    );
  }, []);
  return loaded;
}
