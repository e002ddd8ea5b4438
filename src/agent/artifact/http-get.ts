import { get as getHttp, type IncomingMessage } from "node:http";
import { get as getHttps } from "node:https";
import { proxiedConnections } from "../../http-proxy/connections.ts";
import { parseHttpUrl } from "./source.ts";

const MAX_REDIRECTS = 10;
const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

export interface GetOptions {
  readonly headers: Readonly<Record<string, string>>;
  readonly insecure: boolean;
  readonly silenceMs: number;
  readonly signal: AbortSignal;
}

export class BadResponse extends Error {
  readonly reply: Pick<IncomingMessage, "statusCode" | "headers">;

  constructor(reply: IncomingMessage) {
    super(`bad response code: ${reply.statusCode}`);
    this.reply = reply;
  }
}

/** Gives the body of a successful reply. Headers often hold credentials, so they go to `origin` and nowhere else. */
export async function httpGet(first: URL, origin: string, options: GetOptions): Promise<IncomingMessage> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await getOnce(url, url.origin === origin ? options : { ...options, headers: {} });
    if (reply.statusCode === 200) return reply;
    reply.destroy();
    const { location } = reply.headers;
    if (!REDIRECT_STATUSES.has(reply.statusCode ?? 0) || !location) {
      throw new BadResponse(reply);
    }
    url = parseHttpUrl(location, url);
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

async function getOnce(url: URL, { headers, insecure, silenceMs, signal }: GetOptions): Promise<IncomingMessage> {
  const get = url.protocol === "https:" ? getHttps : getHttp;
  const proxied = await proxiedConnections(url, { signal });
  // A proxy that reads the request would go to the host of this header, and not to the source's.
  const namesHost = Object.keys(headers).some((name) => name.toLowerCase() === "host");
  return new Promise((resolve, reject) => {
    let reply: IncomingMessage | undefined;
    const request = get(url, {
      headers: { "user-agent": "drover", ...headers },
      rejectUnauthorized: !insecure,
      timeout: silenceMs,
      agent: (namesHost ? proxied?.tunnels : proxied?.requests) ?? false,
      signal,
    });
    request.on("response", (response) => {
      reply = response;
      resolve(response);
    });
    request.on("timeout", () => (reply ?? request).destroy(new Error(`the server sent nothing for ${silenceMs} ms`)));
    request.on("error", reject);
  });
}
