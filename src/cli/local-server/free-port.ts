import { once } from "node:events";
import { createServer } from "node:net";
import { Failure } from "../failure.ts";

export const LOOPBACK = "127.0.0.1";

/** Fails early and in plain words, where workerd would fail late with a stack trace. */
export async function requireFreePort(port: number, host = LOOPBACK): Promise<void> {
  const probe = createServer((visitor) => visitor.destroy());
  try {
    await once(probe.listen(port, host), "listening");
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "EADDRNOTAVAIL")
      throw new Failure(`${host} is not an address of this machine. Choose another --bind.`);
    if (code !== "EADDRINUSE") throw new Failure(`Cannot listen on port ${port}: ${message}. Choose another --port.`);
    throw new Failure(
      `Port ${port} is already in use, perhaps by another Drover or by Nomad. Stop that, or choose another --port.`,
    );
  }
  await once(probe.close(), "close");
}
