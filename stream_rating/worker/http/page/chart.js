// A line chart whose values can be read by pointer, touch or arrow keys.
import { h } from "./dom.js";

// A point has `x`, `y` and `words`. It may have a `spread`, a `mark` that names a class, and a `series`: points of
// different series are not joined, and the last point's series is the main one.
export function chart({ id, points, reference, digits = 0, ends, label, caption }) {
  const values = points.flatMap(({ y, spread = 0 }) => [y - spread, y + spread]).concat(reference ?? []);
  const low = Math.min(...values) - 10 ** -digits;
  const high = Math.max(...values) + 10 ** -digits;
  const first = points[0].x;
  const width = points.at(-1).x - first;
  const across = (point) => (width ? 1 + (98 * (point.x - first)) / width : 50);
  const down = (y) => (100 * (high - y)) / (high - low);
  const path = (some, side = 0) => some.map((point) => `${across(point)},${down(point.y + side * (point.spread ?? 0))}`).join(" ");
  const upright = (kind, x) => h("line", { class: kind, x1: x, x2: x, y1: 0, y2: 100 });
  const series = [...Map.groupBy(points, (point) => point.series)];
  const main = points.filter((point) => point.series === points.at(-1).series);

  function read(plot, at) {
    const point = points[at];
    plot.dataset.at = at;
    plot.parentNode.querySelector(".reading").firstChild.data = point.words;
    for (const end of ["x1", "x2"]) plot.querySelector(".cursor").setAttribute(end, across(point));
  }

  function onpointermove({ currentTarget: plot, clientX }) {
    const box = plot.getBoundingClientRect();
    const gaps = points.map((point) => Math.abs(across(point) - (100 * (clientX - box.left)) / box.width));
    read(plot, gaps.indexOf(Math.min(...gaps)));
  }

  function onkeydown({ currentTarget: plot, key }) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step) read(plot, Math.max(0, Math.min(Number(plot.dataset.at ?? points.length - 1) + step, points.length - 1)));
  }

  const plot = { class: "plot", tabindex: 0, role: "img", "aria-label": label, onpointermove, onpointerdown: onpointermove, onkeydown };
  return h("figure", { key: id, id },
    h("p", { class: "reading note", "aria-live": "polite" }, points.at(-1).words),
    h("div", { class: "axis values note" }, [high, (high + low) / 2, low].map((value) => h("span", null, value.toFixed(digits)))),
    h("div", plot,
      h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
        upright("cursor", -10),
        h("polygon", { points: `${path(main, 1)} ${path(main.toReversed(), -1)}` }),
        reference != null && h("line", { class: "reference", x1: 0, x2: 100, y1: down(reference), y2: down(reference) }),
        points.filter((point) => point.mark).map((point) => upright(point.mark, across(point))),
        series.map(([name, own]) => h("polyline", { class: name !== main[0].series && "other", points: path([own[0], ...own]) })))),
    h("div", { class: "axis note" }, ends.map((words) => h("span", null, words))),
    h("figcaption", null, caption));
}
