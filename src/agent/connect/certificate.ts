import { messageOf } from "../../model/error-message.ts";
import { type CertificateRequest, certificateRoute } from "../../model/protocol/certificate.ts";
import type { CertificateReply } from "../../model/replies/agent.ts";
import { readState, writeState } from "../files/state-file.ts";
import { log } from "../log.ts";
import { backoffMs, pause } from "../pause.ts";
import type { AllocHandle } from "../runner/handles.ts";
import type { SidecarPlan } from "./haproxy-config.ts";

const LONGEST_RETRY_MS = 30_000;
/** The first failure is usually a kept connection that the server has just closed. */
const FAILURES_BEFORE_TELLING = 3;
/** A timer stands still while the machine sleeps, and a certificate ages. */
const LONGEST_PAUSE_MS = 60_000;

interface Saved {
  readonly credentials: SidecarPlan["credentials"];
  readonly renewAtMs: number;
}

interface CertificateListener {
  renewed(): void;
  failed(message: string): void;
}

/** Keeps one sidecar's certificate fresh. Each has a new key, which is only ever in the agent's own state. */
export class Certificate {
  readonly #alloc: AllocHandle;
  readonly #service: string;
  readonly #path: string;
  #saved: Saved | null = null;

  constructor(alloc: AllocHandle, service: string, path: string) {
    this.#alloc = alloc;
    this.#service = service;
    this.#path = path;
    try {
      this.#saved = readState<Saved>(path);
    } catch (error) {
      log(`cannot load the certificate of ${service} in ${alloc.id}, and will ask for another`, error);
    }
  }

  get credentials(): SidecarPlan["credentials"] | null {
    return this.#saved?.credentials ?? null;
  }

  async keepRenewed(listener: CertificateListener, signal: AbortSignal): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      const leftMs = (this.#saved?.renewAtMs ?? 0) - Date.now();
      try {
        if (leftMs > 0) await pause(Math.min(leftMs, LONGEST_PAUSE_MS), signal);
        else await this.#renew(listener, signal);
        failures = 0;
      } catch (error) {
        const message = `No new certificate for service "${this.#service}" yet: ${messageOf(error)}`;
        if (++failures === FAILURES_BEFORE_TELLING && !signal.aborted) listener.failed(message);
        await pause(backoffMs(failures, LONGEST_RETRY_MS), signal);
      }
    }
  }

  async #renew(listener: CertificateListener, signal: AbortSignal): Promise<void> {
    const { id: allocId, node } = this.#alloc;
    const { key, csr } = await (await import("./certificate-request.ts")).newCertificateRequest();
    const request: CertificateRequest = { allocId, service: this.#service, csr };
    const reply = await node.client.post<CertificateReply>(certificateRoute(node.fingerprint.id), request, { signal });
    signal.throwIfAborted();
    const credentials = { own: `${reply.certificate}\n${key}`, root: `${reply.root}\n` };
    const saved = { credentials, renewAtMs: Date.now() + reply.renewInMs };
    writeState(this.#path, saved, true);
    this.#saved = saved;
    listener.renewed();
  }
}
