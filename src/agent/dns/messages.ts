// What the agent and its resolver say to each other, as lines of JSON over a socket file.
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Parts, Topic } from "../../model/protocol/discovery.ts";

export const CONTROL_SOCKET = "control.sock";
export const DNS_PORT = 53;
/** For a resolver that leaves port 53 to another server. It is assigned to nothing, and only root can take it. */
export const SPARE_PORT = 253;

/** A task of this node, by which the resolver knows who asks. */
export interface KnownTask {
  readonly allocId: string;
  readonly name: string;
  readonly namespace: string;
  readonly jobId: string;
  readonly group: string;
  /** All the tasks of its group, which may share its address. */
  readonly groupTasks: readonly string[];
  /** Null unless it is known to be behind a bridge. */
  readonly address: string | null;
  readonly pid: number | null;
}

/** `node` is for the tasks in the node's own network, and `bridge` for those behind one. */
export type Listener =
  | { readonly kind: "node" | "bridge"; readonly host: string; readonly port: number }
  | { readonly kind: "machine"; readonly host: string; readonly port: number; readonly namespace: string };

/** Where the node serves Consul's API, beside the loopback. */
export interface ConsulApiPlace {
  readonly addresses: readonly string[];
  readonly port: number;
}

export interface TopicCopy<Kind extends Topic["kind"] = Topic["kind"]> {
  readonly parts: readonly (readonly [name: string, value: Parts[Kind]])[];
  readonly denied: boolean;
}

export type ToResolver =
  /** A resolver that no task needs ends when the agent leaves it. */
  | {
      readonly kind: "tasks";
      readonly tasks: readonly KnownTask[];
      readonly consulApi: ConsulApiPlace | null;
      readonly isNeeded: boolean;
    }
  /** Null once the node no longer follows it. */
  | { readonly kind: "topic"; readonly topic: Topic; readonly copy: TopicCopy | null }
  | { readonly kind: "listen"; readonly listener: Listener }
  | { readonly kind: "close"; readonly listener: Listener["kind"]; readonly except: Listener | null };

/** The first message. A later version of the agent reads it, so it must stay as it is. */
export interface Greeting {
  readonly kind: "greeting";
  readonly program: string;
  readonly pid: number;
  readonly tasks: readonly KnownTask[];
}

export type FromResolver =
  | Greeting
  | { readonly kind: "listening"; readonly listener: Listener["kind"]; readonly obstacle: string | null }
  | { readonly kind: "wanted"; readonly topic: Topic };

export function send<Message>(socket: Socket, message: Message): void {
  socket.write(`${JSON.stringify(message)}\n`);
}

/** A line that is cut short, as when the other side is killed, ends the connection. */
export function receive<Message>(socket: Socket, take: (message: Message) => void): void {
  const lines = createInterface({ input: socket }).on("error", () => {});
  lines.on("line", (line) => {
    let message: Message;
    try {
      message = JSON.parse(line);
    } catch {
      return void socket.destroy();
    }
    take(message);
  });
}

export function keyOfTopic(topic: Topic): string {
  return "namespace" in topic ? `${topic.kind}/${topic.namespace}` : topic.kind;
}
