import { ask, askSeldom, inPool } from "../api.js";
import { h } from "../dom.js";
import { choice, contextInWords, count, day, link, note, number, offsetOf, pager, plural, record, search, signed } from "../parts.js";
import { table, text, tier, toggle } from "../parts.js";

const PAGE = 25;
const ACTIVE_DAYS = 30;

export async function board(at) {
  const offset = offsetOf(at);
  const filters = {
    context: at.context,
    search: at.search,
    tag: at.tag,
    tier: at.tier,
    season: at.season,
    provisional: at.settled && "false",
    active_days: at.active && ACTIVE_DAYS,
  };
  const [page, about, { seasons }, { tags }] = await Promise.all([
    ask(inPool(at.pool, "leaderboard"), { limit: PAGE, offset, ...filters }),
    ask(inPool(at.pool)),
    ask(inPool(at.pool, "seasons")),
    askSeldom(inPool(at.pool, "tags")),
  ]);
  const past = pastSeasons(seasons);
  const season = at.season && (past.find(([id]) => id === at.season)?.[1] ?? `Before ${at.season}`);
  const tree = [
    h("h1", { id: "name" }, text(at.pool), season && h("small", null, text(season))),
    h("div", { key: "controls", class: "controls" },
      search("Find a player"),
      choice("tier", "Tier", [["", "All tiers"], ...Object.keys(about.tiers ?? {}).reverse().map((name) => [name, name])]),
      choice("tag", "Region or other tag", [["", "Everyone"], ...tagOptions(tags)]),
      choice("context", "Mode", [["", "All modes"], ...about.contexts.map(({ name, value }) => [`${name}:${value}`, `${name}: ${value}`])]),
      choice("season", "Season", [["", about.season ? `Season ${about.season}` : "Now"], ...past]),
      toggle("settled", "Hide provisional"),
      toggle("active", `Hide idle for ${ACTIVE_DAYS} days`)),
    table("players", columnsFor(at, page.players, about), page.players, (each) => each.player),
    page.total === 0 && note("No player matches."),
    pager(offset, PAGE, page.total),
    h("p", { key: "among", id: "among", class: "note" }, among(at, page, about)),
  ];
  return { title: at.pool, tree };
}

// Newest first. Each is named by the season that closed it, as the route wants, and labelled by its own id.
export function pastSeasons(seasons) {
  const labelled = seasons.map(({ id }, at) => [id, seasons[at - 1]?.id ? `Season ${seasons[at - 1].id}` : `Before ${id}`]);
  return labelled.filter(([id]) => id).reverse();
}

function tagOptions(tags) {
  return Object.entries(tags).flatMap(([name, values]) => values.map((value) => [`${name}:${value}`, `${name}: ${value}`]));
}

function among(at, page, about) {
  const who = page.ranked == null ? "all players" : `all ${plural(page.ranked, "ranked player")}`;
  const where = at.context ? [" who have played ", text(contextInWords(at.context)), ", by their rating there"] : " of this pool";
  const by = !at.context && (about.tiers ? ", by points" : ", by rating");
  const ranges = page.players.some((each) => each.best_rank) && " Bars are 95% intervals, and those allow any rank in the range.";
  return ["Rank is among ", who, where, by, ", whatever the search and the filters. Equals share a rank.", ranges];
}

function columnsFor(at, players, about) {
  const hasPoints = players.some((each) => each.points != null) || (about.tiers && !at.season);
  const isArena = players.some((each) => each.best_rank);
  const hasRecords = players.every((each) => each.season);  // a board that only the database keeps has none
  const name = (each) => [
    link({ pool: at.pool, player: each.player, context: at.context }, text(each.name ?? each.player)),
    each.provisional && !hasPoints && h("small", null, "provisional"),
  ];
  const ofAllModes = at.context ? ", all modes" : "";
  return [
    ["Rank", (each) => (each.rank == null ? "–" : count(each.rank))],
    isArena && ["Range", (each) => `${each.best_rank}–${each.worst_rank}`],
    ["Player", name, "name"],
    hasPoints && !at.context && ["Tier", tier],
    hasPoints && !at.context ? ["Points", (each) => number(each.points)] : ["Rating", (each) => number(each.rating)],
    isArena && ["Interval", intervalBar(players)],
    at.context && ["Games", (each) => count(each.games)],
    !at.context && !at.season && !hasPoints && !isArena && ["Form", (each) => signed(Math.round(each.trend))],
    hasRecords && [`Won–drawn–lost${ofAllModes}`, (each) => record(each.season), "wide"],
    hasRecords && !at.season && !at.context && !isArena && ["Last played", (each) => day(each.last_played), "wide"],
  ];
}

function intervalBar(players) {
  const low = Math.min(...players.map((each) => each.low));
  const width = Math.max(...players.map((each) => each.high)) - low || 1;
  const across = (value) => 1 + (98 * (value - low)) / width;
  return (each) => h("svg",
    { class: "bar", viewBox: "0 0 100 10", preserveAspectRatio: "none", role: "img", "aria-label": `${number(each.low)} to ${number(each.high)}` },
    h("line", { class: "range", x1: across(each.low), x2: across(each.high), y1: 5, y2: 5 }),
    h("line", { x1: across(each.rating), x2: across(each.rating), y1: 0, y2: 10 }));
}
