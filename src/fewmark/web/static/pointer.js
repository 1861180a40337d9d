// Mouse, pen and touch on the picture.

import { drop, hold, join, place, put, settle } from "./actions.js";
import { $, toast } from "./dom.js";
import { inner, isAccepted, outlineOf, outlines, placing, selected, state, titleOf, tracing, update } from "./state.js";
import { addToStroke, drawnOutlines, extendStroke, redraw } from "./tracing.js";
import { pan, toImage, toScreen, zoomBy } from "./viewport.js";

// In screen pixels:
const REACH = 11; // within which a press takes a landmark or an outline
const LEAST_DRAG = 1.5;
const WOBBLE = 8; // that a click may wander while it puts something down
let press = null;
let lastPut = -Infinity;

export const pressed = () => press !== null;

function onStage(event) {
  const box = $("#stage").getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

/** The nearest landmark within reach, or else the semilandmark nearest to a part of an outline that is. */
function markAt(at) {
  if (state.tool === "ruler" || tracing() || state.bare) return null;
  // While points are being put down, a click beside an earlier one means a new one.
  let [nearest, reach] = [null, placing() ? REACH / 2 : REACH];
  const consider = (distance, found) => distance < reach && ([nearest, reach] = [found, distance]);
  const sliding = new Set(outlines().flatMap(inner));
  const places = state.sheet.specimens.map((marks) => marks.map(({ point }) => point && toScreen(point).map((value, axis) => value - at[axis])));
  places.forEach((offsets, specimen) =>
    offsets.forEach((offset, landmark) => {
      const favour = specimen === state.specimen && landmark === state.landmark ? 0.01 : 0;
      if (offset && !sliding.has(landmark)) consider(Math.hypot(...offset) - favour, { specimen, landmark, offset });
    }),
  );
  if (nearest || state.tool === "add") return nearest;
  places.forEach((offsets, specimen) => {
    for (const { indices } of outlines()) {
      for (const [step, landmark] of indices.entries()) {
        if (!sliding.has(landmark) || !offsets[landmark]) continue;
        for (const other of [indices[step - 1], indices[(step + 1) % indices.length]].filter((row) => offsets[row])) {
          consider(toSegment(offsets[landmark], offsets[other], sliding.has(other) ? 0.5 : 1), { specimen, landmark, offset: [0, 0] });
        }
      }
    }
  });
  return nearest;
}

/** The distance from (0, 0) to the first `share` of a segment. */
function toSegment([x0, y0], [x1, y1], share) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = Math.min(Math.max(-(x0 * dx + y0 * dy) / (dx * dx + dy * dy || 1), 0), share);
  return Math.hypot(x0 + along * dx, y0 + along * dy);
}

function down(event) {
  if (!state.picture?.pyramid || press || state.leaving) return;
  settle();
  const at = onStage(event);
  const redraws = event.button === 0 && event.shiftKey && state.tool === "move" && !tracing() && drawnOutlines().length > 0;
  const mark = event.button === 0 && !redraws ? markAt(at) : null;
  press = { id: event.pointerId, at, mark, moved: event.button > 0, redraws, draws: redraws || (event.button === 0 && tracing()) };
  $("#stage").setPointerCapture(event.pointerId);
  if (mark) update({ specimen: mark.specimen, landmark: mark.landmark, latest: placing() ? mark.landmark : -1 });
}

function move(event) {
  if (!state.sheet || (press && press.id !== event.pointerId)) return;
  const at = onStage(event);
  update({ cursor: toImage(at), crosshair: false });
  if (!press) return void ($("#stage").style.cursor = markAt(at) ? "pointer" : placing() ? "crosshair" : "");
  const [dx, dy] = [at[0] - press.at[0], at[1] - press.at[1]];
  if (!press.moved && Math.hypot(dx, dy) < (press.mark && state.tool !== "join" ? LEAST_DRAG : WOBBLE)) return;
  if (press.draws) [press.at, at].map(toImage).forEach(extendStroke);
  else if (press.mark) hold(press.mark.landmark, toImage(at.map((value, axis) => value + press.mark.offset[axis])), state.snap);
  else pan(dx, dy);
  Object.assign(press, { at, moved: true });
}

function up(event) {
  if (press?.id !== event.pointerId) return;
  const { at, mark, moved, draws, redraws } = press;
  press = null;
  if (moved && redraws) redraw();
  else if (moved && draws) addToStroke(toImage(at), true);
  else if (moved) drop();
  else if (mark && state.tool === "join") join(mark.landmark);
  else if (!mark && placing()) {
    lastPut = event.timeStamp;
    put(toImage(at));
  }
}

function cancel() {
  update({ drag: null, stroke: press?.redraws ? [] : state.stroke });
  press = null;
}

/** Brings the selected landmark here, but never one that was accepted. */
function doubleClick(event) {
  const deliberate = state.tool === "move" && event.timeStamp - lastPut > 600 && state.picture?.pyramid && !markAt(onStage(event));
  if (!deliberate || !selected() || outlineOf() || (isAccepted() && ["placed", "accepted"].includes(selected().kind))) return;
  toast(`Landmark ${titleOf(state.landmark)} was brought here. Z undoes it.`);
  place(toImage(onStage(event)));
}

function wheel(event) {
  event.preventDefault();
  // A trackpad's pinch arrives as small steps with Ctrl held; some browsers count in lines.
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
  if (state.sheet) zoomBy(Math.exp(-Math.max(-200, Math.min(200, pixels)) / 450), onStage(event));
}

export function listenToPointer() {
  const handlers = { pointerdown: down, pointermove: move, pointerup: up, pointercancel: cancel, dblclick: doubleClick, wheel, contextmenu: (event) => event.preventDefault() };
  for (const [type, handler] of Object.entries(handlers)) $("#stage").addEventListener(type, handler, { passive: false });
}
