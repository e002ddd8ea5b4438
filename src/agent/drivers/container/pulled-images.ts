import { join } from "node:path";
import { readState, writeState } from "../../files/state-file.ts";
import { log } from "../../log.ts";
import { nullIfMissing } from "./engine.ts";
import type { Site } from "./site.ts";

interface PulledImage {
  /** The name of the site that pulled it. */
  readonly site: string;
  readonly id: string;
  /** The names that its pulls gave it. */
  tags: string[];
  /** The allocations that have asked for it and are not over, whether or not they have a container just now. */
  users: string[];
  /** A time of day, as it must outlast a reboot. */
  lastUsedMs: number;
}

export interface ImageSummary {
  readonly Id: string;
  readonly RepoTags: readonly string[] | null;
}

/** Docker puts the algorithm before an id, and Podman does so only in some replies. */
function bareId(id: string): string {
  return id.replace(/^sha256:/, "");
}

function tagsOf({ RepoTags }: ImageSummary): string[] {
  return (RepoTags ?? []).filter((tag) => !tag.includes("<none>"));
}

/**
 * Remembers the images that the agent has brought to an engine, and removes each once it has been unused for a while.
 * Two drivers may use one engine, so they share the file, and it is read afresh for each change.
 */
export class PulledImages {
  readonly #site: Site;
  readonly #path: string;
  #acquisitions = 0;
  #removal: Promise<unknown> = Promise.resolve();
  #isCollecting = false;

  constructor(site: Site) {
    this.#site = site;
    this.#path = join(site.dataDir, "images.json");
  }

  /** Keeps an image that the engine may have for a task whose turn has not come. */
  async reserve(allocId: string, name: string): Promise<void> {
    if (this.#read().length === 0) return;
    await this.acquire(allocId, () => this.#site.engine.call<ImageSummary>("GET", `/images/${name}/json`));
  }

  /** Nothing is removed while `obtain` runs, nor the image that it gives until the allocation is over. */
  async acquire<Image extends ImageSummary>(allocId: string, obtain: () => Promise<Image>): Promise<Image> {
    this.#acquisitions++;
    try {
      await this.#removal.catch(() => {});
      const image = await obtain();
      this.#change(({ id, users }) => (id === bareId(image.Id) ? { users: [...new Set([...users, allocId])] } : {}));
      return image;
    } finally {
      this.#acquisitions--;
    }
  }

  /** The image that `bring` gives becomes the agent's only if the engine did not have it, under any name. */
  async claim<Image extends ImageSummary>(bring: () => Promise<Image>): Promise<Image> {
    const before = await this.#site.engine.call<ImageSummary[]>("GET", "/images/json", { query: { all: true } });
    const image = await bring();
    const id = bareId(image.Id);
    const earlier = before.find(({ Id }) => bareId(Id) === id);
    const added = tagsOf(image).filter((tag) => !earlier?.RepoTags?.includes(tag));
    const all = this.#read();
    const known = all.filter((each) => each.id === id);
    for (const each of known) each.tags = [...new Set([...each.tags, ...added])];
    if (!earlier && !known.some(({ site }) => site === this.#site.name)) {
      all.push({ site: this.#site.name, id, tags: added, users: [], lastUsedMs: Date.now() });
    }
    writeState(this.#path, all);
    return image;
  }

  release(isOver: (allocId: string) => boolean): void {
    this.#change(({ users }) =>
      users.some(isOver) ? { users: users.filter((allocId) => !isOver(allocId)), lastUsedMs: Date.now() } : {},
    );
  }

  async collect(isOver: (allocId: string) => boolean): Promise<void> {
    if (this.#isCollecting) return;
    this.#isCollecting = true;
    try {
      this.release(isOver);
      for (const { id } of this.#due()) {
        // It may have been asked for while the last one was being removed.
        const image = this.#due().find((each) => each.id === id);
        if (this.#acquisitions > 0 || image === undefined) continue;
        this.#removal = this.#removeOrPostpone(image);
        await this.#removal;
      }
    } finally {
      this.#isCollecting = false;
    }
  }

  #due(): PulledImage[] {
    const { name, settings } = this.#site;
    if (!settings.removesImages) return [];
    const unused = this.#read().filter(({ site, users }) => site === name && users.length === 0);
    return unused.filter(({ lastUsedMs }) => Date.now() - lastUsedMs >= settings.imageDelayMs);
  }

  async #removeOrPostpone(image: PulledImage): Promise<void> {
    const isSame = ({ site, id }: PulledImage): boolean => site === image.site && id === image.id;
    const isSettled = await this.#remove(image).catch((error) => log(`cannot remove the image ${image.id}`, error));
    if (isSettled)
      writeState(
        this.#path,
        this.#read().filter((each) => !isSame(each)),
      );
    else this.#change((each) => (isSame(each) ? { lastUsedMs: Date.now() } : {}));
  }

  /** False if a container, whoever made it, has the image. One that somebody has given a name of their own stays. */
  async #remove({ id, tags }: PulledImage): Promise<boolean> {
    const { engine } = this.#site;
    const containers = await engine.call<{ ImageID: string }[]>("GET", "/containers/json", { query: { all: true } });
    if (containers.some(({ ImageID }) => bareId(ImageID) === id)) return false;
    // Podman takes a bare id that it lacks for a malformed name, and not for a missing image.
    const fullId = `sha256:${id}`;
    const found = await engine.call<ImageSummary>("GET", `/images/${fullId}/json`).catch(nullIfMissing);
    const names = found === null ? [] : tagsOf(found);
    if (found === null || names.some((name) => !tags.includes(name))) return true;
    // Without force, which would also take it from a container, an image with several names goes only name by name.
    for (const name of [...names, fullId]) {
      await engine.call("DELETE", `/images/${name}`, { query: { noprune: true } }).catch(nullIfMissing);
    }
    return true;
  }

  /** To forget an image only keeps it, so a damaged file need not stop any task. */
  #read(): PulledImage[] {
    try {
      return readState<PulledImage[]>(this.#path) ?? [];
    } catch (error) {
      log("the images that were pulled so far will be kept", error);
      writeState(this.#path, []);
      return [];
    }
  }

  #change(changesOf: (image: PulledImage) => Partial<PulledImage>): void {
    const before = this.#read();
    const after = before.map((image) => ({ ...image, ...changesOf(image) }));
    if (JSON.stringify(after) !== JSON.stringify(before)) writeState(this.#path, after);
  }
}
