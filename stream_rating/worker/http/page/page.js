// Names come from users, so they reach the page only as text nodes.
const PAGE = 25, POOLS = 200, POINTS = 120, REFRESH_MS = 1500;
const $ = (id) => document.getElementById(id);
let offset = 0, losses = [], turn = 0, timer;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const number = (value, digits = 0) => (value == null ? "–" : value.toFixed(digits));
const count = (value) => value.toLocaleString("en");

async function ask(path) {
  const headers = $("token").value ? { Authorization: `Bearer ${$("token").value}` } : {};
  const reply = await fetch(`v1/pools${path}`, { headers });
  if (reply.status === 401) $("sign-in").hidden = false;
  const body = await reply.json();
  if (!reply.ok) throw new Error(reply.status === 401 ? "Enter this deployment's token." : body.error);
  return body;
}

function showPools(pools, chosen) {
  $("pools").replaceChildren(...pools.map(({ pool, players }) => {
    const link = element("a", element("bdi", pool), element("small", `${count(players)} players`));
    link.href = `#${new URLSearchParams({ pool })}`;
    link.ariaCurrent = pool === chosen;
    return element("li", link);
  }));
}

function showConvergence({ pool, matches, convergence }) {
  $("name").textContent = pool;
  const figures = {
    Matches: count(matches),
    "Log loss": number(convergence.log_loss, 3),
    "Calibration error": number(convergence.calibration_error, 3),
    "Mean sigma": number(convergence.mean_sigma),
    "Mean step": number(convergence.step, 1),
    "Mean rating": number(convergence.mean_rating),
  };
  $("figures").replaceChildren(...Object.entries(figures).map(([name, value]) => element("div", element("dt", name), element("dd", value))));
  if (convergence.log_loss != null) losses = [...losses.slice(1 - POINTS), convergence.log_loss];
  const coin = convergence.coin_log_loss, low = Math.min(coin, ...losses) - 0.02, high = Math.max(coin, ...losses) + 0.02;
  const line = (values) => values.map((value, at) => `${(300 * at) / (values.length - 1)},${(60 * (high - value)) / (high - low)}`).join(" ");
  $("coin").setAttribute("points", line([coin, coin]));
  $("loss").setAttribute("points", line(losses.length === 1 ? [losses[0], losses[0]] : losses));
}

function showBoard(board) {
  offset = board.offset;
  $("previous").disabled = offset === 0;
  $("next").disabled = offset + PAGE >= board.total;
  $("players").replaceChildren(...board.players.map((each) => {
    const name = element("td", element("bdi", each.player), each.provisional ? element("small", "provisional") : "");
    const row = element("tr", element("td", count(each.rank)), name, ...[number(each.rating), number(each.sigma), count(each.games)].map((cell) => element("td", cell)));
    row.ariaCurrent = each.player === $("find").value;
    return row;
  }));
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;  // a slow answer to an earlier question must not replace a later one
  let status;
  try {
    const { pools, total } = await ask(`?limit=${POOLS}`);
    const chosen = new URLSearchParams(location.hash.slice(1)).get("pool") ?? pools[0]?.pool;
    status = total === 0 ? "No match has arrived yet." : total > POOLS ? `Live. Listing ${POOLS} of ${count(total)} pools.` : "Live.";
    showPools(pools, chosen);
    if (chosen !== undefined) {
      const path = `/${encodeURIComponent(chosen)}`;
      const query = new URLSearchParams({ limit: PAGE, offset, provisional: !$("settled").checked, around: $("find").value });
      const [pool, board] = await Promise.all([ask(path), ask(`${path}/leaderboard?${query}`)]);
      if (mine !== turn) return;
      showConvergence(pool);
      showBoard(board);
      $("pool").hidden = false;
    }
  } catch (error) {
    status = error instanceof TypeError ? "The worker does not answer." : error.message;
  }
  if (mine !== turn) return;
  $("status").textContent = status;
  timer = setTimeout(refresh, REFRESH_MS);
}

function goTo(start) {
  offset = Math.max(0, start);
  $("find").value = "";
  refresh();
}

addEventListener("hashchange", () => { losses = []; goTo(0); });
$("previous").onclick = () => goTo(offset - PAGE);
$("next").onclick = () => goTo(offset + PAGE);
$("settled").onchange = () => goTo(0);
$("find").oninput = () => { offset = 0; refresh(); };
$("token").onchange = refresh;
refresh();
