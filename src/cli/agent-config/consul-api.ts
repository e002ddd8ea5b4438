import type { ConsulApiSettings } from "../../agent/config.ts";
import { Failure } from "../failure.ts";
import { findAddress } from "./addresses.ts";
import type { AgentOptions } from "./options.ts";

const USUAL_PORT = 8500;

function listenAddress(written: string): string {
  const address = findAddress(written);
  if (address !== undefined && !/^[0.:]+$/.test(address)) return address;
  throw new Failure(`Consul's API cannot listen on "${written}". Give one of the node's addresses, or an interface.`);
}

/** To choose any of its settings is to turn it on. */
export function consulApiOf(options: AgentOptions): ConsulApiSettings | null {
  const { consulApi, consulApiPort, consulApiNamespace, consulApiAddress, consulApiDatacenter } = options;
  const chosen = [consulApiPort, consulApiNamespace, consulApiAddress, consulApiDatacenter];
  const isOn = consulApi ?? chosen.some((setting) => setting !== undefined);
  if (!isOn) return null;
  if (consulApiPort === 0) throw new Failure("Give Consul's API a port from 1 to 65535.");
  const namespaces = [...new Set(consulApiNamespace ?? ["default"])];
  if (namespaces.length === 0) throw new Failure("Give Consul's API at least one namespace to show.");
  const wrong = namespaces.find((name) => !/^[a-zA-Z0-9-]{1,128}$/.test(name));
  if (wrong !== undefined) {
    throw new Failure(`Consul's API cannot show ${JSON.stringify(wrong)}. Name each namespace by itself.`);
  }
  const addresses = (consulApiAddress ?? []).map(listenAddress);
  return { port: consulApiPort ?? USUAL_PORT, namespaces, addresses, datacenter: consulApiDatacenter };
}
