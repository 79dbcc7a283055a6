// A line chart, with a band or a dashed reference line.
import { h } from "./dom.js";

export function chart({ values, spreads = [], reference, digits = 0, label, caption }) {
  if (values.length === 1) [values, spreads] = [[...values, ...values], [...spreads, ...spreads]];
  const upper = values.map((value, at) => value + (spreads[at] ?? 0));
  const lower = values.map((value, at) => value - (spreads[at] ?? 0));
  const all = [...upper, ...lower, reference ?? values[0]], margin = 10 ** -digits;
  const low = Math.min(...all) - margin, high = Math.max(...all) + margin;
  const points = (line) => line.map((value, at) => `${(100 * at) / (line.length - 1)},${(100 * (high - value)) / (high - low)}`);
  return h("figure", { key: "chart" },
    h("div", { class: "axis note" }, h("span", null, high.toFixed(digits)), h("span", null, low.toFixed(digits))),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      h("polygon", { points: [...points(upper), ...points(lower).reverse()].join(" ") }),
      reference != null && h("polyline", { class: "reference", points: points([reference, reference]).join(" ") }),
      h("polyline", { points: points(values).join(" ") })),
    h("figcaption", null, caption));
}
