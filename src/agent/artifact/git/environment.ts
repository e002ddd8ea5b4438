// Git is told everything through its environment: it takes nothing from the machine's settings, and passes all this on to
// the gits that it starts for submodules.
import { exemptions, isExempt, NEVER_PROXIED, proxyNamed } from "../../../http-proxy/settings.ts";
import { ALLOWED_PROTOCOLS, type GitSource } from "./source.ts";

const GIVES_LOGIN = `!f() { printf 'username=%s\\npassword=%s\\n' "$DROVER_GIT_USER" "$DROVER_GIT_PASSWORD"; }; f`;

export interface GitSetting {
  /** An empty folder. */
  readonly home: string;
  /** Null for no key. */
  readonly keyPath: string | null;
  readonly insecure: boolean;
  readonly silenceMs: number;
}

/** ssh finds its user's keys without `HOME`, so it is told to use none but ours. It does read `known_hosts`. */
function sshCommand({ keyPath, insecure }: GitSetting, silenceS: number): string {
  const options = [
    `IdentityFile=${keyPath ?? "/dev/null"}`,
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "PreferredAuthentications=publickey",
    "BatchMode=yes",
    "UpdateHostKeys=no",
    `ConnectTimeout=${silenceS}`,
    `ServerAliveInterval=${silenceS}`,
    "ServerAliveCountMax=1",
    ...(insecure
      ? ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "GlobalKnownHostsFile=/dev/null"]
      : ["StrictHostKeyChecking=yes"]),
  ];
  return `ssh -F /dev/null ${options.map((option) => `-o ${option}`).join(" ")}`;
}

/** Git would take a proxy without a port to be on 1080. */
function forGit(proxy: URL | null): string {
  if (proxy === null) return "";
  const { protocol, username, password, hostname, port } = proxy;
  const login = username || password ? `${username}:${password}@` : "";
  return `${protocol}//${login}${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
}

/** For submodules and redirects too. Git knows no ports or `*.` among the exemptions, and `*` only by itself. */
function proxyVariables(): Record<string, string> {
  if (exemptions().includes("*")) return {};
  return {
    https_proxy: forGit(proxyNamed("HTTPS_PROXY")),
    http_proxy: forGit(proxyNamed("HTTP_PROXY")),
    no_proxy: [...NEVER_PROXIED, ...exemptions()].map((entry) => entry.replace(/^\*\./, ".")).join(","),
  };
}

export function gitEnvironment({ remote, login }: GitSource, setting: GitSetting): Record<string, string> {
  const silenceS = Math.ceil(setting.silenceMs / 1000);
  const webRemote = /^https?:/.test(remote) ? new URL(remote) : null;
  const config = Object.entries({
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "advice.detachedHead": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": `${silenceS}`,
    "http.sslVerify": `${!setting.insecure}`,
    // For this origin alone, so neither a redirect nor a submodule takes the password elsewhere.
    ...(login && { [`credential.${login.origin}.helper`]: GIVES_LOGIN }),
    ...(webRemote && isExempt(webRemote) && { [`http.${webRemote.origin}.proxy`]: "" }),
  });
  const numbered = config.flatMap(([key, value], index) => [
    [`GIT_CONFIG_KEY_${index}`, key],
    [`GIT_CONFIG_VALUE_${index}`, value],
  ]);
  const { PATH = "", GIT_SSL_CAINFO } = process.env;
  return {
    PATH,
    HOME: setting.home,
    LC_ALL: "C",
    GIT_ALLOW_PROTOCOL: ALLOWED_PROTOCOLS,
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_ATTR_NOSYSTEM: "1",
    GIT_TEMPLATE_DIR: setting.home,
    GIT_TERMINAL_PROMPT: "0",
    GIT_SSH_COMMAND: sshCommand(setting, silenceS),
    GIT_CONFIG_COUNT: `${config.length}`,
    ...Object.fromEntries(numbered),
    ...proxyVariables(),
    ...(GIT_SSL_CAINFO && { GIT_SSL_CAINFO }),
    ...(login && { DROVER_GIT_USER: login.user, DROVER_GIT_PASSWORD: login.password }),
  };
}
