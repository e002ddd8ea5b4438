// Loaded only when a certificate is asked for, as the library would lengthen every start of the Worker.
import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import type { ServiceIdentity } from "../../model/intention.ts";
import { CERTIFICATE_LIFETIME_MS, certifyingKey } from "../../model/keyring.ts";
import { certifiedHost } from "../../model/protocol/certificate.ts";
import { Refusal } from "../../model/refusal.ts";
import type { CertificateReply } from "../../model/replies/agent.ts";
import { type Signer, signerOf, signersOf } from "./identity-keys.ts";
import { type KeyUser, readKeys } from "./key-store.ts";

const CLOCK_SKEW_MS = 3_600_000;
const SIGNING = { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" };

/** A sidecar trusts several roots, and tells them apart by name. */
function authorityName(kid: string): x509.JsonName {
  return [{ OU: [kid] }, { CN: ["Drover Connect"] }];
}

/** All of it is fixed but the key, so it is the same each time, and need not be stored. */
function rootCertificate({ kid, signing, verifying }: Signer): Promise<x509.X509Certificate> {
  return x509.X509CertificateGenerator.createSelfSigned({
    serialNumber: "01",
    name: authorityName(kid),
    notBefore: new Date("2020-01-01"),
    notAfter: new Date("2120-01-01"),
    keys: { privateKey: signing, publicKey: verifying },
    signingAlgorithm: SIGNING,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
    ],
  });
}

async function keyOf(csr: string): Promise<x509.PublicKey> {
  try {
    const request = new x509.Pkcs10CertificateRequest(csr);
    const { namedCurve } = request.publicKey.algorithm as { namedCurve?: string };
    if (namedCurve === "P-256" && (await request.verify())) return request.publicKey;
  } catch {
    // The refusal below says what is wanted.
  }
  throw new Refusal(400, "invalid request: csr: is not a certificate request that its own P-256 key has signed");
}

/** The names come from the job alone, whatever the request asks for. */
export async function signCertificate(
  user: KeyUser,
  identity: ServiceIdentity,
  csr: string,
): Promise<CertificateReply> {
  const { namespace, name } = identity;
  const { serverAuth, clientAuth } = x509.ExtendedKeyUsage;
  const nowMs = Date.now();
  const list = await readKeys(user);
  const { kid, signing } = await signerOf(user, certifyingKey(list, nowMs));
  const certificate = await x509.X509CertificateGenerator.create({
    subject: [{ OU: [namespace] }, { CN: [name] }],
    issuer: authorityName(kid),
    notBefore: new Date(nowMs - CLOCK_SKEW_MS),
    notAfter: new Date(nowMs + CERTIFICATE_LIFETIME_MS),
    publicKey: await keyOf(csr),
    signingKey: signing,
    signingAlgorithm: SIGNING,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([serverAuth, clientAuth]),
      new x509.SubjectAlternativeNameExtension([{ type: "dns", value: certifiedHost(identity) }]),
    ],
  });
  const roots = await Promise.all((await signersOf(user, list)).map(rootCertificate));
  return {
    certificate: certificate.toString("pem"),
    root: roots.map((root) => root.toString("pem")).join("\n"),
    renewInMs: CERTIFICATE_LIFETIME_MS / 3,
  };
}
