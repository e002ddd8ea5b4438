import { relative } from "node:path";
import type { Command } from "commander";
import { DEV_NODES, DevCluster } from "../dev-cluster/dev-cluster.ts";
import { portNumber } from "../option-values.ts";
import { packageFile } from "../package-files.ts";
import { print, printWarnings } from "../terminal/print.ts";
import { printColumns } from "../terminal/table.ts";
import { styled } from "../terminal/text.ts";
import { shellWord } from "../terminal/wording.ts";

const DEFAULT_PORT = 4646;

function printWelcome(address: string): void {
  const nearby = relative(process.cwd(), packageFile("examples"));
  const examples = nearby.startsWith("..") ? packageFile("examples") : nearby;
  const needsAddress = address !== (process.env.NOMAD_ADDR || `http://127.0.0.1:${DEFAULT_PORT}`);

  print(styled("green", `Drover is ready at ${address}`), ', running the job "hello" on this machine.');
  print(`The console is at ${address}/ui/`);
  print();
  printColumns(
    DEV_NODES.map((node) => [node.name, `pool ${node.pool}`, `datacenter ${node.datacenter}`]),
    "  ",
  );
  print();
  print("In another terminal, try:");
  print();
  // Whoever came through `npm start` or `npx` may have no `drover` on the PATH.
  if (process.env.npm_lifecycle_event) print(`  alias drover=${shellWord(shellWord(packageFile("dist/cli/main.js")))}`);
  if (needsAddress) print(`  export NOMAD_ADDR=${address}`);
  print("  drover job status hello");
  print("  drover alloc logs -f --job hello");
  print("  drover node drain --dry-run alpha");
  print(`  drover job plan --var pool=edge ${shellWord(`${examples}/hello.nomad.hcl`)}`);
  print();
  print("Each file in that folder says what else to try. The nomad CLI works too.");
  print("Ctrl-C stops everything, and keeps nothing.");
}

async function dev({ port }: { port: number }): Promise<void> {
  const interrupted = new Promise((resolve) => {
    // These stay in place, so a second Ctrl-C cannot cut the clean-up short.
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
  });
  const cluster = new DevCluster();
  const serve = async (): Promise<never> => {
    print("Starting a control plane and three nodes...");
    printWelcome(await cluster.start(port));
    return cluster.watch((name) => printWarnings(`The ${name} has ended, so its node will go down.`));
  };
  try {
    await Promise.race([serve(), interrupted]);
  } finally {
    await cluster.stop();
  }
  print();
  print("Stopped the tasks, the nodes and the control plane.");
}

export function define(command: Command): void {
  command
    .option("--port <port>", "the port on 127.0.0.1; 0 picks a free one", portNumber, DEFAULT_PORT)
    .addHelpText("after", "\nExample:\n  drover dev --port 5656")
    .action(dev);
}
