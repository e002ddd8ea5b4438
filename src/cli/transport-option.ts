import { InvalidArgumentError, Option } from "commander";
import { TRANSPORTS, type Transport } from "../agent/control/link.ts";

function transportOf(written: string): Transport {
  const transport = TRANSPORTS.find((name) => name === (written.trim() || "auto"));
  if (transport === undefined) throw new InvalidArgumentError(`Give ${TRANSPORTS.join(" or ")}.`);
  return transport;
}

export function transportOption(): Option {
  return new Option("--transport <auto|http>", "auto polls over a WebSocket where it can; http never does")
    .env("DROVER_TRANSPORT")
    .argParser(transportOf)
    .default("auto");
}
