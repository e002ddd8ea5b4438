// The node's resolver. It is a process of its own so that, like the tasks that ask it, it outlives the agent.
import { existsSync, renameSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { log } from "../../log.ts";
import { sendSignal } from "../../machine/processes.ts";
import {
  CONTROL_SOCKET,
  type FromResolver,
  keyOfTopic,
  type Listener,
  receive,
  send,
  type ToResolver,
} from "../messages.ts";
import { Knowledge } from "./knowledge.ts";
import { Listeners } from "./listeners.ts";
import { Responder } from "./responder.ts";
import { Standby } from "./standby.ts";
import { machineResolvers } from "./upstreams.ts";

const HANDOVER_MS = 2000;
const LOOK_EVERY_MS = 10_000;

const [folder = "", program = "", ownSocket = "", predecessor = ""] = process.argv.slice(2);
const knowledge = new Knowledge((topic) => tell({ kind: "wanted", topic }));
const listeners = new Listeners(new Responder(knowledge, machineResolvers));
const standby = new Standby(folder, [process.execPath, ...process.execArgv, ...process.argv.slice(1, 5)]);
/** The latest word on the tasks, and on each topic. */
const told = new Map<string, ToResolver>();
let agent: Socket | null = null;
let isNeeded = false;
/** Set once it has taken the place of any earlier resolver. */
let portsFreeByMs: number | null = null;
let opening: Promise<void> = Promise.resolve();

function tell(message: FromResolver): void {
  if (agent !== null) send(agent, message);
}

function end(): void {
  standby.dismiss();
  listeners.closeAll();
  process.exit(0);
}

/** The predecessor answers until this one has all that it needs. It is killed, so that it leaves its address. */
async function listen(listener: Listener): Promise<void> {
  if (portsFreeByMs === null) {
    if (predecessor !== "") sendSignal(Number(predecessor), "SIGKILL");
    renameSync(ownSocket, CONTROL_SOCKET);
    portsFreeByMs = predecessor === "" ? 0 : performance.now() + HANDOVER_MS;
  }
  tell({ kind: "listening", listener: listener.kind, obstacle: await listeners.open(listener, portsFreeByMs) });
}

function obey(message: ToResolver): void {
  switch (message.kind) {
    case "tasks":
      told.set(message.kind, message);
      isNeeded = message.isNeeded;
      knowledge.consulApi = message.consulApi;
      knowledge.setTasks(message.tasks);
      break;
    case "topic":
      if (message.copy === null) told.delete(keyOfTopic(message.topic));
      else told.set(keyOfTopic(message.topic), message);
      knowledge.setTopic(message.topic, message.copy);
      break;
    case "listen":
      opening = opening.then(() => listen(message.listener)).catch((error) => log("cannot listen for DNS", error));
      break;
    case "close":
      listeners.close(message.listener, message.except);
  }
}

/** With no agent, it either ends or sees to its own return. */
function review(): void {
  if (agent !== null) return;
  if (!isNeeded || portsFreeByMs === null || !existsSync(folder) || standby.isSuperseded) end();
  standby.post([...told.values(), ...listeners.all().map((listener): ToResolver => ({ kind: "listen", listener }))]);
}

function welcome(socket: Socket): void {
  agent?.destroy();
  agent = socket;
  standby.dismiss();
  knowledge.noteNewAgent();
  // An agent that sees the socket close may start another resolver, so one that ends closes it last.
  const left = (): void => {
    if (agent === socket) agent = null;
    review();
    socket.destroy();
  };
  socket.on("error", left).on("end", left).on("close", left);
  receive(socket, obey);
  tell({ kind: "greeting", program, pid: process.pid, tasks: knowledge.tasks });
}

// Every task's lookups depend on this process, so no fault in one may end it.
process.on("uncaughtException", (error) => log("unexpected error in the resolver", error.stack));
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
process.on("SIGTERM", end);
// The folder's own path may be too long for a socket.
process.chdir(folder);
setInterval(review, LOOK_EVERY_MS);
setInterval(() => void listeners.restoreRedirects(), LOOK_EVERY_MS);
rmSync(ownSocket, { force: true });
createServer({ allowHalfOpen: true }, welcome).listen(ownSocket, () => {
  console.log("ready");
  const orders = standby.inheritedOrders();
  for (const order of orders) obey(order);
  if (orders.length > 0) void opening.then(review);
});
