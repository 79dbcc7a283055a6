// Routing, asking the worker, and refreshing. The address after the # says all that a view shows, so Back and links work.
import { h, patch } from "./dom.js";
import { address, board, convergence, player, pools } from "./views.js";

const REFRESH_MS = 1500, TIMEOUT_MS = 6000;
const $ = (id) => document.getElementById(id);
const now = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const placeOf = (at) => JSON.stringify([at.view, at.pool, at.player]);
let token = sessionStorage.getItem("token") ?? "", turn = 0, timer, shownPlace;

class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

// A part of the path is a word, or an id as {kind: id}. Browsers rewrite "." and "..", so those go as parameters.
async function ask(path, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const segments = [path].flat().map((part) => {
    if (typeof part === "string") return part;
    const [[kind, id]] = Object.entries(part);
    if (!/^\.\.?$/.test(id)) return encodeURIComponent(id);
    query.set(kind, id);
    return "-";
  });
  if (/[^ -~]/.test(token)) throw new Failure("That token is wrong.", 401);
  const options = { headers: token ? { Authorization: `Bearer ${token}` } : {}, signal: AbortSignal.timeout(TIMEOUT_MS), cache: "no-store" };
  let reply, body;
  try {
    reply = await fetch(`v1/${segments.join("/")}?${query}`, options);
    body = await reply.json();
  } catch (error) {
    if (!reply || error.name === "TimeoutError") throw new Failure("The worker does not answer. Trying again.");
    throw new Failure(`Something between this page and the worker answered with status ${reply.status}. Trying again.`);
  }
  if (reply.status === 401) throw new Failure(token ? "That token is wrong." : "Enter this app's token.", 401);
  if (!reply.ok) throw new Failure(body?.error ?? `The worker answered with status ${reply.status}.`, reply.status);
  return body;
}

function go(changes, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address({ ...now(), ...changes }));
  refresh();
}

// With no view named, the busiest pool's board is shown, and written into the address so that no new pool takes its place.
async function chooseFirstView() {
  const { pools: listed } = await ask("pools");
  const busiest = listed.reduce((best, each) => (each.matches > best.matches ? each : best), listed[0]);
  if (busiest && !now().pool && !now().view) history.replaceState(null, "", address({ pool: busiest.pool }));
}

function showNavigation({ pool, view, player }) {
  const item = (label, to, isHere) => h("a", { key: label, href: address(to), "aria-current": isHere && "page" }, label);
  patch($("nav"), [
    ...(pool ? [item("Leaderboard", { pool }, !view && !player), item("Convergence", { pool, view: "convergence" }, view)] : []),
    item("Pools", { view: "pools" }, !pool),
  ]);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;  // a slow answer to an earlier question must not replace a later one
  let title, tree, failure;
  try {
    if (!now().pool && !now().view) await chooseFirstView();
    const at = now(), view = !at.pool ? pools : at.view ? convergence : at.player ? player : board;
    showNavigation(at);
    [title, tree] = await view(at, { ask, go, now });
  } catch (error) {
    if (!(error instanceof Failure)) reportError(error);
    failure = error;
  }
  if (mine !== turn) return;
  const place = placeOf(now()), isAnswer = [400, 404].includes(failure?.status);
  if (isAnswer) [title, tree] = ["Not found", [h("h1", null, "Not found"), h("p", null, failure.message)]];
  // After any other failure the last answer stays, dimmed, unless it was another view's or needs the token.
  if (tree || place !== shownPlace || failure.status === 401) {
    patch($("view"), [h("div", { key: place }, tree)]);
    if (place !== shownPlace) scrollTo(0, 0);
    [shownPlace, document.title] = [place, title ? `${title} · stream-rating` : "stream-rating"];
  }
  $("view").classList.toggle("stale", !tree);
  $("sign-in").hidden = failure?.status !== 401;
  $("status").classList.toggle("failing", !tree);
  patch($("status"), [tree ? "Live." : failure.message]);
  timer = setTimeout(refresh, REFRESH_MS);
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", (token = $("token").value.trim()));
  refresh();
};
addEventListener("popstate", refresh);
refresh();
