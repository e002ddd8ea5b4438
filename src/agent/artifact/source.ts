import { posix } from "node:path";
import { FORMATS, type Format } from "./formats.ts";

/** An artifact's `source` and `options`, taken apart. */
export interface ArtifactSource {
  /** Without the options that are addressed to the agent. */
  readonly url: URL;
  readonly fileName: string;
  /** Null if the download is to be kept as it is. */
  readonly format: Format | null;
  /** The folder of an archive that `archive.zip//folder` picks, or "". */
  readonly subfolder: string;
  readonly checksum: string;
}

export function parseHttpUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new Error("only http:// and https:// sources are supported");
}

/** As in Nomad, options may also be written in the query, and any that are not the agent's go to the server. */
export function parseSource(source: string, options: Readonly<Record<string, string>>): ArtifactSource {
  const url = parseHttpUrl(source.trim().replace(/^https?::/, ""));
  for (const [name, value] of Object.entries(options)) {
    takeOption(url, name);
    url.search += `${url.search && "&"}${new URLSearchParams([[name, value]])}`;
  }
  const [path = "", ...folders] = url.pathname.split("//");
  const lastSegment = decodeURIComponent(posix.basename(path));
  const format = chooseFormat(takeOption(url, "archive"), lastSegment);
  const subfolder = format?.container ? decodeURIComponent(folders.join("/")) : "";
  if (subfolder !== "") url.pathname = path;

  const downloadName = decodeURIComponent(posix.basename(url.pathname));
  const fileName = takeOption(url, "filename") || withoutExtension(downloadName, format);
  return { url, fileName, format, subfolder, checksum: takeOption(url, "checksum") };
}

/** Leaves the rest of the query byte for byte, as a signed URL needs. */
export function takeOption(url: URL, name: string): string {
  const value = url.searchParams.get(name);
  if (value === null) return "";
  const pairs = url.search.slice(1).split("&");
  url.search = pairs.filter((pair) => !new URLSearchParams(pair).has(name)).join("&");
  return value;
}

function chooseFormat(archive: string, name: string): Format | null {
  if (archive === "false" || archive === "0") return null;
  if (archive === "" || archive === "true") {
    return FORMATS.find(({ extension }) => name.endsWith(`.${extension}`)) ?? null;
  }
  const format = FORMATS.find(({ extension }) => extension === archive);
  if (format) return format;
  throw new Error(`archive must be false or one of ${FORMATS.map(({ extension }) => extension).join(", ")}`);
}

function withoutExtension(name: string, format: Format | null): string {
  return format ? posix.basename(name, `.${format.extension}`) : name;
}
