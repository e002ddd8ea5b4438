// The part of Cloudflare's API that wrangler calls for a deploy. Its databases are real, and it runs what is uploaded.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { Miniflare } from "miniflare";
import { freePort } from "../support/free-port.ts";
import { temporaryFolder } from "../support/programs.ts";

class ApiError extends Error {
  constructor(status: number, code: number, message: string) {
    super(message);
    Object.assign(this, { status, code });
  }
}

async function listening(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export class MockCloudflare {
  apiUrl = "";
  /** Stands in for the Worker's public address. */
  workerUrl = "";
  /** "METHOD path", without the account. */
  readonly calls: string[] = [];
  readonly unknownCalls: string[] = [];
  readonly databases: { name: string; uuid: string; location?: string }[] = [];
  /** With their locations. */
  readonly buckets = new Map<string, string | undefined>();
  readonly secrets = new Map<string, string>();
  /** For each upload of code, the names of the secrets that it then had. */
  readonly uploads: { metadata; script: string; secrets: string[] }[] = [];
  /** Calls that match are refused. */
  refuses: RegExp | null = null;
  isFreePlan = false;
  #isPublic = false;
  #migrationTag: string | undefined;
  #runtime: Miniflare;
  readonly #dir = temporaryFolder();
  readonly #server = createServer((request, response) => this.#serve(request, response));

  static async start() {
    const mock = new MockCloudflare();
    mock.apiUrl = `http://127.0.0.1:${await listening(mock.#server)}`;
    // Each upload starts it again on the same port.
    const place = { host: "127.0.0.1", port: await freePort() };
    mock.#runtime = new Miniflare({ modules: true, script: "export default {}", cf: false, ...place });
    mock.workerUrl = (await mock.#runtime.ready).origin;
    return mock;
  }

  async stop() {
    this.#server.closeAllConnections();
    this.#server.close();
    await this.#runtime.dispose();
    rmSync(this.#dir, { recursive: true, force: true });
  }

  async #serve(request, response) {
    const call = `${request.method} ${new URL(request.url, this.apiUrl).pathname.replace(/^\/accounts\/\w+/, "")}`;
    const body = new Response(await buffer(request), { headers: { "Content-Type": request.headers["content-type"] } });
    this.calls.push(call);
    try {
      if (this.refuses?.test(call)) throw new ApiError(400, 9999, "The mock refuses this call");
      const result = await this.#answer(call, body, request.url);
      response.end(JSON.stringify({ success: true, errors: [], messages: [], result }));
    } catch ({ status = 400, code = 7500, message }) {
      response.writeHead(status).end(JSON.stringify({ success: false, errors: [{ code, message }], messages: [] }));
    }
  }

  async #answer(call: string, body: Response, url: string) {
    const [, id] = call.match(/\/(?:database|buckets)\/([\w-]+)/) ?? [];
    if (call === "GET /d1/database") return url.endsWith("page=1") ? this.databases : [];
    if (call === "POST /d1/database") return this.#createDatabase(await body.json());
    if (call === `POST /d1/database/${id}/query`) return this.#query(id, (await body.json()).sql);
    if (call === "POST /r2/buckets") {
      const { name, locationHint } = await body.json();
      return void this.buckets.set(name, locationHint);
    }
    if (call.startsWith("GET /r2/buckets/")) {
      if (!this.buckets.has(id)) throw new ApiError(404, 10006, "The specified bucket does not exist.");
      return { name: id, rules: [] };
    }
    if (call === "GET /workers/subdomain") return { subdomain: "example" };
    if (call === "GET /workers/scripts") return [{ id: "staging", migration_tag: this.#migrationTag }];
    if (call.endsWith("/assets-upload-session")) return { jwt: "assets", buckets: [] };
    if (call === "PUT /workers/scripts/staging") return this.#upload(await body.formData());
    if (this.uploads.length === 0) throw new ApiError(404, 10007, "This Worker does not exist on your account.");
    return this.#answerForWorker(call.replace(/\/workers\/(scripts|services)\/staging/, "WORKER"), body);
  }

  async #answerForWorker(call: string, body: Response) {
    if (call === "GET WORKER")
      return { default_environment: { script: { tag: "tag", last_deployed_from: "wrangler" } } };
    if (call.endsWith(" WORKER/deployments")) return { deployments: [] };
    if (call === "PATCH WORKER/script-settings") return {};
    if (call === "POST WORKER/versions") {
      await this.#upload(await body.formData());
      return { id: randomUUID(), resources: { script: { etag: "etag" } } };
    }
    if (call === "GET WORKER/settings") return { bindings: this.uploads.at(-1).metadata.bindings };
    if (call === "GET WORKER/secrets") return [...this.secrets.keys()].map((name) => ({ name, type: "secret_text" }));
    if (call === "PUT WORKER/secrets") return body.json().then(({ name, text }) => void this.secrets.set(name, text));
    if (call === "POST WORKER/subdomain") this.#isPublic = (await body.json()).enabled;
    if (call.endsWith(" WORKER/subdomain")) return { enabled: this.#isPublic, previews_enabled: false };
    this.unknownCalls.push(call);
    throw new ApiError(404, 7000, `No route for ${call}`);
  }

  async #createDatabase({ name, primary_location_hint: location }) {
    if (this.databases.some((database) => database.name === name)) throw new ApiError(400, 7502, "It exists");
    this.databases.push({ name, uuid: randomUUID(), location });
    await this.#run({ script: "export default {}" });
    return this.databases.at(-1);
  }

  async #query(id: string, sql: string) {
    const database = await this.#runtime.getD1Database(id);
    return database.batch([database.prepare(sql.trim())]);
  }

  async #upload(form: FormData) {
    const metadata = JSON.parse(form.get("metadata"));
    if (this.isFreePlan && metadata.limits)
      throw new ApiError(400, 100328, "CPU limits are not supported for the Free plan.");
    const script = await form.get(metadata.main_module).text();
    // The strictest reading: an upload that does not ask for its secrets to be kept loses them.
    if (!metadata.keep_bindings?.includes("secret_text")) this.secrets.clear();
    this.uploads.push({ metadata, script, secrets: [...this.secrets.keys()] });
    this.#migrationTag = metadata.migrations?.new_tag ?? this.#migrationTag;

    const bound = (type, value) =>
      Object.fromEntries(
        metadata.bindings.filter((each) => each.type === type).map((each) => [each.name, value(each)]),
      );
    await this.#run({
      modules: [{ type: "ESModule", path: "worker.js", contents: script }],
      compatibilityDate: metadata.compatibility_date,
      compatibilityFlags: metadata.compatibility_flags,
      bindings: { ...bound("json", ({ json }) => json), ...Object.fromEntries(this.secrets) },
      boundDatabases: bound("d1", ({ id }) => id),
      r2Buckets: bound("r2_bucket", ({ bucket_name }) => bucket_name),
      durableObjects: bound("durable_object_namespace", ({ class_name }) => ({
        className: class_name,
        useSQLite: true,
      })),
    });
    return { id: "staging", etag: "etag", deployment_id: randomUUID().replaceAll("-", "") };
  }

  #run({ boundDatabases, ...options }) {
    const d1Databases = { ...Object.fromEntries(this.databases.map(({ uuid }) => [uuid, uuid])), ...boundDatabases };
    const place = { host: "127.0.0.1", port: Number(new URL(this.workerUrl).port), defaultPersistRoot: this.#dir };
    return this.#runtime.setOptions({ modules: true, cf: false, ...place, d1Databases, ...options });
  }
}
