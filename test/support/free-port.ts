import { once } from "node:events";
import { createServer } from "node:net";

/** Below Drover's dynamic ports, and below those that the system gives to connections and to a request for port 0. */
const FIRST_PORT = 11_000;
const PORTS = 4000;

/** Null if the port is taken. */
async function listenOn(port: number) {
  const server = createServer().listen(port, "127.0.0.1").unref();
  return once(server, "listening").then(
    () => server,
    () => null,
  );
}

/**
 * A port that no other test takes while this process lives, even if nothing listens on it for a while. It is reserved
 * by listening on its twin in the next range.
 */
export async function freePort() {
  for (let tried = 0; tried < PORTS; tried++) {
    const port = FIRST_PORT + ((process.pid + tried) % PORTS);
    if (!(await listenOn(port + PORTS))) continue;
    const trial = await listenOn(port);
    if (!trial) continue;
    await once(trial.close(), "close");
    return port;
  }
  throw new Error("No port is free");
}
