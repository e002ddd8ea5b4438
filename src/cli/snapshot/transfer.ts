import type { Path, RoutesFor } from "../../model/replies/paths.ts";
import type { Api } from "../client/api.ts";

const INTERRUPTIONS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Has the server drop a snapshot's copy or a restore's upload once `use` is over, or the command is interrupted. */
export async function withTransfer<T>(api: Api, route: Path<RoutesFor<"DELETE">>, use: () => Promise<T>): Promise<T> {
  const drop = async (): Promise<void> => {
    for (const signal of INTERRUPTIONS) process.off(signal, interrupt);
    // If this fails too, the server drops it by itself later.
    await api.delete(route).catch(() => {});
  };
  const interrupt = (signal: NodeJS.Signals): void => void drop().then(() => process.kill(process.pid, signal));

  for (const signal of INTERRUPTIONS) process.on(signal, interrupt);
  try {
    return await use();
  } finally {
    await drop();
  }
}
