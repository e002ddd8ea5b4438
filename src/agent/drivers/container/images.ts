import { type FileHandle, open } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { messageOf } from "../../../model/error-message.ts";
import type { ContainerConfig } from "../../../model/job/drivers/container.ts";
import { formatDuration, toMs } from "../../../model/job/duration.ts";
import { NS_PER_MS } from "../../../model/units.ts";
import { isInside, openInside } from "../../files/confine.ts";
import { pause } from "../../pause.ts";
import { hostPathOf } from "../../runner/task-spec.ts";
import type { TaskSpec } from "../driver.ts";
import { requireHostPaths } from "./consent.ts";
import { CONTAINER_PATHS } from "./containers.ts";
import { type Credentials, credentialSources, withoutSecrets } from "./credentials.ts";
import { type Engine, nullIfMissing } from "./engine.ts";
import { type ImageName, parseImageName } from "./image-name.ts";
import { load, pull } from "./pull.ts";
import type { ImageSummary, PulledImages } from "./pulled-images.ts";
import type { Site } from "./site.ts";

export interface Image extends ImageSummary {
  /** The name by which it was found. */
  readonly name: string;
  readonly Os: string;
  readonly Architecture: string;
  readonly Variant?: string;
  readonly Config?: {
    readonly StopSignal?: string;
    readonly Entrypoint?: readonly string[] | null;
    readonly Cmd?: readonly string[] | null;
  };
}

export async function inspectImage(engine: Engine, name: string): Promise<Image | null> {
  const details = await engine.call<Omit<Image, "name">>("GET", `/images/${name}/json`).catch(nullIfMissing);
  return details && { ...details, name };
}

/** As the engine's API takes it, or "" if the task leaves it to the engine. */
export async function platformOf(engine: Engine, { platform }: ContainerConfig): Promise<string> {
  if (platform === null) return "";
  const arch = platform.arch || (await engine.version()).arch;
  return [platform.os || "linux", arch, platform.variant].filter(Boolean).join("/");
}

function suits({ Os, Architecture, Variant }: Image, platform: string): boolean {
  const [os = Os, arch = Architecture, variant] = platform.split("/").filter(Boolean);
  return os === Os && arch === Architecture && (!variant || !Variant || variant === Variant);
}

/** Gets one task its image. */
export class ImageFetch {
  readonly #site: Site;
  readonly #pulled: PulledImages;
  readonly #spec: TaskSpec;
  readonly #config: ContainerConfig;

  constructor(site: Site, pulled: PulledImages, spec: TaskSpec, config: ContainerConfig) {
    this.#site = site;
    this.#pulled = pulled;
    this.#spec = spec;
    this.#config = config;
  }

  run(signal: AbortSignal): Promise<Image> {
    return this.#pulled.acquire(this.#spec.alloc.assignment.id, () =>
      this.#config.archive === "" ? this.#pullIfNeeded(signal) : this.#load(signal),
    );
  }

  /** Pulls an image that is missing, has `force_pull`, or has the moving tag `latest`. */
  async #pullIfNeeded(signal: AbortSignal): Promise<Image> {
    const { engine } = this.#site;
    const name = parseImageName(this.#config.image);
    const platform = await platformOf(engine, this.#config);
    const found = this.#config.force_pull ? null : await inspectImage(engine, name.full);
    const usable = found && suits(found, platform) ? found : null;
    if (usable && name.version !== "latest") return usable;

    this.#tell("Downloading image");
    try {
      return await this.#pulled.claim(async () => {
        await this.#inTime(signal, (timed) => this.#pull(name, platform, timed));
        return this.#inspectNew(name.full);
      });
    } catch (error) {
      const message = `Failed to pull \`${name.full}\`: ${messageOf(error)}`;
      if (!usable || signal.aborted) throw new Error(message);
      this.#tell(`${message}. Using the copy on this node`);
      return usable;
    }
  }

  async #pull(image: ImageName, platform: string, signal: AbortSignal): Promise<void> {
    const request = { image, platform, signal, verifiesTls: this.#config.tls_verify, tell: this.#tell };
    const pullAs = (credentials: Credentials | null): Promise<void> =>
      pull(this.#site.engine, { ...request, credentials }).catch((error) => {
        throw credentials ? new Error(withoutSecrets(messageOf(error), credentials)) : error;
      });

    let isSoft = this.#config.auth_soft_fail;
    let credentials = this.#taskCredentials(image);
    // The node's credentials are not the job's to send to a server that nobody has verified.
    const sources = credentials || !request.verifiesTls ? [] : credentialSources(this.#site);
    try {
      for (const source of sources) {
        isSoft = this.#config.auth_soft_fail || source.isIncidental;
        credentials = await source.find(image, signal);
        if (credentials) break;
      }
      if (credentials) return await pullAs(credentials);
    } catch (error) {
      if (!isSoft || signal.aborted) throw error;
      this.#tell(`Trying without credentials: ${messageOf(error)}`);
    }
    await pullAs(null);
  }

  #taskCredentials({ registry }: ImageName): Credentials | null {
    const { auth } = this.#config;
    if (auth === null || (auth.username === "" && auth.password === "")) return null;
    const { username, password, email, server_address } = auth;
    return { username, password, email, serveraddress: server_address || registry };
  }

  async #load(signal: AbortSignal): Promise<Image> {
    const { archive, image } = this.#config;
    const wanted = image && parseImageName(image).full;
    const file = await this.#openArchive();
    this.#tell("Loading image");
    try {
      if (!(await file.stat()).isFile()) throw new Error("it is not a file");
      return await this.#pulled.claim(async () => {
        const first = await this.#inTime(signal, (timed) => load(this.#site.engine, file.createReadStream(), timed));
        return this.#inspectNew(wanted || first);
      });
    } catch (error) {
      throw new Error(`Failed to load \`${archive}\`: ${messageOf(error)}`);
    } finally {
      await file.close();
    }
  }

  /** A path in one of the task's folders means what it would mean to the task. */
  #openArchive(): Promise<FileHandle> {
    const { archive } = this.#config;
    const { dir } = this.#spec;
    const folders = [dir.alloc.root, ...Object.values(CONTAINER_PATHS)];
    if (!isAbsolute(archive) || folders.some((folder) => isInside(folder, archive))) {
      return openInside(dir.alloc.root, hostPathOf(dir, CONTAINER_PATHS, archive));
    }
    requireHostPaths(this.#site.settings, `the host path "${archive}"`);
    return open(archive);
  }

  async #inspectNew(name: string): Promise<Image> {
    const image = await inspectImage(this.#site.engine, name);
    if (image === null) throw new Error(`that gave the engine no image named ${name}`);
    return image;
  }

  async #inTime<Result>(signal: AbortSignal, work: (timed: AbortSignal) => Promise<Result>): Promise<Result> {
    const timeoutNs = this.#config.image_pull_timeout ?? this.#site.settings.pullTimeoutMs * NS_PER_MS;
    const timed = new AbortController();
    const abort = (): void => timed.abort(signal.reason);
    signal.addEventListener("abort", abort);
    void pause(toMs(timeoutNs), timed.signal).then(() => {
      timed.abort(new Error(`image_pull_timeout of ${formatDuration(timeoutNs)} has passed`));
    });
    try {
      signal.throwIfAborted();
      return await work(timed.signal);
    } catch (error) {
      throw timed.signal.reason ?? error;
    } finally {
      signal.removeEventListener("abort", abort);
      timed.abort();
    }
  }

  readonly #tell = (message: string): void => {
    this.#spec.emit({ type: "Driver", message, details: { image: this.#config.image || this.#config.archive } });
  };
}
