// HTTPS_PROXY, HTTP_PROXY and NO_PROXY mean here what they mean to Nomad.
import { BlockList, isIP, isIPv6 } from "node:net";

type Environment = Readonly<Record<string, string | undefined>>;

/** A proxy would take these for its own machine. */
export const NEVER_PROXIED = ["localhost", "127.0.0.1", "127.0.0.0/8", "0.0.0.0", "::1", "::"];

function proxySetting(name: `${"HTTPS" | "HTTP" | "NO"}_PROXY`, env: Environment = process.env): string {
  return (env[name] || env[name.toLowerCase()] || "").trim();
}

/** The entries of NO_PROXY. */
export function exemptions(env: Environment = process.env): string[] {
  const entries = proxySetting("NO_PROXY", env).toLowerCase();
  return entries.split(/[\s,]+/).filter((entry) => entry !== "");
}

function isInRange(host: string, range: string): boolean {
  const familyOf = (address: string): "ipv4" | "ipv6" => (isIPv6(address) ? "ipv6" : "ipv4");
  const [, address = "", bits] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  const allBits = isIPv6(address) ? 128 : 32;
  if (isIP(address) === 0 || Number(bits) > allBits) return false;
  const list = new BlockList();
  list.addSubnet(address, Number(bits ?? allBits), familyOf(address));
  return list.check(host, familyOf(host));
}

/** `example.com` covers the domain and all below it. With `.` or `*.` before it, it covers only those below. */
function isInDomain(host: string, domain: string): boolean {
  return host === domain || host.endsWith(domain.replace(/^(\*?\.)?/, "."));
}

function bare(hostname: string): string {
  return hostname.replace(/^\[|\]$|\.$/g, "");
}

function covers(entry: string, url: URL): boolean {
  const [, written = entry, port] = (!isIPv6(entry) && /^(.*):(\d+)$/.exec(entry)) || [];
  if (port !== undefined && port !== (url.port || (url.protocol === "https:" ? "443" : "80"))) return false;
  const host = bare(url.hostname);
  return written === "*" || (isIP(host) === 0 ? isInDomain : isInRange)(host, bare(written));
}

export function isExempt(url: URL, env: Environment = process.env): boolean {
  return [...NEVER_PROXIED, ...exemptions(env)].some((entry) => covers(entry, url));
}

/** A `/`, `?` or `#` in a password makes a host of what comes before it, and a bare `%` cannot be decoded. */
function isWellFormed(proxy: URL): boolean {
  try {
    decodeURIComponent(`${proxy.username}:${proxy.password}`);
  } catch {
    return false;
  }
  return /^https?:$/.test(proxy.protocol) && !`${proxy.pathname}${proxy.search}${proxy.hash}`.includes("@");
}

/** Null if it is not set. An error does not quote the setting, which may hold a password. */
export function proxyNamed(name: "HTTPS_PROXY" | "HTTP_PROXY", env: Environment = process.env): URL | null {
  const written = proxySetting(name, env);
  if (written === "") return null;
  const proxy = URL.parse(written.includes("://") ? written : `http://${written}`);
  if (proxy !== null && isWellFormed(proxy)) return proxy;
  throw new Error(
    `${name} must be an http:// or https:// URL, such as http://proxy.example.com:3128, with any password percent-encoded`,
  );
}

/** Null if the URL is reached directly. */
export function proxyFor(url: URL, env: Environment = process.env): URL | null {
  return isExempt(url, env) ? null : proxyNamed(url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY", env);
}
