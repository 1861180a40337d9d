// The landmarks, radii, curves and guides over the picture.

import { $, svg } from "./dom.js";
import { inner, items, outlines, state, update } from "./state.js";
import { toScreen, view } from "./viewport.js";

const GLIDE_MS = 180;
const NAMED_UP_TO = 30;
let gliding = null;

/** Let the points travel to their new places, so that the eye sees what moved. */
export function glide(from, to) {
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches || from.names.length !== to.names.length;
  gliding = still ? null : { from: from.specimens, since: performance.now() };
}

function placeOf(mark, specimen, landmark, progress) {
  if (state.drag && specimen === state.specimen && landmark === state.drag.landmark) return toScreen(state.drag.point);
  if (!mark.point) return null;
  const from = gliding?.from[specimen]?.[landmark]?.point ?? mark.point;
  return toScreen(mark.point.map((to, axis) => to + (from[axis] - to) * (1 - progress) ** 2));
}

/** A path through places; a missing one breaks the line. */
export function pathThrough(places, closed) {
  const route = closed ? [...places, places[0]] : places;
  return route.map((place, at) => (place ? `${route[at - 1] ? "L" : "M"}${place}` : "")).join("");
}

/** `sliding`: it is a semilandmark, and is drawn small and bare. `named`: all landmarks show their names. */
function drawMark(mark, landmark, [x, y], { active, sliding, named }) {
  const chosen = active && landmark === state.landmark;
  const group = svg("g", { class: `mark ${mark.kind}`, transform: `translate(${x} ${y})`, "data-landmark": landmark });
  if (mark.radius * view.zoom > 5 && !sliding) group.append(svg("circle", { class: "radius", r: mark.radius * view.zoom }));
  if (chosen) group.append(svg("circle", { class: "ring", r: 9 }));
  if (!(active && state.drag?.landmark === landmark)) group.append(svg("circle", { class: "dot", r: sliding ? 2.75 : 4 }));
  if (!sliding && (chosen || (active && named))) group.append(svg("text", { x: 10, y: -8 }, state.sheet.names[landmark]));
  return group;
}

function drawSpecimen(marks, specimen, progress) {
  const active = specimen === state.specimen;
  const [sliding, named] = [new Set(outlines().flatMap(inner)), state.names === items().length <= NAMED_UP_TO];
  const places = marks.map((mark, landmark) => placeOf(mark, specimen, landmark, progress));
  const d = state.sheet.curves.map((curve) => pathThrough(curve.indices.map((at) => places[at]), curve.closed)).join("");
  return svg(
    "g",
    { class: active ? "specimen" : "specimen other" },
    svg("path", { class: "casing", d }),
    svg("path", { class: "curve", d }),
    ...marks.flatMap((mark, landmark) => (places[landmark] ? [drawMark(mark, landmark, places[landmark], { active, named, sliding: sliding.has(landmark) })] : [])),
  );
}

function drawGuides() {
  const marks = state.sheet.specimens[state.specimen];
  const fixed = [...state.ruler, ...state.stroke, ...state.chain.map((landmark) => marks[landmark]?.point)];
  const open = fixed.length && state.ruler.length < 2;
  const line = pathThrough([...fixed, open && state.cursor].map((point) => point && toScreen(point)));
  const cross = state.crosshair && state.cursor ? `M${toScreen(state.cursor)}m-14,0h10m8,0h10m-14,-14v10m0,8v10` : "";
  const start = state.stroke.length ? `M${toScreen(state.stroke[0])}m-7,0a7,7 0 1 0 14,0a7,7 0 1 0 -14,0` : "";
  return svg("path", { class: "guide", d: line + cross + start });
}

export function drawOverlay() {
  const progress = gliding ? Math.min(1, (performance.now() - gliding.since) / GLIDE_MS) : 1;
  const specimens = state.bare || !state.picture?.pyramid ? [] : state.sheet.specimens;
  $("#overlay").replaceChildren(...specimens.map((marks, at) => drawSpecimen(marks, at, progress)), drawGuides());
  if (progress < 1) update();
  else gliding = null;
}
