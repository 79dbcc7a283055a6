// A player's graph and ledger.
import { chart } from "../chart.js";
import { h } from "../dom.js";
import { button, day, link, listed, note, number, ordinal, percent, signed, table, text } from "../parts.js";

export const HISTORY_READ = 200;  // for the graph
const PAGE = 20;
const NAMED = 3;  // opponents in a row
const CORRECTIONS = new Set(["void", "amend", "refund", "undo", "adjust", "merge"]);
const STARTS = new Set(["seed", "merge", "snapshot"]);  // whose difference nobody gained
const isAStart = (change) => STARTS.has(change.undone?.type ?? change.type);
const MARKS = { void: "voided", amend: "amended", refund: "refunded" };
const KINDS = {
  void: "Match voided",
  amend: "Result corrected",
  refund: "Refund after a cheater",
  undo: "Correction undone",
  adjust: "Adjusted by a moderator",
  seed: "Starting rating set",
  merge: "Account merged or renamed",
  season: "New season",
  decay: "Decay for not playing",
  profile: "Profile changed",
  configure: "The pool's settings changed",
  snapshot: "Listed after a restore or new settings",
};

export const opponentsIn = (history) => history.changes.slice(0, PAGE).flatMap((change) => change.opponents.slice(0, NAMED));

export function historyOf(at, player, history, nameOf) {
  const { changes } = history;
  if (changes.length === 0) return note(at.before ? "There is nothing earlier." : "Their history has not reached the database yet.");
  const rows = changes.filter((change) => change.seq >= (changes[PAGE - 1]?.seq ?? 0));  // with all of the last record
  const hasPoints = changes.some((change) => change.standing);
  const columns = [
    ["Date", (change) => day(change.time), "wide"],
    ["What happened", (change) => inWords(at.pool, player, change, nameOf), "name sentence"],
    hasPoints && ["Points", pointsOf],
    [hasPoints ? "Rating" : "Change", (change) => (isAStart(change) ? "–" : signed(change.after - change.before))],
    !hasPoints && ["Rating", (change) => number(change.after)],
  ];
  const hasOlder = changes.length > rows.length || history.next != null;
  return h("section", { key: "history" },
    h("h2", null, "History"),
    graph(changes.toReversed()),
    table("changes", columns, rows, (change) => `${change.seq} ${change.player}`),
    history.partial && !hasOlder && note("The database lacks this pool's earliest records."),
    (hasOlder || at.before) && h("div", { key: "pager", class: "controls" },
      button("Newest", { before: 0 }, !at.before),
      button("Older", { before: rows.at(-1).seq }, !hasOlder)));
}

function pointsOf(change) {
  const { standing } = change;
  if (!standing) return "–";
  return standing.placed || isAStart(change) ? standing.points : [signed(standing.gained), ` → ${standing.points}`];
}

function resultOf(change) {
  if (change.teams > 2) return `${ordinal(change.place)} of ${change.teams}`;
  return { win: "Won", draw: "Drew", loss: "Lost" }[change.result];
}

function inWords(pool, player, change, nameOf) {
  const details = [
    h("span", { class: "narrow" }, `${day(change.time)} `),
    change.type === "match" && `Expected ${percent(change.expected)}`,
    Object.values(change.context ?? {}).map((value) => [" · ", text(value)]),
    change.player !== player.player && [" · as ", text(change.player)],
  ];
  if (change.type !== "match") {
    const matches = (change.matches ?? []).slice(0, NAMED).map((id) => link({ pool, match: id }, text(id)));
    const more = change.matches?.length > NAMED && ", …";
    const season = change.type === "season" && change.id && [": ", text(change.id)];
    const isReturned = change.type === "decay" && change.standing?.gained > 0;
    const kind = isReturned ? "Decay given back after a wrong date" : KINDS[change.type];
    return [kind ?? change.type, season, matches.length > 0 && ": ", listed(matches), more, h("small", null, details)];
  }
  const opponents = change.opponents.slice(0, NAMED).map((id) => (
    id === player.player ? "their other account" : link({ pool, player: id }, text(nameOf(id)))
  ));
  const result = [
    change.id ? link({ pool, match: change.id }, resultOf(change)) : resultOf(change),
    opponents.length > 0 && [change.teams > 2 ? ", in a field with " : " against ", listed(opponents)],
    change.opponents.length > NAMED && ", …",
  ];
  const marks = new Set((change.corrections ?? []).map(({ type }) => MARKS[type]));
  const isReplaced = marks.has("voided") || marks.has("amended");
  return [isReplaced ? h("s", null, result) : result, [...marks].map((mark) => h("span", { class: "mark" }, mark)), h("small", null, details)];
}

// An account that was merged in has a line of its own. One that was renamed goes on in the same line.
function seriesOf(changes) {
  const ids = new Map();
  for (const [at, change] of changes.entries()) {
    const isRename = change.type === "merge" && at > 0 && !ids.has(change.player);
    if (!ids.has(change.player)) ids.set(change.player, isRename ? ids.get(changes[at - 1].player) : change.player);
  }
  return (change) => ids.get(change.player);
}

function graph(changes) {
  const series = seriesOf(changes);
  const points = changes.map((change, x) => {
    const what = change.type === "match" ? resultOf(change) : (KINDS[change.type] ?? change.type);
    const points = change.standing ? `, ${change.standing.points} points` : "";
    return {
      x,
      y: change.after,
      spread: 1.96 * change.sigma,
      series: series(change),
      mark: change.type === "season" ? "season" : CORRECTIONS.has(change.type) && "correction",
      words: `${day(change.time)}: ${what}. Rating ${number(change.after)}${points}.`,
    };
  });
  const caption = [
    "Rating after each change.",
    changes.at(-1).sigma != null && "The band is the 95% interval.",
    points.some(({ mark }) => mark === "season") && "A dashed line is a new season.",
    points.some(({ mark }) => mark === "correction") && "A dotted line is a correction.",
    new Set(changes.map(series)).size > 1 && "A grey line is an account that was merged in.",
  ];
  const ends = [day(changes[0].time), day(changes.at(-1).time)];
  return chart({ id: "ratings", points, ends, label: "Rating over time", caption: caption.filter(Boolean).join(" ") });
}
