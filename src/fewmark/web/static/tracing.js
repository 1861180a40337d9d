// Tracing an outline: in one stroke, in several, or by clicks along the edge.

import { $, ask, toast } from "./dom.js";
import { bounds, items, marks, names, nextMark, outlineOf, outlines, selected, state, titleOf, update } from "./state.js";
import { edit, target } from "./sync.js";
import { view } from "./viewport.js";

const REACH = 14; // screen pixels within which a stroke meets a landmark, or its own start

const apart = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);
const meets = (one, other) => apart(one, other) * view.zoom < REACH;

const least = (all, cost) => all.reduce((best, one) => (cost(one) < cost(best) ? one : best));
const gap = (points, others) => points.reduce((sum, point) => sum + Math.min(...others.map((other) => apart(point, other))), 0) / points.length;
const pointsOf = ({ indices }) => indices.map((at) => marks()[at].point);

export const drawnOutlines = () => outlines().filter((curve) => pointsOf(curve).every(Boolean));

function sizeOf(points) {
  const [x0, y0, x1, y1] = bounds(points, 0);
  return apart([x0, y0], [x1, y1]);
}

/** The name of the landmark at a place, or null. */
function landmarkAt(place) {
  const near = items().filter((at) => !outlineOf(at) && marks()[at].point && meets(marks()[at].point, place));
  return names()[near.sort((a, b) => apart(marks()[a].point, place) - apart(marks()[b].point, place))[0]] ?? null;
}

export function extendStroke(point) {
  if (!state.stroke.length) update({ stroke: [point], lifts: [] });
  else if (apart(state.stroke.at(-1), point) * view.zoom > 2) update({ stroke: [...state.stroke, point] });
}

/** The stroke up to where it comes back to its start, or null. A `drawn` line may stop short of that, or run past it. */
function loopOf(stroke, drawn) {
  const ends = drawn ? stroke.slice(-Math.ceil(stroke.length / 4)) : [stroke.at(-1)];
  const nearest = least(ends, (end) => apart(end, stroke[0]));
  const isBack = meets(stroke[0], nearest) || (drawn && apart(stroke[0], nearest) < 0.08 * sizeOf(stroke));
  return isBack && stroke.length > 3 && sizeOf(stroke) * view.zoom > 3 * REACH ? stroke.slice(0, stroke.indexOf(nearest)) : null;
}

/** A click, or the end of a stroke. Back at its start it closes the outline, and on a landmark it ends it. */
export function addToStroke(point, drawn = false) {
  extendStroke(point);
  const { stroke } = state;
  update({ lifts: [...state.lifts.filter((count) => count < stroke.length), stroke.length] });
  const loop = loopOf(stroke, drawn);
  if (loop) endStroke(loop, true);
  else if (stroke.length > 1 && landmarkAt(point) && landmarkAt(point) !== landmarkAt(stroke[0])) endStroke(stroke, false);
}

/** Put the stroke in place of the part of an outline that it runs beside, or of a whole closed one. */
export function redraw() {
  const { stroke, snap } = state;
  const curve = least(drawnOutlines(), (one) => gap([stroke[0], stroke.at(-1)], pointsOf(one)));
  const loop = curve.closed && loopOf(stroke, true);
  update({ stroke: [] });
  edit(loop ? "trace" : "redraw", { ...target(curve.indices[1]), stroke: loop || stroke, snap });
}

/** The outline that a stroke most likely draws again: one that waits for it, or one that runs along it. */
function retraced(stroke) {
  if (selected()?.kind === "unplaced" && outlineOf()) return outlineOf();
  const strays = (points) => Math.max(gap(stroke, points), gap(points, stroke) / 2) / sizeOf(points);
  return drawnOutlines().find((curve) => strays(pointsOf(curve)) < 0.06);
}

/** After Cancel the stroke is still there to go on with. */
export async function endStroke(stroke, closed) {
  if (stroke.length < 2) return toast("Draw along the edge, or click along it.");
  const likely = retraced(stroke);
  const answer = state.tool === "outline" ? await askAbout(likely, closed) : { which: String(likely.indices[1]) };
  if (!answer) return;
  const details = { stroke, specimen: state.specimen, snap: state.snap };
  const ends = [stroke[0], stroke.at(-1)].map(landmarkAt);
  update({ stroke: [], tool: "move" });
  if (answer.which) await edit("trace", { ...details, ...target(Number(answer.which)) });
  else await edit("add_outline", { ...details, ends, points: Number(answer.points), closed: "closed" in answer });
  update({ landmark: nextMark((mark) => mark.kind === "unplaced", -1) });
}

function askAbout(likely, closed) {
  const form = $("#outline-dialog form").elements;
  const again = (curve) => new Option(`${titleOf(curve.indices[1])} again, in this image`, curve.indices[1], false, curve === likely);
  form.which.replaceChildren(new Option("A new outline, for every image", ""), ...outlines().map(again));
  form.which.parentElement.hidden = !outlines().length;
  form.closed.checked = closed;
  form.which.onchange = () => (form.fresh.disabled = Boolean(form.which.value));
  form.which.onchange();
  return ask("#outline-dialog");
}
