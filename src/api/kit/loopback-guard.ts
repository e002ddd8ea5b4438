import { Refusal } from "../../model/refusal.ts";

const LOOPBACK_HOST = /^(localhost|127(\.\d{1,3}){3}|\[::1\])$/;

/**
 * Whoever can reach the API can run commands on every node. Checking the host stops a public URL and DNS rebinding;
 * checking the origin stops a web page from using its visitor's browser.
 */
export function requireLoopback(request: Request, url: URL): void {
  if (!LOOPBACK_HOST.test(url.hostname)) {
    const cause = `it has no access tokens, so it answers only on localhost, and this request was for ${url.hostname}`;
    throw new Refusal(403, `Permission denied by this server: ${cause}`);
  }
  const origin = request.headers.get("Origin");
  // A browser sends no origin with the GET of an image or a link, but still says that another site asked for it.
  const isFromElsewhere = ["cross-site", "same-site"].includes(request.headers.get("Sec-Fetch-Site") ?? "");
  if (isFromElsewhere || (origin !== null && origin !== url.origin)) {
    const cause = `it has no access tokens, so it answers no other web pages than those of ${url.origin}`;
    throw new Refusal(403, `Permission denied by this server: ${cause}`);
  }
}
