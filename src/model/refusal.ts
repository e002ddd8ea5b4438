export type RefusalStatus = 400 | 403 | 404 | 409 | 413 | 429 | 503;

/** A request that cannot be carried out, for a reason the caller can act on. It changes nothing. */
export class Refusal extends Error {
  readonly status: RefusalStatus;

  constructor(status: RefusalStatus, message: string) {
    super(message);
    this.name = "Refusal";
    this.status = status;
  }
}
