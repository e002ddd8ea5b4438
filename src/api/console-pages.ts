import type { Context } from "hono";
import type { Env } from "./env.ts";
import { plainText } from "./kit/serve.ts";

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "font-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const CONTENT_TYPES = new Map([
  ["html", "text/html; charset=utf-8"],
  ["js", "text/javascript; charset=utf-8"],
  ["css", "text/css; charset=utf-8"],
  ["svg", "image/svg+xml"],
  ["woff2", "font/woff2"],
]);

/** Serves the console. A path outside `/ui/static/` is one of its pages, and they all start from the same file. */
export async function serveConsole({ req, env }: Context<{ Bindings: Env }>): Promise<Response> {
  const file = req.path.startsWith("/ui/static/") ? req.path.slice("/ui/static/".length) : "index.html";
  const contentType = CONTENT_TYPES.get(/^[\w-]+\.(\w+)$/.exec(file)?.[1] ?? "");
  if (contentType === undefined) return plainText(404, "The console has no such file");

  const asset = await env.ASSETS.fetch(new URL(`/${file}`, req.url));
  if (!asset.ok) return plainText(404, `The console has no ${file}. "npm run build" makes its files.`);
  const headers = {
    "Content-Type": contentType,
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
  };
  return new Response(asset.body, { headers });
}
