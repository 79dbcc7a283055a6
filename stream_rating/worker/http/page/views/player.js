import { Failure, ask, askSeldom, inPool, namesOf } from "../api.js";
import { h } from "../dom.js";
import { contextInWords, count, day, figures, link, note, number, plural, record, table, text, tier } from "../parts.js";
import { pastSeasons } from "./board.js";
import { HISTORY_READ, historyOf, opponentsIn } from "./history.js";

const SEASONS = 3;  // unless all are asked for, since each needs a whole board
const MODES = 12;

// A part that is missing leaves the rest of the page. Its failure is told, unless it only means "there is none".
const orFailure = (asked) => asked.catch((error) => (error instanceof Failure && error.status !== 401 ? error : Promise.reject(error)));
const isThere = (answer) => !(answer instanceof Failure);

export async function player(at) {
  const path = inPool(at.pool, "players", { player: at.player });
  const [each, about, { seasons }, history, everywhere] = await Promise.all([
    ask(path),
    ask(inPool(at.pool)),
    ask(inPool(at.pool, "seasons")),
    orFailure(ask([...path, "history"], { limit: HISTORY_READ, before: /^\d{1,12}$/.test(at.before) && at.before })),
    orFailure(ask(["players", { player: at.player }])),
  ]);
  const past = pastSeasons(seasons);
  const [nameOf, modes, ended] = await Promise.all([
    namesOf(at.pool, isThere(history) ? opponentsIn(history) : []),
    modesOf(path, about, at),
    Promise.all(past.slice(0, at.seasons ? undefined : SEASONS).map((season) => placeIn(at, each, season))),
  ]);
  const name = each.name ?? each.player;
  const tags = Object.entries(each.tags).map(([key, value]) => [" · ", link({ pool: at.pool, tag: `${key}:${value}` }, text(`${key}: ${value}`))]);
  const others = isThere(everywhere) ? everywhere.pools.filter((own) => own.pool !== at.pool) : [];
  const tree = [
    h("h1", { id: "name" }, text(name), each.name && h("small", null, text(each.player)), each.provisional && h("small", null, "provisional")),
    h("p", { key: "where" }, "In ", link({ pool: at.pool }, text(at.pool)), about.contexts.length > 0 && ", over all modes", tags),
    summary(each, about),
    section("modes", "Modes", modesTable(at, modes)),
    isThere(history) ? historyOf(at, each, history, nameOf) : note(history.message),
    section("seasons", "Earlier seasons", seasonsTable(at, ended.filter(Boolean))),
    past.length > ended.length && h("p", { key: "more" }, link({ ...at, seasons: "all" }, "Show all seasons")),
    section("elsewhere", "Other pools", poolsTable(others)),
  ];
  const failure = [history, everywhere].find((answer) => !isThere(answer) && answer.status !== 404);
  return { title: name, tree, warning: failure?.message };
}

const section = (key, heading, content) => content && h("section", { key }, h("h2", null, heading), content);
const rank = (each) => (each.rank == null ? "–" : count(each.rank));
const standing = (each) => (each.points == null ? number(each.rating) : [tier(each), ` ${each.points}`]);

function summary(each, about) {
  const unranked = each.hidden ? "Hidden" : "Unplaced";
  const among = each.rank != null && `in this pool; level with or above ${Math.floor(each.percentile)}%`;
  const hasPoints = each.points != null;
  return figures([
    about.tiers && ["Tier", tier(each), hasPoints && plural(each.points, "point")],
    ["Rank", each.rank == null ? unranked : rank(each), among],
    ["Rating", number(each.rating), each.low != null && `likely ${number(each.low)} to ${number(each.high)}`],
    about.season && ["This season", record(each.season), "won–drawn–lost"],
    ["Career", record(each), "won–drawn–lost"],
    hasPoints ? ["Peak points", number(each.season.peak_points), about.season && "this season"] : ["Peak rating", number(each.peak)],
    ["Last played", day(each.last_played)],
  ]);
}

async function modesOf(path, about, at) {
  const contexts = new Set([at.context, ...about.contexts.slice(0, MODES).map(({ name, value }) => `${name}:${value}`)].filter(Boolean));
  const all = await Promise.all([...contexts].map(async (context) => ({ context, ...(await ask(path, { context })) })));
  return all.filter((each) => each.games > 0);
}

function modesTable(at, modes) {
  return table("modes", [
    ["Mode", (each) => link({ pool: at.pool, context: each.context }, text(contextInWords(each.context))), "name"],
    ["Rank there", rank],
    ["Rating", (each) => number(each.rating)],
    ["Games", (each) => count(each.games)],
  ], modes, (each) => each.context);
}

async function placeIn(at, each, [season, label]) {
  const page = await orFailure(askSeldom(inPool(at.pool, "leaderboard"), { season, around: each.player, limit: 1 }));
  return isThere(page) && { ...page.players[0], closing: season, label };
}

function seasonsTable(at, ended) {
  return table("seasons", [
    ["Season", (each) => link({ pool: at.pool, season: each.closing }, text(each.label)), "name"],
    ["Rank", rank],
    ["Ended at", standing],
    ["Won–drawn–lost", (each) => record(each.season)],
  ], ended, (each) => each.closing);
}

function poolsTable(others) {
  return table("elsewhere", [
    ["Pool", (each) => link({ pool: each.pool, player: each.player }, text(each.pool)), "name"],
    ["Rank there", rank],
    ["Stands at", standing],
    ["Games", (each) => count(each.games)],
  ], others, (each) => each.pool);
}
