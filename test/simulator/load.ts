import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { runInThisContext } from "node:vm";
import { build, type Plugin } from "esbuild";

interface Edit {
  readonly from: string;
  readonly to: string;
}

/** A deliberate bug: one piece of a source file's text, or two, replaced. */
export interface Mutation extends Edit {
  readonly file: string;
  readonly and?: Edit;
}

const pathOf = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

function mutating(mutation: Mutation): Plugin {
  const { file, and } = mutation;
  const target = pathOf(`../../${file}`);
  return {
    name: "mutation",
    async setup({ onLoad }) {
      let contents = await readFile(target, "utf8");
      for (const { from, to } of and ? [mutation, and] : [mutation]) {
        if (contents.split(from).length !== 2) throw new Error(`${file} must have this text exactly once: ${from}`);
        contents = contents.replace(from, () => to);
      }
      const mutated = { contents, loader: "ts" } as const;
      onLoad({ filter: /\.ts$/ }, ({ path }) => (path === target ? mutated : undefined));
    },
  };
}

/** The simulator and the region as one bundle, which runs several times faster than under a test loader. */
export async function loadSimulator(mutation?: Mutation): Promise<typeof import("./index.ts")> {
  const { outputFiles } = await build({
    entryPoints: [pathOf("index.ts")],
    bundle: true,
    write: false,
    globalName: "simulator",
    target: "node20",
    logLevel: "silent",
    plugins: mutation ? [mutating(mutation)] : [],
  });
  return runInThisContext(`(() => { ${outputFiles[0]?.text}; return simulator; })()`, { filename: "simulator" });
}
