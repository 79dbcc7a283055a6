import { ask } from "../api.js";
import { h } from "../dom.js";
import { count, day, link, note, offsetOf, pager, search, table, text } from "../parts.js";

const PAGE = 50;

export async function pools(at) {
  const offset = offsetOf(at);
  const { pools, total } = await ask(["pools"], { limit: PAGE, offset, search: at.search });
  if (total === 0 && !at.search) return { title: "No match yet", tree: firstStep() };
  const columns = [
    ["Pool", (each) => link({ pool: each.pool }, text(each.pool)), "name"],
    ["Players", (each) => count(each.players)],
    ["Matches", (each) => count(each.matches)],
    ["Last match", (each) => day(each.time), "wide"],
  ];
  const tree = [
    h("h1", null, "Pools"),
    h("div", { key: "controls", class: "controls" }, search("Find a pool")),
    table("pools", columns, pools, (each) => each.pool),
    total === 0 && note("No pool's name has that in it."),
    pager(offset, PAGE, total),
  ];
  return { title: "Pools", tree };
}

function firstStep() {
  return [
    h("h1", null, "No match has arrived yet"),
    h("p", null, "Send one, with this app's broker and app id, and its pool will appear here."),
    h("pre", null, `echo '{"id":"m1","winner":"ann","loser":"bob"}' | stream-rating send - --wait --broker HOST:PORT --app-id NAME`),
  ];
}
