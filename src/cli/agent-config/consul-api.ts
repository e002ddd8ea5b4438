import type { ConsulApiSettings } from "../../agent/config.ts";
import { Failure } from "../failure.ts";
import type { AgentOptions } from "./options.ts";

const USUAL_PORT = 8500;

/** To choose its port or its namespaces is to turn it on. */
export function consulApiOf({ consulApi, consulApiPort, consulApiNamespace }: AgentOptions): ConsulApiSettings | null {
  const isOn = consulApi ?? (consulApiPort !== undefined || consulApiNamespace !== undefined);
  if (!isOn) return null;
  if (consulApiPort === 0) throw new Failure("Give Consul's API a port from 1 to 65535.");
  const namespaces = [...new Set(consulApiNamespace ?? ["default"])];
  if (namespaces.length === 0) throw new Failure("Give Consul's API at least one namespace to show.");
  const wrong = namespaces.find((name) => !/^[a-zA-Z0-9-]{1,128}$/.test(name));
  if (wrong !== undefined) {
    throw new Failure(`Consul's API cannot show ${JSON.stringify(wrong)}. Name each namespace by itself.`);
  }
  return { port: consulApiPort ?? USUAL_PORT, namespaces };
}
