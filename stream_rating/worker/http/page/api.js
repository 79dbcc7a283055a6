// Asks the worker that served the page.
const TIMEOUT_MS = 8000;

export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const token = {
  get: () => sessionStorage.getItem("token") ?? "",
  set: (value) => sessionStorage.setItem("token", value),
};

// A part of the path is a word, or an id as {kind: id}. Browsers rewrite "." and "..", so those go as parameters.
function urlOf(path, parameters) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  const segments = path.map((part) => {
    if (typeof part === "string") return part;
    const [[kind, id]] = Object.entries(part);
    if (!/^\.\.?$/.test(id)) return encodeURIComponent(id);
    query.set(kind, id);
    return "-";
  });
  return `v1/${segments.join("/")}?${query}`;
}

// With a body it is a POST, which only ever reads.
export async function ask(path, parameters = {}, body = undefined) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get()));  // a header holds bytes, not text
  const options = {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: bytes ? { Authorization: `Bearer ${bytes}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
    cache: "no-store",
  };
  let reply, answer;
  try {
    reply = await fetch(urlOf(path, parameters), options);
    answer = await reply.json();
  } catch (error) {
    if (!reply || error.name === "TimeoutError") throw new Failure("The worker does not answer. Trying again.");
    throw new Failure(`Something between this page and the worker answered with status ${reply.status}. Trying again.`);
  }
  if (reply.status === 401) throw new Failure(bytes ? "That token is wrong." : "Enter this app's token.", 401);
  if (!reply.ok) throw new Failure(answer?.error ?? `The worker answered with status ${reply.status}.`, reply.status);
  return answer;
}

export const inPool = (pool, ...rest) => ["pools", { pool }, ...rest];

// For what is slow and seldom changes.
const kept = new Map();
export async function askSeldom(path, parameters = {}) {
  const url = urlOf(path, parameters);
  if (!(kept.get(url)?.until > Date.now())) {
    if (kept.size > 200) kept.clear();
    kept.set(url, { answer: await ask(path, parameters), until: Date.now() + 60_000 });
  }
  return kept.get(url).answer;
}

// Returns a function from an id to the name that is shown.
export async function namesOf(pool, ids) {
  const wanted = [...new Set(ids)].slice(0, 1000);
  const { players } = wanted.length ? await ask(inPool(pool, "players"), {}, { players: wanted }) : { players: [] };
  const names = new Map(players.map((each) => [each.player, each.name]));
  return (id) => names.get(id) ?? id;
}
