import { restriction, type Settings } from "./settings.ts";

const fixedLimit = restriction("Drover's limits on artifacts are fixed.");

/** The block `client.artifact`. */
export const ARTIFACT: Settings = {
  http_max_size: fixedLimit,
  decompression_size_limit: fixedLimit,
  decompression_file_count_limit: fixedLimit,
};
