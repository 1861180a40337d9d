// Everything that the page shows. Change it with `update`; the views redraw on the next frame.

export const state = {
  status: null, // the session as a whole, from the server
  sheet: null, // the open image, from the server
  images: [],
  picture: null, // the decoded pixels of the open image
  specimen: 0,
  landmark: -1, // none is selected
  latest: -1, // the landmark that a click has just placed, which the arrows then move
  tool: "move", // or add, outline, join, ruler
  drag: null, // {landmark, point}: which landmark is being held, and where
  cursor: null, // where the pointer, or the keyboard's crosshair, is in the image
  crosshair: false,
  chain: [], // the landmarks joined so far
  stroke: [], // the places drawn or clicked along an outline so far
  lifts: [], // how long the stroke was each time that the pointer was lifted
  snap: true,
  ruler: [], // the ends clicked so far
  levels: [0, 1],
  magnifier: false,
  names: true,
  bare: false, // the overlay is hidden
  renaming: false,
  leaving: false, // accepted or skipped, and the next image has not come yet
  unseen: false, // the next image or a quite new proposal has come, but too lately to have been looked at
  unsaved: 0,
  failed: false, // the last edit did not reach the disk
  offline: false,
};

const views = [];
let scheduled = false;

export const watch = (...draws) => views.push(...draws);

export function update(changes = {}) {
  Object.assign(state, changes);
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    if (state.sheet) for (const draw of views) draw();
  });
}

export const names = () => state.sheet.names;

/** The selected specimen's marks: {point, radius, kind}, one per landmark. */
export const marks = () => state.sheet.specimens[state.specimen];

export const selected = () => marks()[state.landmark];

export const outlines = () => state.sheet.curves.filter((curve) => curve.even);

/** An outline's semilandmarks. */
export const inner = ({ indices, closed }) => indices.slice(1, closed ? undefined : -1);

/** The outline that a semilandmark lies on. */
export const outlineOf = (landmark = state.landmark) => outlines().find((curve) => inner(curve).includes(landmark));

/** What the lists and the keys go through: every landmark, and each outline by its first semilandmark. */
export function items() {
  const others = new Set(outlines().flatMap((curve) => inner(curve).slice(1)));
  return names().map((_, landmark) => landmark).filter((landmark) => !others.has(landmark));
}

export const itemOf = (landmark) => outlineOf(landmark)?.indices[1] ?? landmark;

export function titleOf(landmark) {
  const outline = outlineOf(landmark);
  return outline ? `Outline ${outlines().indexOf(outline) + 1}` : names()[landmark];
}

export const isAccepted = () => ["done", "review"].includes(state.sheet.state);

export const isUnreviewed = ({ kind }) => ["predicted", "doubtful", "unplaced"].includes(kind);

/** Whether the pointer draws an outline: with that tool, or because the selected one has no place yet. */
export const tracing = () => state.tool === "outline" || (state.tool === "move" && selected()?.kind === "unplaced" && Boolean(outlineOf()));

/** Whether a click on the picture puts something there. */
export const placing = () => ["add", "outline", "ruler"].includes(state.tool) || (state.tool === "move" && selected()?.kind === "unplaced");

/** The first landmark after `from`, going round, whose mark passes `test`; or -1. */
export function nextMark(test, from = state.landmark) {
  const all = marks();
  return all.map((_, step) => (from + 1 + step) % all.length).find((index) => test(all[index])) ?? -1;
}

/** The box round some points, grown by a share of its longer side. */
export function bounds(points, margin) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  const [x0, y0, x1, y1] = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  const pad = margin * Math.max(x1 - x0, y1 - y0, 20);
  return [x0 - pad, y0 - pad, x1 + pad, y1 + pad];
}
