// The ways to sign in that lead through the page's address: back from an identity provider, and from `ui -authenticate`.

import type { TokenReply } from "../../model/replies/acl.ts";
import { ApiError, asApiError, keepToken, post } from "../data/client.ts";
import { address, hrefWith, parameter } from "../navigation/location.ts";
import { SharedValue } from "../parts/shared-value.ts";
import { announce } from "../parts/toast.tsx";
import { unsaved } from "../parts/unsaved.ts";
import { openDialog } from "./open-dialog.ts";

/** Nomad's, so that a provider which knows that needs no change. */
const CALLBACK_PATH = "/ui/settings/tokens";
/** Only the tab that began a login can finish it. */
const BEGUN_KEY = "drover.login";

interface Begun {
  readonly flow: { AuthMethodName: string; RedirectURI: string; ClientNonce: string };
  readonly returnTo: string;
  /** The tab was opened for this login alone. */
  readonly closesTab: boolean;
}

/** Why the last of these failed. */
export const loginFault = new SharedValue("");

export function signInWith({ SecretID, Name }: Pick<TokenReply, "SecretID" | "Name">): string {
  keepToken(SecretID);
  return Name === "" ? "Signed in" : `Signed in as ${Name}`;
}

export async function goToProvider(AuthMethodName: string): Promise<void> {
  // `randomUUID` is missing from a page that came over plain HTTP.
  const ClientNonce = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const flow = { AuthMethodName, RedirectURI: location.origin + CALLBACK_PATH, ClientNonce };
  // Leaving this tab would lose what it holds unsaved, so another one signs in for them both.
  const closesTab = unsaved.value.size > 0;
  const tab = closesTab ? window.open() : window;
  if (tab === null)
    return loginFault.set("Let this page open a tab to sign in, so that this one keeps what you typed.");
  if (closesTab) tab.opener = null;
  try {
    const { AuthURL } = await post("/v1/acl/oidc/auth-url", flow);
    tab.sessionStorage.setItem(BEGUN_KEY, JSON.stringify({ flow, returnTo: hrefWith({}), closesTab } satisfies Begun));
    tab.location.assign(AuthURL);
  } catch (error) {
    if (closesTab) tab.close();
    loginFault.set(asApiError(error).message);
  }
}

/** Leaves no secret in the address bar or the history. */
function replaceAddress(href: string): void {
  history.replaceState(null, "", href);
  address.set(new URL(location.href));
}

async function completeAtServer(begun: Begun | null, answer: URLSearchParams): Promise<TokenReply> {
  sessionStorage.removeItem(BEGUN_KEY);
  replaceAddress(begun?.returnTo ?? "/ui/");
  if (begun === null) throw new ApiError(400, "That login was not begun in this tab. Sign in again.");
  if (answer.has("error")) {
    throw new ApiError(403, `The identity provider refused: ${answer.get("error_description") || answer.get("error")}`);
  }
  const [State, Code, Iss] = ["state", "code", "iss"].map((name) => answer.get(name));
  return post("/v1/acl/oidc/complete-auth", { ...begun.flow, State, Code, Iss });
}

async function tokenOfAddress(begun: Begun | null): Promise<TokenReply | null> {
  const OneTimeSecretID = parameter("ott");
  if (OneTimeSecretID !== "") {
    replaceAddress(hrefWith({ ott: "" }));
    return (await post("/v1/acl/token/onetime/exchange", { OneTimeSecretID })).Token;
  }
  if (address.value.pathname !== CALLBACK_PATH) return null;
  if (parameter("state") !== "") return completeAtServer(begun, address.value.searchParams);
  replaceAddress("/ui/");
  openDialog.set("sign-in");
  return null;
}

/** Call before anything is shown. */
export async function finishLogin(): Promise<void> {
  try {
    const begun: Begun | null = JSON.parse(sessionStorage.getItem(BEGUN_KEY) ?? "null");
    const token = await tokenOfAddress(begun);
    if (token === null) return;
    announce(signInWith(token));
    if (begun?.closesTab) window.close();
  } catch (error) {
    loginFault.set(asApiError(error).message);
    openDialog.set("sign-in");
  }
}
