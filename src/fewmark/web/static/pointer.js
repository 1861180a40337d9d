// Mouse, pen and touch on the picture.

import { drop, hold, join, place, put, settle } from "./actions.js";
import { $ } from "./dom.js";
import { placing, selected, state, update } from "./state.js";
import { pan, toImage, toScreen, zoomBy } from "./viewport.js";

const REACH = 11; // screen pixels within which a press takes a landmark
const SLACK = 3; // screen pixels that a click may wander
let press = null;
let lastPut = -Infinity;

export const pressed = () => press !== null;

function onStage(event) {
  const box = $("#stage").getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}

function markAt([x, y]) {
  if (state.tool === "ruler" || state.bare) return null;
  // While points are being put down, a click beside an earlier one means a new one.
  let [nearest, reach] = [null, placing() ? REACH / 2 : REACH];
  state.sheet.specimens.forEach((marks, specimen) =>
    marks.forEach(({ point }, landmark) => {
      if (!point) return;
      const [markX, markY] = toScreen(point);
      const favour = specimen === state.specimen && landmark === state.landmark ? 0.01 : 0;
      const distance = Math.hypot(markX - x, markY - y) - favour;
      if (distance < reach) [nearest, reach] = [{ specimen, landmark, offset: [markX - x, markY - y] }, distance];
    }),
  );
  return nearest;
}

function down(event) {
  if (!state.picture?.pyramid || press || state.leaving || event.button > 1) return;
  settle();
  const at = onStage(event);
  const mark = event.button === 0 ? markAt(at) : null;
  press = { id: event.pointerId, at, mark, moved: event.button === 1 };
  $("#stage").setPointerCapture(event.pointerId);
  if (mark) update({ specimen: mark.specimen, landmark: mark.landmark });
}

function move(event) {
  if (!state.sheet || (press && press.id !== event.pointerId)) return;
  const at = onStage(event);
  update({ cursor: toImage(at), crosshair: false });
  if (!press) return void ($("#stage").style.cursor = markAt(at) ? "pointer" : placing() ? "crosshair" : "");
  const [dx, dy] = [at[0] - press.at[0], at[1] - press.at[1]];
  if (!press.moved && Math.hypot(dx, dy) < SLACK) return;
  Object.assign(press, { at, moved: true });
  if (press.mark) hold(toImage(at.map((value, axis) => value + press.mark.offset[axis])));
  else pan(dx, dy);
}

function up(event) {
  if (press?.id !== event.pointerId) return;
  const { at, mark, moved } = press;
  press = null;
  if (moved) drop();
  else if (mark && state.tool === "join") join(mark.landmark);
  else if (!mark && placing()) {
    lastPut = event.timeStamp;
    put(toImage(at));
  }
}

function cancel() {
  press = null;
  update({ drag: null });
}

function doubleClick(event) {
  const deliberate = state.tool === "move" && event.timeStamp - lastPut > 600 && state.picture?.pyramid;
  if (deliberate && selected()) place(toImage(onStage(event)));
}

function wheel(event) {
  event.preventDefault();
  // A trackpad's pinch arrives as small steps with Ctrl held; some browsers count in lines.
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 5 : 1);
  if (state.sheet) zoomBy(Math.exp(-Math.max(-200, Math.min(200, pixels)) / 450), onStage(event));
}

export function listenToPointer() {
  const handlers = { pointerdown: down, pointermove: move, pointerup: up, pointercancel: cancel, dblclick: doubleClick, wheel };
  for (const [type, handler] of Object.entries(handlers)) $("#stage").addEventListener(type, handler, { passive: false });
}
