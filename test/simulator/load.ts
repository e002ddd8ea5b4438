import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { runInThisContext } from "node:vm";
import { build, type Plugin } from "esbuild";

/** A deliberate bug: one piece of a source file's text, replaced. */
export interface Mutation {
  readonly file: string;
  readonly from: string;
  readonly to: string;
}

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

function mutating({ file, from, to }: Mutation): Plugin {
  const target = pathOf(`../../${file}`);
  return {
    name: "mutation",
    async setup({ onLoad }) {
      const source = await readFile(target, "utf8");
      if (source.split(from).length !== 2) throw new Error(`${file} must have this text exactly once: ${from}`);
      const mutated = { contents: source.replace(from, () => to), loader: "ts" } as const;
      onLoad({ filter: /\.ts$/ }, ({ path }) => (path === target ? mutated : undefined));
    },
  };
}

/** The simulator and the region as one bundle, which runs several times faster than under a test loader. */
export async function loadSimulator(mutation?: Mutation): Promise<typeof import("./simulation.ts")> {
  const { outputFiles } = await build({
    entryPoints: [pathOf("simulation.ts")],
    bundle: true,
    write: false,
    globalName: "simulator",
    target: "node20",
    logLevel: "silent",
    plugins: mutation ? [mutating(mutation)] : [],
  });
  return runInThisContext(`(() => { ${outputFiles[0]?.text}; return simulator; })()`, { filename: "simulator" });
}
