// Each view takes the address's parameters and what it needs to ask and to move, and returns its title and its tree.
import { chart } from "./chart.js";
import { h } from "./dom.js";

const PAGE = 25, POOLS = 50, CHANGES = 200, LISTED = 20, ACTIVE_DAYS = 30, LOSSES = 120;
let losses = { pool: null, values: [] };

export const address = (parameters) => `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
const link = (parameters, ...children) => h("a", { href: address(parameters) }, children);
const text = (name) => h("bdi", null, name);
const number = (value, digits = 0) => (value == null ? "–" : value.toFixed(digits));
const count = (value) => value.toLocaleString("en");
const day = (time) => time?.slice(0, 10) ?? "–";
const record = (each) => `${each.wins}–${each.draws}–${each.losses}`;
const figures = (pairs) => h("dl", { key: "figures" }, Object.entries(pairs).map(([name, value]) => h("div", null, h("dt", null, name), h("dd", null, value))));
const note = (words) => h("p", { key: words, class: "note" }, words);

function signed(points, arrows = false) {
  const size = Math.abs(points).toFixed(Math.abs(points) < 9.95 && !arrows ? 1 : 0), way = Number(size) && Math.sign(points);
  const sign = (arrows ? ["▼ ", "", "▲ "] : ["−", "", "+"])[way + 1];
  return h("span", { class: ["down", "", "up"][way + 1] }, sign + size);
}

// A column is its heading, what it shows of a row, and perhaps a class.
function table(id, columns, rows, keyOf) {
  return h("table", { key: id },
    h("thead", null, h("tr", null, columns.map(([heading, , kind]) => h("th", { class: kind }, heading)))),
    h("tbody", { id }, rows.map((row) => h("tr", { key: keyOf(row) }, columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row)))))));
}

function pager(at, go, size, total) {
  const offset = Number(at.offset) || 0, button = (label, to, disabled) => h("button", { disabled, onclick: () => go({ offset: to }) }, label);
  return (total > size || offset > 0) && h("div", { key: "pager", class: "controls" },
    button("Previous", Math.max(0, offset - size), offset === 0),
    button("Next", offset + size, offset + size >= total),
    h("span", { class: "note" }, `${count(Math.min(offset + 1, total))} to ${count(Math.min(offset + size, total))} of ${count(total)}`));
}

// Its value is read as the tree is made, since the visitor may have typed on while the answer was on its way.
const search = (label, now, go) => h("input", {
  type: "search", placeholder: label, "aria-label": label, maxlength: 256, value: now().search ?? "",
  oninput: (event) => go({ search: event.target.value, offset: 0 }, { replace: Boolean(now().search) }),
});

const contextChoice = (contexts, now, go) => contexts.length > 0 && h("select", {
  key: "context", "aria-label": "Context", onchange: (event) => go({ context: event.target.value, offset: 0 }),
}, [["", "All contexts"], ...contexts.map(({ name, value }) => [`${name}:${value}`, `${name}: ${value}`])].map(
  ([value, label]) => h("option", { key: value, value, selected: value === (now().context ?? "") }, label)));

export async function pools(at, { ask, go, now }) {
  const { pools, total } = await ask("pools", { limit: POOLS, offset: at.offset, search: at.search });
  if (total === 0 && !at.search) return ["No match yet", [
    h("h1", null, "No match has arrived yet"),
    h("p", null, "Send one, with this app's broker and app id, and its pool will appear here."),
    h("pre", null, `echo '{"id":"m1","winner":"ann","loser":"bob"}' | stream-rating send - --wait --broker HOST:PORT --app-id NAME`),
  ]];
  const columns = [
    ["Pool", (each) => link({ pool: each.pool }, text(each.pool)), "name"],
    ["Players", (each) => count(each.players)],
    ["Matches", (each) => count(each.matches)],
    ["Last match", (each) => day(each.time), "wide"],
  ];
  return ["Pools", [
    h("h1", null, "Pools"),
    h("div", { key: "controls", class: "controls" }, search("Find a pool", now, go)),
    table("pools", columns, pools, (each) => each.pool),
    total === 0 && note("No pool's name has that in it."),
    pager(at, go, POOLS, total),
  ]];
}

export async function board(at, { ask, go, now }) {
  const filters = { context: at.context, search: at.search, tag: at.tag, season: at.season, provisional: at.settled && "false", active_days: at.active && ACTIVE_DAYS };
  const [{ players, total }, { contexts }] = await Promise.all([
    ask(["pools", { pool: at.pool }, "leaderboard"], { limit: PAGE, offset: at.offset, ...filters }), ask(["pools", { pool: at.pool }]),
  ]);
  const toggle = (name, label) => h("label", null, h("input", {
    type: "checkbox", checked: Boolean(now()[name]), onchange: (event) => go({ [name]: event.target.checked && 1, offset: 0 }),
  }), ` ${label}`);
  const columns = [
    ["Rank", (each) => count(at.search ? each.rank : each.place)],
    ["Player", (each) => [link({ pool: at.pool, player: each.player, context: at.context }, text(each.name ?? each.player)), each.provisional && h("small", null, "provisional")], "name"],
    ["Rating", (each) => number(each.rating)],
    ...(at.season ? [] : [["Trend", (each) => signed(each.trend, true)], ["Won–drawn–lost", record, "wide"], ["Last played", (each) => day(each.last_played), "wide"]]),
  ];
  return [at.pool, [
    h("h1", { id: "name" }, text(at.pool)),
    (at.tag || at.season) && h("p", { key: "filter" }, at.tag ? "Tagged " : "Before season ", text(at.tag ?? at.season), ". ", link({ pool: at.pool }, "Show everyone now")),
    h("div", { key: "controls", class: "controls" },
      search("Find a player", now, go), !at.season && contextChoice(contexts, now, go), toggle("settled", "Hide provisional"), !at.season && toggle("active", `Hide idle for ${ACTIVE_DAYS} days`)),
    table("players", columns, players, (each) => each.player),
    total === 0 && note("No player matches."),
    pager(at, go, PAGE, total),
  ]];
}

export async function player(at, { ask, go, now }) {
  const path = ["pools", { pool: at.pool }, "players", { player: at.player }];
  const [each, history, { contexts }] = await Promise.all([
    ask(path, { context: at.context }), ask([...path, "history"], { limit: CHANGES }).catch((error) => error), ask(path.slice(0, 2)),
  ]);
  const name = each.name ?? each.player, way = each.trend >= 1 ? "Rising" : each.trend <= -1 ? "Falling" : "Steady";
  return [name, [
    h("h1", { id: "name" }, text(name), each.name && h("small", null, text(each.player)), each.provisional && h("small", null, "provisional")),
    h("p", { key: "where" }, "In ", link({ pool: at.pool }, text(at.pool)),
      Object.entries(each.tags).map(([key, value]) => [" · ", link({ pool: at.pool, tag: `${key}:${value}` }, text(`${key}: ${value}`))])),
    contexts?.length > 0 && h("div", { key: "controls", class: "controls" }, contextChoice(contexts, now, go)),
    figures({
      Rating: number(each.rating) + (each.sigma == null ? "" : ` ± ${number(each.sigma)}`),
      Rank: each.hidden ? "Hidden" : [count(each.rank), h("small", null, `percentile ${Math.floor(each.percentile)}`)],
      "Last ten games": [`${way} `, signed(each.trend, true)],
      "Won–drawn–lost": record(each),
      Peak: number(each.peak),
      "Last played": day(each.last_played),
    }),
    history instanceof Error ? note(history.message) : recent(at.pool, history.changes),
  ]];
}

function recent(pool, changes) {
  if (changes.length === 0) return note("Their history has not reached the database yet.");
  const rising = changes.toReversed();
  const against = ({ opponents }) => [opponents.slice(0, 3).map((player, at) => [at > 0 && ", ", link({ pool, player }, text(player))]), opponents.length > 3 && ", …"];
  const columns = [
    ["Date", (each) => day(each.time)],
    ["Match", (each) => (each.result ? [{ win: "Won", draw: "Drew", loss: "Lost" }[each.result], each.opponents.length > 0 && " against ", against(each)] : each.type), "name"],
    ["Expected", (each) => (each.expected == null ? "–" : `${number(100 * each.expected)}%`), "wide"],
    ["Change", (each) => signed(each.after - each.before)],
    ["Rating", (each) => number(each.after)],
  ];
  return [
    chart({
      values: rising.map((each) => each.after), spreads: rising.map((each) => 1.96 * each.sigma), label: "Rating over time",
      caption: `The last ${changes.length} changes, from ${day(rising[0].time)} to ${day(changes[0].time)}.${changes[0].sigma ? " The band is the 95% interval." : ""}`,
    }),
    h("h2", { key: "recent" }, "Last matches"),
    table("changes", columns, changes.slice(0, LISTED), (each) => `${each.seq} ${each.player}`),
  ];
}

export async function convergence(at, { ask }) {
  const { matches, players, convergence: now, newcomer, learnt, effects = [], contexts = [], performance } = await ask(["pools", { pool: at.pool }]);
  const earlier = losses.pool === at.pool ? losses.values.slice(1 - LOSSES) : [];
  losses = { pool: at.pool, values: now.log_loss == null ? earlier : [...earlier, now.log_loss] };
  return [`Convergence of ${at.pool}`, [
    h("h1", null, "Convergence of ", text(at.pool)),
    figures({
      Matches: count(matches), Players: count(players), "Log loss": number(now.log_loss, 3), "Calibration error": number(now.calibration_error, 3),
      "Mean sigma": number(now.mean_sigma), "Mean step": number(now.step, 1), "Mean rating": number(now.mean_rating),
      "Newcomers start at": number(newcomer.rating), "Home advantage": number(learnt.home_advantage),
      ...(contexts.length > 0 && { "Spread between contexts": number(learnt.context_sigma) }),
      ...(performance && { "Trust in performance": number(performance.trust, 2) }),
    }),
    effects.length > 0 && table("effects", [
      ["Feature", (each) => text(each.value == null ? `${each.feature}, for each unit` : `${each.feature}: ${each.value}`), "name"],
      ["Points", (each) => each.points.toPrecision(3)], ["Sigma", (each) => each.sigma.toPrecision(2)], ["Matches", (each) => count(each.matches), "wide"],
    ], effects, (each) => JSON.stringify([each.feature, each.value])),
    losses.values.length > 0 && chart({
      values: losses.values, reference: now.coin_log_loss, digits: 2, label: "Log loss over time",
      caption: "Running log loss while this page is open. The dashed line is a coin's; lower is better.",
    }),
  ]];
}
