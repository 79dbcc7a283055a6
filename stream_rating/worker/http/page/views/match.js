import { ask, inPool, namesOf } from "../api.js";
import { h } from "../dom.js";
import { day, link, note, number, ordinal, percent, signed, table, text } from "../parts.js";

const HEADINGS = { void: "Voided", amend: "Amended", refund: "Refunded", undo: "A correction was undone" };
const SLIGHT = 0.5;  // points, below which a part of a change is not mentioned

export async function match(at) {
  const found = await ask(inPool(at.pool, "matches", { match: at.match }));
  const nameOf = await namesOf(at.pool, [found, ...found.corrections].flatMap(({ changes }) => changes.map((line) => line.player)));
  const playerOf = (line) => link({ pool: at.pool, player: line.player }, text(nameOf(line.player)));
  const undone = new Set(found.corrections.map((each) => each.undone?.seq));
  const standing = found.corrections.filter((each) => each.type !== "undo" && !undone.has(each.seq));
  const versions = [found, ...found.corrections.filter((each) => each.type === "amend")];
  const players = new Set(versions.flatMap(({ changes }) => changes.map((line) => line.player)));
  const tree = [
    h("h1", { id: "name" }, "Match ", text(found.id)),
    h("p", { key: "where" },
      "In ", link({ pool: at.pool }, text(at.pool)),
      found.time && ` · ${day(found.time)} at ${found.time.slice(11, 16)} UTC`,
      Object.entries(found.context ?? {}).map(([name, value]) => [" · ", text(`${name}: ${value}`)])),
    standing.length > 0 && h("p", { key: "verdict", class: "verdict down" }, verdictOn(standing)),
    teamsOf("team", found, playerOf),
    found.corrections.map((each) => h("section", { key: each.seq, class: "correction" },
      h("h2", null, `${HEADINGS[each.type]} (record ${each.seq})`, undone.has(each.seq) && h("span", { class: "mark" }, "later undone")),
      each.type === "refund" && note("A refund may cover several matches, and these are its totals."),
      each.type === "amend" && teamsOf(`amended-${each.seq}`, each, playerOf),
      changesOf(each, each.changes.filter((line) => (each.type === "amend" ? line.team == null : players.has(line.player))), playerOf))),
  ];
  return { title: `Match ${found.id}`, tree };
}

function verdictOn(corrections) {
  const types = new Set(corrections.map((each) => each.type));
  if (types.has("void")) return "This match was voided, and no longer counts.";
  if (types.has("amend")) return "This result was corrected. The first one is shown first, and the last one counts.";
  return "This match was refunded, since it had a cheater.";
}

function placeOf(record, team) {
  const rank = record.ranks[team];
  if (record.forfeits?.includes(team)) return "Forfeited";
  const place = 1 + record.ranks.filter((other) => other < rank).length;
  if (record.ranks.length > 2) return `${ordinal(place)} of ${record.ranks.length}`;
  if (record.ranks[0] === record.ranks[1]) return "Drew";
  return place === 1 ? "Won" : "Lost";
}

function teamsOf(id, record, playerOf) {
  const order = [...record.ranks.keys()].sort((one, other) => record.ranks[one] - record.ranks[other]);
  return order.map((team) => {
    const lines = record.changes.filter((line) => line.team === team);
    const name = (line) => [playerOf(line), h("small", null, record.type === "match" ? reasonFor(record, line) : "This is the net effect of the correction.")];
    const chance = record.ranks.length > 2 ? "expected to beat {} of the field" : "chance {}";
    const about = [record.scores && `score ${record.scores[team]}`, chance.replace("{}", percent(record.expected[team]))];
    return h("section", { key: `${id} ${team}` },
      h("h2", null, placeOf(record, team), h("small", null, about.filter(Boolean).join(" · "))),
      table(`${id}-${team}`, columnsFor(lines, name), lines, (line) => line.player) || note("Bots, guests or erased players."));
  });
}

function changesOf(record, lines, playerOf) {
  return table(`changes-${record.seq}`, columnsFor(lines, playerOf), lines, (line) => line.player);
}

function columnsFor(lines, name) {
  const points = ({ standing }) => (standing ? [!standing.placed && [signed(standing.gained), " → "], standing.points] : "–");
  return [
    ["Player", name, "name sentence"],
    lines.some((line) => line.standing) && ["Points", points],
    ["Rating", (line) => [signed(line.after - line.before), ` → ${number(line.after)}`]],
  ];
}

function reasonFor(record, line) {
  const others = record.ranks.filter((_, team) => team !== line.team);
  const own = record.ranks[line.team];
  const score = others.reduce((sum, rank) => sum + (rank > own) + (rank === own) / 2, 0) / others.length;
  const surprise = score - record.expected[line.team];
  const byResult = line.why?.result ?? line.delta;
  const parts = [];
  if (record.forfeits?.length) parts.push(record.forfeits.includes(line.team) ? "Their side forfeited" : "An opponent forfeited");
  else if (line.delta === 0) parts.push("The result did not move their rating");
  else if (record.scores && byResult * surprise < 0) parts.push(`The score was ${byResult > 0 ? "better" : "worse"} for them than expected`);
  else if (Math.abs(surprise) < 0.1) parts.push("They did about as well as expected");
  else parts.push(`They did ${Math.abs(surprise) > 0.6 ? "far " : ""}${surprise > 0 ? "better" : "worse"} than expected`);
  if (line.provisional) parts.push("a new player's rating moves quickly");
  if (Math.abs(line.why?.performance) >= SLIGHT) parts.push(`their own performance ${inPoints(line.why.performance)}`);
  if (Math.abs(line.drift) >= SLIGHT) parts.push(`time and what the pool has learnt ${inPoints(line.drift)}`);
  if (line.standing?.placed) parts.push("this match placed them");
  else if (line.standing?.moved) parts.push(`they moved ${line.standing.moved} to ${line.standing.tier} ${line.standing.division ?? ""}`.trim());
  return `${parts.join("; ")}.`;
}

const inPoints = (change) => `${change > 0 ? "added" : "took"} ${number(Math.abs(change), 1)}`;
