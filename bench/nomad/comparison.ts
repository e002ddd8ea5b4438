import { type Benchmark, percentile } from "../figure.ts";
import type { Contender, Race } from "../rig/contender.ts";
import { Rig } from "../rig/rig.ts";
import { NomadRig } from "./nomad-rig.ts";

async function timed(race: Race, starting: Promise<Contender>): Promise<number> {
  await using contender = await starting;
  return await race.seconds(contender);
}

/** Runs Nomad and then Drover, so many times. Each pair gives a ratio, so a slow spell of the machine cancels out. */
export function againstNomad(race: Race, pairs: number): Benchmark {
  const { summary, agents = [], lead } = race;
  return {
    summary,
    async *run() {
      const ratios: number[] = [];
      while (ratios.length < pairs) {
        const nomad = await timed(race, NomadRig.start(agents));
        yield { name: "Nomad", value: nomad, unit: "s" };
        const drover = await timed(race, Rig.start({ nodes: [...agents] }));
        yield { name: "Drover", value: drover, unit: "s" };
        ratios.push(nomad / drover);
      }
      yield { name: "Drover is faster by a median of", value: percentile(ratios, 0.5), unit: "times", atLeast: lead };
    },
  };
}
