// Runs on workerd, whose heap is laid out unlike Node's. It holds one region's core, and nothing else of any size.
import { decode, encode } from "../../../src/model/codec.ts";
import { withSpecs } from "../../../src/model/derived-version.ts";
import { KINDS } from "../../../src/model/records.ts";
import { RegionCore } from "../../../src/region/core/core.ts";
import { State } from "../../../src/region/state/state.ts";
import { World } from "../world.ts";
import { base, MIXES } from "./mixes.ts";

const states = [];

function coreOver(state, nowMs) {
  states.push(new WeakRef(state));
  const onFault = (error) => {
    throw error;
  };
  return new RegionCore(state, { heartbeatTtlMs: 60_000, newId: () => crypto.randomUUID(), onFault }, nowMs);
}

/** It keeps no copy of what is committed, and its commands share no data, like those that come over RPC. */
class Region extends World {
  #sequence = 0;

  constructor() {
    super();
    this.core = coreOver(new State(1), this.nowMs);
  }

  commit() {
    this.core.takeCommit();
    return [];
  }

  do(name, input) {
    return super.do(name, structuredClone(input));
  }

  reportAll(fieldsOf = () => ({})) {
    const { state } = this.core;
    this.#sequence++;
    for (const { id: nodeId } of [...state.all("node")]) {
      const reports = [...state.allocationsOnNode(nodeId)].map((alloc) => ({
        ...{ id: alloc.id, sequence: this.#sequence, status: "running", description: "", tasks: {}, checks: [] },
        ...{ services: [], health: { epoch: 0, healthy: true }, restartWanted: 0, upload: null, ...fieldsOf(alloc) },
      }));
      this.core.execute("reportAllocations", structuredClone({ nodeId, reports }), ++this.nowMs);
    }
    this.work();
  }

  restart() {
    const old = this.core.state;
    const state = new State(old.index + 1);
    const stored = (kind) => Array.from(old.all(kind), (record) => decode(kind, encode(kind, record)));
    for (const kind of KINDS) {
      for (const record of kind === "version" ? withSpecs(stored(kind)).values() : stored(kind))
        state.load(kind, record);
    }
    this.core = coreOver(state, this.nowMs);
    return this.work();
  }
}

let region: Region;

export default {
  async fetch(request) {
    const { step, mix } = await request.json();
    if (step === "count states") return Response.json(states.filter((state) => state.deref()).length);
    if (step === "begin") {
      region = new Region();
      base(region);
    }
    if (step === "fill") MIXES[mix](region);
    if (step === "reload") region.restart();
    return Response.json(region.core.state.memory.recordBytes);
  },
};
