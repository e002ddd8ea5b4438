import { type Command, Option } from "commander";
import type { TokenReply } from "../../model/replies/acl.ts";
import type { AuthMethodStub } from "../../model/replies/login.ts";
import { Api } from "../client/api.ts";
import { asClient, type ClientOptions, present } from "../client/client-command.ts";
import { Failure } from "../failure.ts";
import { readArgument } from "../files/input.ts";
import { logInWithBrowser } from "../login/oidc-login.ts";
import { print } from "../terminal/print.ts";
import { printNewToken } from "./acl/token.ts";

interface LoginOptions extends ClientOptions {
  method?: string;
  loginToken?: string;
  oidcCallbackAddr: string;
  secretOnly?: boolean;
}

/** Without a name: the default among those of the type that fits, or the only one. */
function chooseMethod(methods: readonly AuthMethodStub[], { method, loginToken }: LoginOptions): AuthMethodStub {
  if (methods.length === 0) throw new Failure('This region has no auth method. See "drover acl auth-method --help".');
  const fitting = methods.filter(({ Type }) => Type === (loginToken === undefined ? "OIDC" : "JWT"));
  const usual =
    fitting.length === 1 ? fitting[0] : (fitting.length > 0 ? fitting : methods).find(({ Default }) => Default);
  const chosen = method === undefined ? usual : methods.find(({ Name }) => Name === method);
  if (chosen) return chosen;
  throw new Failure(`Give --method with one of: ${methods.map(({ Name, Type }) => `${Name} (${Type})`).join(", ")}.`);
}

async function logIn(
  api: Api,
  { Name, Type }: AuthMethodStub,
  options: LoginOptions,
  command: Command,
): Promise<TokenReply> {
  if (Type === "OIDC") {
    if (command.getOptionValueSource("loginToken") !== "cli")
      return logInWithBrowser(api, Name, options.oidcCallbackAddr);
    throw new Failure(`Auth method "${Name}" signs in with a browser, and takes no --login-token.`);
  }
  const LoginToken = await readArgument(options.loginToken ?? "");
  if (LoginToken === "")
    throw new Failure(`Auth method "${Name}" needs a JWT. Give --login-token or DROVER_LOGIN_TOKEN.`);
  return api.put("/v1/acl/login", { AuthMethodName: Name, LoginToken });
}

export function define(command: Command): void {
  asClient(command, ["login", "login --method ci --login-token @jwt.txt --secret-only"])
    .option("--method <name>", "the auth method, unless there is a default or only one")
    .addOption(new Option("--login-token <jwt>", "the JWT, @FILE, or - for standard input").env("DROVER_LOGIN_TOKEN"))
    .option("--oidc-callback-addr <address>", "where the browser comes back to", "localhost:4649")
    .addOption(
      new Option("--secret-only", "print only the secret, for NOMAD_TOKEN=$(drover login ...)").conflicts("json"),
    )
    .action(async (options: LoginOptions) => {
      const api = new Api(options);
      const method = chooseMethod(await api.get("/v1/acl/auth-methods"), options);
      const token = await logIn(api, method, options, command);
      if (options.secretOnly) print(token.SecretID);
      else present(options, token, printNewToken);
    });
}
