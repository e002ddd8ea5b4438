import type { Service } from "miniflare";
import { Failure } from "../failure.ts";
import { D1_PLUGIN } from "./miniflare.ts";

const BOOKMARK = "await this.state.storage.getCurrentBookmark()";

/**
 * Miniflare's D1 ends each query by taking a bookmark, which workerd writes to disk and flushes. So every read would
 * hold the server's one thread for an fsync. Only D1's Sessions API uses bookmarks, and Drover does not use that.
 * Writes are as durable without: the object's output gate holds their reply until they are on disk.
 * Miniflare has no setting for it, so this edits its source.
 */
export function keepReadsFromWriting(): void {
  const { getServices } = D1_PLUGIN;
  D1_PLUGIN.getServices = async (options: Parameters<typeof getServices>[0]): Promise<Service[]> => {
    const services = (await getServices(options)) as Service[];
    // Miniflare also asks on behalf of Workers that have no database.
    if (services.length > 0) dropBookmarks(services);
    return services;
  };
}

/** Throws unless the source is as expected, as a server that is silently slow would be hard to explain. */
export function dropBookmarks(services: readonly Service[]): void {
  const modules = services.flatMap((service) => {
    const worker = "worker" in service ? service.worker : undefined;
    return (worker && "modules" in worker && worker.modules) || [];
  });
  const sources = modules.flatMap((module) => ("esModule" in module ? module : []));
  const taking = sources.filter(({ esModule }) => esModule?.includes(BOOKMARK));
  for (const module of taking) module.esModule = module.esModule?.replace(BOOKMARK, '""');
  if (taking.length !== 1 || sources.some(({ esModule }) => esModule?.includes("getCurrentBookmark"))) {
    throw new Failure(
      "This is not the Miniflare that Drover was built for: its D1 takes bookmarks in another way. Install the version in Drover's package.json, or update quiet-reads.ts.",
    );
  }
}
