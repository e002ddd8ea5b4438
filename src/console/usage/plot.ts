import uPlot from "uplot";

const HEIGHT = 170;
const FONT = "12px Inter, sans-serif";

/** Times are in seconds. A null amount is a break in the line. */
export interface Series {
  readonly times: number[];
  readonly used: (number | null)[];
  readonly reserved: (number | null)[];
  readonly span: [from: number, to: number];
  /** The amounts are drawn up to at least this. */
  readonly ceiling: number;
  readonly marks: readonly { readonly time: number; readonly label: string }[];
}

export interface Plot {
  show(series: Series): void;
  destroy(): void;
}

interface PlotOptions {
  amountText(amount: number): string;
  /** The distances between grid lines, from which the plot chooses. */
  readonly steps: number[];
  onPoint(time: number | null): void;
}

/** A canvas cannot use the theme's variables, so an element resolves them, each time that the plot is drawn. */
function themed(host: HTMLElement, colour: string): () => string {
  return () => {
    host.style.color = colour;
    return getComputedStyle(host).color;
  };
}

function drawMarks(plot: uPlot, marks: Series["marks"], colour: string): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  ctx.save();
  Object.assign(ctx, { fillStyle: colour, font: `${12 * scale}px Inter`, textAlign: "right", textBaseline: "bottom" });
  for (const { time, label } of marks) {
    const x = plot.valToPos(time, "x", true);
    ctx.fillRect(x, bbox.top - 14 * scale, scale, bbox.height + 14 * scale);
    ctx.fillText(label, x - 4 * scale, bbox.top);
  }
  ctx.restore();
}

/** Use against reservation, over time. It follows the width of `host`, and the theme. */
export function createPlot(host: HTMLElement, { amountText, steps, onPoint }: PlotOptions): Plot {
  let shown: Series = { times: [], used: [], reserved: [], span: [0, 1], ceiling: 0, marks: [] };
  const line = { stroke: themed(host, "var(--line)"), width: 1 };
  const axis = { stroke: themed(host, "var(--muted)"), font: FONT, grid: line, ticks: { show: false } };
  const clock = (time: number): string => new Date(time * 1000).toLocaleTimeString();
  const options: uPlot.Options = {
    width: host.clientWidth,
    height: HEIGHT,
    padding: [18, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: () => shown.span },
      y: { range: (_plot, _least, most) => [0, Math.max(most * 1.1, shown.ceiling) || 1] },
    },
    axes: [
      { ...axis, size: 28, space: 110, values: (_plot, times) => times.map(clock) },
      { ...axis, size: 72, incrs: steps, values: (_plot, amounts) => amounts.map(amountText) },
    ],
    series: [
      {},
      { stroke: themed(host, "var(--busy)"), fill: "#4c8fdc26", width: 2, points: { size: 4 } },
      {
        stroke: axis.stroke,
        width: 1.5,
        dash: [5, 4],
        points: { show: false },
        paths: uPlot.paths.stepped?.({ align: 1 }),
      },
    ],
    hooks: {
      draw: [(plot) => drawMarks(plot, shown.marks, themed(host, "var(--warn)")())],
      setCursor: [({ cursor }) => onPoint(shown.times[cursor.idx ?? -1] ?? null)],
    },
  };
  const plot = new uPlot(options, [[], [], []], host);

  const redraw = (): void => plot.redraw(false, true);
  const resizing = new ResizeObserver(() => plot.setSize({ width: host.clientWidth, height: HEIGHT }));
  const chosenTheme = new MutationObserver(redraw);
  const systemTheme = matchMedia("(prefers-color-scheme: dark)");
  resizing.observe(host);
  chosenTheme.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  systemTheme.addEventListener("change", redraw);
  return {
    show(series): void {
      shown = series;
      plot.setData([series.times, series.used, series.reserved]);
    },
    destroy(): void {
      resizing.disconnect();
      chosenTheme.disconnect();
      systemTheme.removeEventListener("change", redraw);
      plot.destroy();
    },
  };
}
