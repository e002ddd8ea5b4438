declare const BODY: unique symbol;

/** A response whose type says what its JSON is, so that it can be checked against its route's reply. */
export interface JsonResponse<Body> extends Response {
  readonly [BODY]: Body;
}

export function jsonResponse<Body>(value: Body, indent: number): JsonResponse<Body> {
  const headers = { "Content-Type": "application/json" };
  return new Response(JSON.stringify(value, null, indent), { headers }) as JsonResponse<Body>;
}

/** Marks a response that stands in for a route's JSON: a refusal with a status of its own, or another format. */
export function insteadOfJson(response: Response): JsonResponse<never> {
  return response as JsonResponse<never>;
}
