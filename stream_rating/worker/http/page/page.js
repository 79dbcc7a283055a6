// Chooses the view, keeps it up to date, and says when it is not.
import { Failure, ask, token } from "./api.js";
import { h, patch } from "./dom.js";
import { address, now, visit } from "./route.js";
import { board } from "./views/board.js";
import { convergence } from "./views/convergence.js";
import { match } from "./views/match.js";
import { player } from "./views/player.js";
import { pools } from "./views/pools.js";

const REFRESH_MS = 1500;
const $ = (id) => document.getElementById(id);
let turn = 0;
let timer;
let shown = {};  // the address and the content that the visitor sees
let arrival = { scrollY: 0 };  // what to do once a new address is shown

function viewOf(at) {
  if (!at.pool) return pools;
  if (at.view === "convergence") return convergence;
  if (at.match) return match;
  return at.player ? player : board;
}

// With no view named, the busiest pool's board is shown, and written into the address so that no new pool takes its place.
async function chooseFirstView() {
  const { pools: listed } = await ask(["pools"]);
  const busiest = listed.reduce((best, each) => (each.matches > best.matches ? each : best), listed[0]);
  if (busiest && !now().pool && !now().view) history.replaceState(null, "", address({ pool: busiest.pool }));
}

function showNavigation(at) {
  const item = (label, to) => h("a", { key: label, href: address(to), "aria-current": viewOf(to) === viewOf(at) && "page" }, label);
  const ofPool = [item("Leaderboard", { pool: at.pool }), item("Convergence", { pool: at.pool, view: "convergence" })];
  patch($("nav"), [...(at.pool ? ofPool : []), item("Pools", { view: "pools" })]);
}

function isBeingRead() {
  const isPointedAt = matchMedia("(hover: hover)").matches && $("view").querySelector("table:hover");
  return scrollY > 0 || isPointedAt || $("view").querySelector("table:focus-within") || !getSelection().isCollapsed;
}

function notFound(at, message) {
  const onward = at.pool && location.hash !== address({ pool: at.pool }) ? { pool: at.pool } : { view: "pools" };
  const words = message.startsWith("Check the request") ? "This link is damaged." : message;
  const tree = [h("h1", null, "Not found"), h("p", null, words, " ", h("a", { href: address(onward) }, "Go on from here"), ".")];
  return { title: "Not found", tree };
}

function show({ title, tree }, at) {
  const place = JSON.stringify([at.view, at.pool, at.player, at.match]);
  patch($("view"), [h("div", { key: place }, tree)]);
  document.title = `${title} · stream-rating`;
  shown = { hash: location.hash, content: JSON.stringify(tree) };
  if (arrival) {
    scrollTo(0, arrival.scrollY);
    $("main").focus({ preventScroll: true });
  }
  arrival = null;
}

function tell(words, { isFailing = false, hasNews = false, needsToken = false } = {}) {
  patch($("status"), [words]);
  $("status").classList.toggle("failing", isFailing);
  if (!hasNews && document.activeElement === $("update")) $("main").focus({ preventScroll: true });
  $("update").hidden = !hasNews;
  $("sign-out").hidden = needsToken || !token.get();
  const wasHidden = $("sign-in").hidden;
  $("sign-in").hidden = !needsToken;
  if (needsToken && wasHidden) $("token").focus();
}

async function refresh({ isAskedFor = false } = {}) {
  clearTimeout(timer);
  const mine = ++turn;  // a slow answer to an earlier question must not replace a later one
  let answer, failure;
  try {
    if (!now().pool && !now().view) await chooseFirstView();
    showNavigation(now());
    answer = await viewOf(now())(now());
  } catch (error) {
    if (!(error instanceof Failure)) reportError(error);
    if ([400, 404].includes(error.status)) answer = notFound(now(), error.message);
    else failure = error;
  }
  if (mine !== turn) return;
  timer = setTimeout(refresh, REFRESH_MS);
  const isNew = shown.hash !== location.hash;
  $("view").classList.toggle("stale", Boolean(failure) && !isNew);
  if (failure) {
    // The last answer stays, unless it was another view's or needs the token.
    const needsToken = failure.status === 401;
    if (isNew || needsToken) {
      patch($("view"), needsToken ? [] : [h("h1", null, "Not available")]);
      shown = {};
    }
    tell(failure.message + (shown.hash === undefined ? "" : " What you see may be out of date."), { isFailing: true, needsToken });
    return;
  }
  const hasNews = !isNew && !isAskedFor && isBeingRead() && JSON.stringify(answer.tree) !== shown.content;
  if (!hasNews) show(answer, now());
  tell(answer.warning ?? (hasNews ? "Paused while you read." : "Live."), { isFailing: Boolean(answer.warning), hasNews });
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set($("token").value.trim());
  $("token").value = "";
  arrival = { scrollY: 0 };
  refresh();
};
$("sign-out").onclick = () => {
  token.set("");
  location.reload();
};
$("update").onclick = () => refresh({ isAskedFor: true });

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  visit(link.getAttribute("href"));
});
addEventListener("visit", (event) => {
  arrival = event.detail.stays ? null : { scrollY: 0 };
  refresh({ isAskedFor: true });
});
addEventListener("popstate", (event) => {
  arrival = { scrollY: event.state?.scrollY ?? 0 };
  refresh();
});
history.scrollRestoration = "manual";  // since a view is not there yet when the browser would restore it
refresh();
