import { D1_PLUGIN, type Service } from "miniflare";

const BOOKMARK = "await this.state.storage.getCurrentBookmark()";

/**
 * Miniflare's D1 ends each query by taking a bookmark, which workerd writes to disk and flushes. So every read would
 * hold the server's one thread for an fsync. Only D1's Sessions API uses bookmarks, and Drover does not use that.
 * Writes are as durable without: the object's output gate holds their reply until they are on disk.
 */
export function keepReadsFromWriting(): void {
  const { getServices } = D1_PLUGIN;
  D1_PLUGIN.getServices = async (options: Parameters<typeof getServices>[0]): Promise<Service[]> => {
    const services = (await getServices(options)) as Service[];
    for (const service of services) {
      const modules = "worker" in service && service.worker && "modules" in service.worker && service.worker.modules;
      for (const module of modules || []) {
        if ("esModule" in module) module.esModule = module.esModule?.replace(BOOKMARK, '""');
      }
    }
    return services;
  };
}
