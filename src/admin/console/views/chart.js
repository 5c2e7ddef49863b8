// A chart of slices of time, as bars or lines. The pointer and the arrow keys read single slices.

import { fill, h, svg } from "../lib/dom.js";
import { clock } from "../lib/format.js";

/** A slice is one unit wide, and the plot is this many high. */
const HEIGHT = 100;
const LOWEST_BAR = 1.5;

/** The next of 2, 4, 10, 20, … so that half of it is round too. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [2, 4, 10].map((step) => step * unit).find((top) => top >= value);
}

function bars(points, tone) {
  const bar = ({ x, y }) => `M${x + 0.14} ${HEIGHT}V${Math.min(y, HEIGHT - LOWEST_BAR)}h.72V${HEIGHT}z`;
  return svg("path", { class: `bars ${tone}`, d: points.filter(({ value }) => value > 0).map(bar).join("") });
}

/** A gap stays a gap, and a lone point is a dot. */
function line(points, tone) {
  const isKnown = (point) => typeof point?.value === "number";
  const step = (point, index) => {
    if (!isKnown(point)) return "";
    return `${isKnown(points[index - 1]) ? "L" : "M"}${point.x + 0.5} ${point.y}h0`;
  };
  return svg("path", { class: `line ${tone}`, d: points.map(step).join("") });
}

/**
 * Each of `series` is `{name, tone, of(slice)}`, and later ones are drawn over earlier ones. `format` writes a value,
 * `label` names a slice, and the scale reaches at least to `least`.
 *
 * Gives `{element, show(slices, from, to)}`, where `from` and `to` are the words under the two ends.
 */
export function chart({ title, series, format, least = 2, asLines = false, label = (slice) => clock(slice.start) }) {
  const plot = svg("svg", { preserveAspectRatio: "none", "aria-hidden": "true" });
  const scale = h("div.scale");
  const ends = h("div.times");
  const legend = h("p.legend");
  let slices = [];
  let chosenIndex = null;

  function choose(index) {
    chosenIndex = index === null ? null : Math.max(0, Math.min(slices.length - 1, index));
    draw();
  }

  function onpointermove({ clientX }) {
    const { left, width } = area.getBoundingClientRect();
    choose(Math.floor(((clientX - left) / width) * slices.length));
  }

  function onkeydown({ key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) choose((chosenIndex ?? slices.length) + step);
  }

  function onblur() {
    legend.ariaLive = null;
    choose(null);
  }

  function draw() {
    const values = series.flatMap(({ of }) => slices.map((slice) => of(slice) ?? 0));
    const top = ceiling(Math.max(least, ...values));
    const points = (of) => slices.map(of).map((value, x) => ({ value, x, y: HEIGHT * (1 - value / top) }));
    const chosen = slices[chosenIndex];
    const cursor = chosen && svg("rect", { class: "cursor", x: chosenIndex, width: 1, height: HEIGHT });
    const key = ({ name, tone, of }) => h(`span.key.${tone}`, null, name, chosen && h("b", null, format(of(chosen))));

    plot.setAttribute("viewBox", `0 0 ${Math.max(1, slices.length)} ${HEIGHT}`);
    fill(plot, cursor, series.map(({ of, tone }) => (asLines ? line : bars)(points(of), tone)));
    fill(scale, [top, top / 2, 0].map((value) => h("span", null, value ? format(value) : "0")));
    fill(legend, series.map(key));
    fill(chosenLabel, chosen && label(chosen));
  }

  const chosenLabel = h("small");
  const area = h(
    "div.plot",
    {
      tabindex: 0,
      role: "group",
      "aria-label": `${title}. The arrow keys read single values.`,
      onpointermove,
      onpointerleave: () => choose(null),
      onfocus: () => (legend.ariaLive = "polite"),
      onblur,
      onkeydown,
    },
    plot,
  );
  const header = h("div.chart-title", null, h("h2", null, title), chosenLabel);

  return {
    element: h("section.panel.chart", { "aria-label": title }, header, legend, scale, area, ends),
    show(newSlices, from, to) {
      slices = newSlices;
      fill(ends, h("span", null, from), h("span", null, to));
      draw();
    },
  };
}
