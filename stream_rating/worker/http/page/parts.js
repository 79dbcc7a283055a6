// The pieces that views are made of.
import { h } from "./dom.js";
import { address, change, now } from "./route.js";

export const link = (parameters, ...children) => h("a", { href: address(parameters) }, children);
export const text = (name) => h("bdi", null, name);
export const note = (...words) => h("p", { class: "note" }, words);
export const number = (value, digits = 0) => (value == null ? "–" : value.toFixed(digits));
export const count = (value) => value.toLocaleString("en");
export const percent = (share) => `${number(100 * share)}%`;
export const day = (time) => time?.slice(0, 10) ?? "–";
export const record = (each) => `${each.wins}–${each.draws}–${each.losses}`;
export const plural = (amount, one, many = `${one}s`) => `${count(amount)} ${amount === 1 ? one : many}`;
export const listed = (items) => items.map((item, at) => [at > 0 && ", ", item]);
export const contextInWords = (context) => context.replace(":", ": ");

const ORDINALS = new Intl.PluralRules("en", { type: "ordinal" });
export const ordinal = (place) => place + ({ one: "st", two: "nd", few: "rd" }[ORDINALS.select(place)] ?? "th");

export function tier(each) {
  if (each.tier == null) return "Unplaced";
  return h("span", { class: "tier" }, text(each.tier), each.division && ` ${each.division}`);
}

export function signed(points) {
  const size = Math.abs(points).toFixed(Number.isInteger(points) || Math.abs(points) >= 9.95 ? 0 : 1);
  if (Number(size) === 0) return "0";
  return points > 0 ? h("span", { class: "up" }, `+${size}`) : h("span", { class: "down" }, `−${size}`);
}

// A figure is its name, its value, and perhaps a yardstick.
export function figures(all) {
  const shown = all.filter(Boolean).map(([name, value, yardstick]) => (
    h("div", { key: name }, h("dt", null, name), h("dd", null, value, yardstick && h("small", null, yardstick)))
  ));
  return h("dl", { key: "figures" }, shown);
}

// A column is its heading, what it shows of a row, and perhaps a class.
export function table(id, all, rows, keyOf) {
  const columns = all.filter(Boolean);
  const heading = h("tr", null, columns.map(([name, , kind]) => h("th", { class: kind }, name)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))));
  return rows.length > 0 && h("table", { key: id }, h("thead", null, heading), h("tbody", { id }, body));
}

export const button = (label, changes, disabled) => h("button", { key: label, disabled, onclick: () => change(changes) }, label);
export const offsetOf = (at) => Math.min(Math.max(Math.floor(Number(at.offset)) || 0, 0), 1e9);

export function pager(offset, size, total) {
  if (offset === 0 && total <= size) return null;
  const last = Math.max(0, Math.ceil(total / size) - 1) * size;
  const where = `${count(offset + 1)} to ${count(Math.min(offset + size, total))} of ${count(total)}`;
  return h("div", { key: "pager", class: "controls" },
    button("Previous", { offset: Math.max(0, Math.min(offset - size, last)) }, offset === 0),
    button("Next", { offset: offset + size }, offset + size >= total),
    h("span", { class: "note" }, offset < total ? where : `This page is past the end: the list has ${count(total)}.`));
}

// Controls read the address as the tree is made, since the visitor may have typed on while the answer was on its way.
export const search = (label) => h("input", {
  key: "search",
  type: "search",
  placeholder: label,
  "aria-label": label,
  maxlength: 256,
  value: now().search ?? "",
  oninput: (event) => change({ search: event.target.value, offset: 0 }, { replace: Boolean(now().search), stays: true }),
});

// Each option is a value and its label. The first stands for no choice.
export function choice(name, label, options) {
  const chosen = now()[name] ?? "";
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  const onchange = (event) => change({ [name]: event.target.value, offset: 0 }, { stays: true });
  const items = all.map(([value, words]) => h("option", { key: value, value, selected: value === chosen }, words));
  return all.length > 1 && h("select", { key: name, "aria-label": label, onchange }, items);
}

export function toggle(name, label) {
  const onchange = (event) => change({ [name]: event.target.checked && 1, offset: 0 }, { stays: true });
  return h("label", { key: name }, h("input", { type: "checkbox", checked: Boolean(now()[name]), onchange }), ` ${label}`);
}
