/** The release of Nomad that Drover follows. Clients choose features by it, and jobs constrain on it. */
export const NOMAD_VERSION = "1.11.3";
