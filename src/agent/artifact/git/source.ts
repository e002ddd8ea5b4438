import type { Artifact } from "../../../model/job/job.ts";

const TRANSPORTS = ["https:", "http:", "ssh:", "git:"];
export const ALLOWED_PROTOCOLS = TRANSPORTS.map((transport) => transport.slice(0, -1)).join(":");

const SHORTHAND = /^(github\.com|gitlab\.com|bitbucket\.org)\/([^/]+\/[^/]+?)(?:\.git)?(?:\/(.*))?$/i;
/** Neither a user nor a host may look like one of ssh's options. */
const SCP_LIKE = /^\w[\w.-]*@(\w[\w.-]*|\[[\da-f:]+\]):[^\s-]/i;
const HOST = /^(\w[\w.-]*|\[[\da-f:]+\])$/i;
/** What git allows in a name, less all that it would read as an option, a refspec or a search. */
const REF = /^(?![-+])[^\s\p{Cc}~^:?*[\\]+$/u;

/** A git artifact's `source` and `options`, taken apart. */
export interface GitSource {
  /** Without a password, so it can be on a command line and stay in `.git`. */
  readonly remote: string;
  readonly login: { readonly origin: string; readonly user: string; readonly password: string } | null;
  /** What `repository//folder` picks, or "". */
  readonly subfolder: string;
  /** "" for the default branch. */
  readonly ref: string;
  /** 0 for all the history. */
  readonly depth: number;
  readonly sshKey: Buffer | null;
}

function parseUrl(written: string): Pick<GitSource, "remote" | "login"> {
  const url = URL.parse(written);
  if (url === null || !TRANSPORTS.includes(url.protocol) || !HOST.test(url.hostname)) {
    throw new Error("git needs a URL with https, http, ssh or git, or the form user@host:path");
  }
  const [user, password] = [decodeURIComponent(url.username), decodeURIComponent(url.password)];
  if (/\p{Cc}/u.test(user + password)) throw new Error("a user or password cannot hold a control character");
  if (!url.protocol.startsWith("http")) {
    if (password !== "" || user.startsWith("-")) throw new Error('over ssh, name a user and give the option "sshkey"');
    return { remote: url.href, login: null };
  }
  Object.assign(url, { username: "", password: "" });
  return { remote: url.href, login: user || password ? { origin: url.origin, user, password } : null };
}

function parseAddress(address: string): Pick<GitSource, "remote" | "login" | "subfolder"> {
  const [repository = "", ...folders] = address.split(/(?<!:)\/\//);
  const subfolder = folders.join("/");
  const [, host, project, rest = ""] = SHORTHAND.exec(repository) ?? [];
  // GitLab has groups within groups, so there only `//` begins a folder.
  if (host?.toLowerCase() === "gitlab.com") return { ...parseUrl(`https://${repository}`), subfolder };
  if (host)
    return { ...parseUrl(`https://${host}/${project}.git`), subfolder: [rest, subfolder].filter(Boolean).join("/") };
  return { ...(SCP_LIKE.test(repository) ? { remote: repository, login: null } : parseUrl(repository)), subfolder };
}

function parseKey(base64: string): Buffer {
  const key = Buffer.from(base64, "base64").toString().replaceAll("\r\n", "\n").trim();
  if (!key.startsWith("-----BEGIN ")) throw new Error("sshkey must be a private key in base64");
  return Buffer.from(`${key}\n`);
}

export function parseGitSource({ GetterSource, GetterOptions }: Artifact): GitSource {
  const [address = "", ...query] = GetterSource.trim()
    .replace(/^git::/i, "")
    .split("?");
  // A key or a tag may have a plus, and neither has a space.
  const inQuery = Object.fromEntries(new URLSearchParams(query.join("?").replaceAll("+", "%2B")));
  const { ref = "", depth = "", sshkey = "", ...others } = { ...inQuery, ...GetterOptions };
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new Error(`git takes the options ref, depth and sshkey, and not "${unknown}"`);
  if (ref !== "" && !REF.test(ref)) throw new Error(`ref "${ref}" is not the name of a branch, a tag or a commit`);
  if (!/^\d{0,9}$/.test(depth)) throw new Error("depth must be a whole number");
  return { ...parseAddress(address), ref, depth: Number(depth), sshKey: sshkey === "" ? null : parseKey(sshkey) };
}
