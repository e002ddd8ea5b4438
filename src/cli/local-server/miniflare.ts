import { createRequire } from "node:module";

// To import it, Node.js would first scan its 3 MB of CommonJS for names, which takes longer than loading it.
export const { D1_PLUGIN, Miniflare }: typeof import("miniflare") = createRequire(import.meta.url)("miniflare");
