/** From `OIDC_ISSUER`, without its last slash. Undefined if it is not set. Throws if it cannot be an issuer. */
export function issuerUrlOf(setting: unknown): string | undefined {
  if (setting === undefined || setting === "") return undefined;
  // Verifiers compare it as text, and add a path to it.
  if (
    typeof setting === "string" &&
    /^https?:\/\/[^/\s\\?#@]+(\/[^\s\\?#]*)?$/.test(setting) &&
    URL.canParse(setting)
  ) {
    return setting.replace(/\/+$/, "");
  }
  throw new Error("OIDC_ISSUER must be a URL such as https://drover.example.com, with no user, query or fragment");
}
