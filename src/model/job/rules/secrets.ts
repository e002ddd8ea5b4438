import { variablePathFault } from "../../variable.ts";
import type { Secret, Task, TaskGroup } from "../job.ts";
import { BUILT_IN_SECRET_PROVIDERS, partsOfReference, secretsNamedIn, secretsUsedBy } from "../secrets.ts";
import { isInterpolated, quote, type Report } from "./report.ts";

const VAULT_ENGINES = ["kv_v1", "kv_v2"];

/** A plugin runs as the agent's user. No such list is whole, so a node can name all that it allows instead. */
const LOADS_CODE = [
  /^(PATH|HOME|ENV|IFS|PS4|SHELL|SHELLOPTS|CDPATH|FPATH|ZDOTDIR|BROWSER|EDITOR|VISUAL|(\w+_)?(PAGER|ASKPASS))$/,
  /^(GCONV_PATH|GLIBC_TUNABLES|LOCPATH|NLSPATH|CLASSPATH|OPENSSL_(CONF|MODULES|ENGINES))$/,
  /^(AWS_CONFIG_FILE|AWS_SHARED_CREDENTIALS_FILE|KUBECONFIG|DOCKER_CONFIG|GNUPGHOME|CURL_HOME|WGETRC)$/,
  /^(LD_|BASH|NODE_|PYTHON|PERL|RUBY|GEM_|BUNDLE_|_?JAVA_|JDK_|LUA_|PHP|TCL|DOTNET_|CORECLR_|GIT_|XDG_)/,
];

export function checkSecrets(task: Task, report: Report): void {
  const { Secrets = [] } = task;
  report.each("Secrets", Secrets, checkSecret);
  const names = Secrets.map(({ Name }) => Name);
  report.unique("Secrets", "secret", names);

  // Without any block, such a text may be meant for the task's own program.
  const ofReferences = Secrets.length > 0 ? report : report.lenient();
  for (const reference of secretsUsedBy(task)) {
    const { name, key } = partsOfReference(reference);
    const written = quote(`\${${reference}}`);
    if (!names.includes(name)) ofReferences.error("Secrets", `${written} names no secret block of this task`);
    else if (!/^[\w.-]+$/.test(key)) report.error("Secrets", `${written} needs a key of letters, digits and . - _`);
  }
}

export function checkSecretsOfGroup({ Services, Tasks }: TaskGroup, report: Report): void {
  const [reference] = Tasks.some(({ Secrets }) => Secrets) ? secretsNamedIn(Services) : [];
  if (reference === undefined) return;
  report.error("Services", `only a task's own service can use ${quote(`\${${reference}}`)}`);
}

function checkSecret(secret: Secret, report: Report): void {
  const { Name, Provider, Path, Config, Env } = secret;
  if (!/^\w{1,128}$/.test(Name)) report.error("Name", "must be at most 128 letters, digits and underscores");
  if (!/^\w[\w.-]{0,127}$/.test(Provider)) report.error("Provider", `${quote(Provider)} cannot be a plugin's name`);
  if (secretsNamedIn([Path, Config, Env]).length > 0) report.error("Path", "one secret cannot depend on another");
  if (BUILT_IN_SECRET_PROVIDERS.includes(Provider)) checkBuiltIn(secret, report);
  else checkPlugin(secret, report);
}

function checkBuiltIn({ Provider, Path, Config, Env }: Secret, report: Report): void {
  if (Object.keys(Env).length > 0) report.error("Env", `is only for plugins; provider ${quote(Provider)} takes Config`);
  const known = Provider === "nomad" ? "namespace" : "engine";
  for (const key of Object.keys(Config).filter((each) => each !== known)) {
    report.error("Config", `provider ${quote(Provider)} takes only ${known}, and not ${quote(key)}`);
  }
  if (Config.engine && !VAULT_ENGINES.includes(Config.engine)) report.error("Config.engine", "must be kv_v1 or kv_v2");
  const fault = Provider === "nomad" && !isInterpolated(Path) ? variablePathFault(Path) : null;
  if (fault !== null) report.error("Path", fault);
}

function checkPlugin({ Path, Config, Env }: Secret, report: Report): void {
  if (Object.keys(Config).length > 0) report.error("Config", "is only for nomad and vault; a plugin takes Env");
  if ([Path, ...Object.values(Env)].some((text) => text.includes("\0")))
    report.error("Path", "contains a null character");
  for (const name of Object.keys(Env)) {
    if (!/^[a-z_]\w*$/i.test(name)) report.error("Env", `${quote(name)} cannot be a variable's name`);
    else if (LOADS_CODE.some((pattern) => pattern.test(name))) {
      report.error("Env", `${name} would change which code the plugin runs`);
    }
  }
}
