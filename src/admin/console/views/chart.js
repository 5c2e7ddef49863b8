// A chart of slices of time, as bars or lines. The pointer and the arrow keys read single slices.

import { fill, h, svg } from "../lib/dom.js";
import { clock } from "../lib/format.js";

const SLOTS = 60;
const HEIGHT = 100;

/** The next of 2, 4, 10, 20, … so that half of it is round too. */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return [2, 4, 10].map((step) => step * unit).find((top) => top >= value);
}

function bars(points, tone) {
  const bar = ({ x, y }) => `M${x + 0.14} ${HEIGHT}V${Math.min(y, HEIGHT - 1.5)}h.72V${HEIGHT}z`;
  return svg("path", { class: `bars ${tone}`, d: points.filter(({ value }) => value > 0).map(bar).join("") });
}

/** A gap stays a gap, and a lone point is a dot. */
function line(points, tone) {
  const isKnown = (point) => point?.value !== undefined;
  const step = (point, index) => isKnown(point) && `${isKnown(points[index - 1]) ? "L" : "M"}${point.x + 0.5} ${point.y}h0`;
  return svg("path", { class: `line ${tone}`, d: points.map(step).filter(Boolean).join("") });
}

/** Each of `series` is `{name, tone, of(slice)}`. Later ones are drawn over earlier ones. */
export function chart({ title, series, format, least, asLines = false }) {
  const plot = svg("svg", { viewBox: `0 0 ${SLOTS} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  const [scale, times, legend] = [h("div.scale"), h("div.times"), h("p.legend")];
  let slices = [];
  let slot = null;

  const pointAt = (next) => {
    slot = next === null ? null : Math.max(SLOTS - slices.length, Math.min(SLOTS - 1, next));
    draw();
  };
  const area = h("div.plot", {
    tabindex: 0,
    role: "group",
    "aria-label": `${title}. The arrow keys read single values.`,
    onpointermove: ({ clientX }) => {
      const { left, width } = area.getBoundingClientRect();
      pointAt(Math.floor(((clientX - left) / width) * SLOTS));
    },
    onpointerleave: () => pointAt(null),
    onfocus: () => (legend.ariaLive = "polite"),
    onblur: () => pointAt((legend.ariaLive = null)),
    onkeydown: ({ key }) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
      if (step) pointAt((slot ?? SLOTS) + step);
    },
  }, plot);

  function draw() {
    const first = SLOTS - slices.length;
    const top = ceiling(Math.max(least, ...series.flatMap(({ of }) => slices.map((slice) => of(slice) ?? 0))));
    const points = (of) => slices.map(of).map((value, index) => ({ value, x: first + index, y: HEIGHT * (1 - value / top) }));
    const chosen = slot === null ? undefined : slices[slot - first];
    fill(
      plot,
      chosen && svg("rect", { class: "cursor", x: slot, width: 1, height: HEIGHT }),
      series.map(({ of, tone }) => (asLines ? line : bars)(points(of), tone)),
    );
    fill(scale, [top, top / 2, 0].map((value) => h("span", null, value ? format(value) : "0")));
    const key = ({ name, tone, of }) => h(`span.key.${tone}`, null, name, chosen && h("b", null, format(of(chosen))));
    fill(legend, series.map(key), chosen && h("time", null, clock(chosen.start)));
  }

  return {
    element: h("section.panel.chart", { "aria-label": title }, h("h2", null, title), legend, scale, area, times),
    show(traffic) {
      slices = traffic.slices;
      fill(times, h("span", null, `${(SLOTS * traffic.sliceSeconds) / 60} min ago`), h("span", null, "now"));
      draw();
    },
  };
}
