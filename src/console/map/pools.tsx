import type { TargetedKeyboardEvent, VNode } from "preact";
import type { MapNode } from "../../model/replies/cluster-map.ts";
import { counted } from "../parts/format.ts";
import { type Atlas, groupedBy } from "./atlas.ts";
import { Journeys } from "./journeys.tsx";
import { NodeCard } from "./node-card.tsx";
import { NodeTile } from "./node-tile.tsx";
import type { Overlay } from "./overlay.ts";
import type { Selection } from "./selection.ts";

const MOST_CARDS = 150;

interface PoolsProps {
  atlas: Atlas;
  nodes: readonly MapNode[];
  focus: string;
  overlay: Overlay;
  selection: Selection;
}

function moveFocus(event: TargetedKeyboardEvent<HTMLElement>): void {
  const nodes = [...event.currentTarget.children] as HTMLElement[];
  const perRow = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -perRow, ArrowDown: perRow }[event.key];
  if (!step || event.altKey || event.metaKey) return;
  event.preventDefault();
  const next = nodes[nodes.findIndex((node) => node.contains(document.activeElement)) + step];
  (next?.querySelector("input") ?? next)?.focus();
}

function SelectAll({ name, nodes, selection }: { name: string } & Pick<PoolsProps, "nodes" | "selection">): VNode {
  const all = nodes.every((node) => selection.ids.has(node.ID));
  const verb = all ? "Deselect" : "Select";
  return (
    <button
      type="button"
      class="plain"
      aria-label={`${verb} all in ${name}`}
      onClick={() => selection.set(nodes, !all)}
    >
      {verb} all
    </button>
  );
}

function Datacenter({ name, tiles, ...props }: PoolsProps & { name: string; tiles: boolean }): VNode {
  const { atlas, nodes, focus, overlay, selection } = props;
  const Node = tiles ? NodeTile : NodeCard;
  return (
    <section class="datacenter" style={{ "--cards": tiles ? 3 : nodes.length }}>
      <header>
        <h3>{name}</h3>
        <span class="muted">{counted(nodes.length, "node")}</span>
        <SelectAll name={`datacenter ${name}`} nodes={nodes} selection={selection} />
      </header>
      <div class={tiles ? "tiles" : "cards"} role="toolbar" aria-label={`Nodes in ${name}`} onKeyDown={moveFocus}>
        {nodes.map((node, position) => (
          <Node
            key={node.ID}
            atlas={atlas}
            node={node}
            focus={focus}
            changes={overlay.changes.get(node.ID)}
            selected={selection.ids.has(node.ID)}
            tabStop={position === 0}
            onToggle={() => selection.set([node], !selection.ids.has(node.ID))}
          />
        ))}
      </div>
    </section>
  );
}

export function Pools(props: PoolsProps): VNode {
  const tiles = props.nodes.length > MOST_CARDS;
  return (
    <div class="pools">
      {tiles && (
        <p class="muted">
          Each tile is a node, with CPU on the left and memory on the right. Filter to {MOST_CARDS} nodes for details.
        </p>
      )}
      {groupedBy(props.nodes, "Pool").map(([pool, inPool]) => (
        <section key={pool} class="pool" aria-label={`Pool ${pool}`} style={{ "--cards": inPool.length }}>
          <header>
            <h2>
              <span class="muted">Pool</span> {pool}
            </h2>
            <SelectAll name={`pool ${pool}`} nodes={inPool} selection={props.selection} />
          </header>
          {groupedBy(inPool, "Datacenter").map(([name, nodes]) => (
            <Datacenter key={name} {...props} name={name} nodes={nodes} tiles={tiles} />
          ))}
        </section>
      ))}
      <Journeys journeys={[...props.overlay.journeys]} />
    </div>
  );
}
