// The images that were shown, kept in the browser's history so that its Back button and the page's both return to them.

let depth = -1;
let deepest = -1;
let expected = null; // the image that the history has just moved to
let replacing = false;

export function remember(name) {
  if (name !== expected) {
    if (depth < 0 || replacing) history.replaceState({ name, depth: (depth = 0) }, "");
    else history.pushState({ name, depth: ++depth }, "");
    deepest = depth;
  }
  [expected, replacing] = [null, false];
}

/** Go back (-1) or forward (1) along the trail. Past its end, `step` goes through the list instead. */
export function turn(by, step) {
  if (by < 0 ? depth > 0 : depth < deepest) return history.go(by);
  replacing = by < 0;
  step(by);
}

export function listenToHistory(open) {
  addEventListener("popstate", ({ state }) => {
    if (!state) return;
    ({ depth, name: expected } = state);
    open(state.name);
  });
}
