// The address after the # says all that a view shows, so Back and links work.
export const now = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const address = (parameters) => `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;

// `stays` is for a change that should leave the scroll position and the focus alone, as typing in a search does.
export function visit(hash, { replace = false, stays = false } = {}) {
  history.replaceState({ scrollY }, "");
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new CustomEvent("visit", { detail: { stays } }));
}

export const change = (changes, options) => visit(address({ ...now(), ...changes }), options);
