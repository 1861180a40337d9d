// What the user can do, whether by pointer or by key.

import { $, ask, confirmed, toast } from "./dom.js";
import { inner, isAccepted, marks, names, nextMark, outlineOf, outlines, placing, selected, state, titleOf, tracing, update } from "./state.js";
import { edit, preview, target } from "./sync.js";
import { addToStroke } from "./tracing.js";
import { reveal, stageCentre, toImage, view } from "./viewport.js";

const NUDGE_SETTLES_MS = 350;
let nudgeTimer = null;

/** Keep what a nudge has moved. Call this before the selection or the image changes. */
export function settle() {
  if (nudgeTimer === null) return;
  clearTimeout(nudgeTimer);
  nudgeTimer = null;
  drop();
}

export function select(landmark, specimen = state.specimen) {
  settle();
  update({ landmark, specimen, latest: -1 });
  reveal();
}

/** `snap`: whether an outline is then drawn to the edge. */
export function hold(landmark, point, snap) {
  update({ drag: { landmark, point, snap } });
  preview();
}

export function drop() {
  if (state.drag) place(state.drag.point, state.drag.landmark, state.drag.snap);
  update({ drag: null });
}

// Digits beyond a thousandth of a pixel are noise from the zoom factor.
const rounded = (point) => point.map((value) => Math.round(value * 1000) / 1000);

export function place(point, landmark = state.landmark, snap = state.snap) {
  mark(landmark, "place", { point: rounded(point), kind: "placed" }, { snap });
}

/** Mark the landmark missing, or bring it back. */
export async function toggleMissing() {
  const { landmark } = state;
  if (selected().kind === "missing") return edit("restore", target());
  const vouched = isAccepted() && ["placed", "accepted"].includes(selected().kind);
  if (vouched && !(await confirmed(`Mark ${called()} missing?`, "You have accepted it in this image.", "Mark missing"))) return;
  for (const other of outlineOf() ? inner(outlineOf()).slice(1) : []) marks()[other] = { point: null, kind: "missing" };
  mark(outlineOf()?.indices[1] ?? landmark, "mark_missing", { point: null, kind: "missing" });
}

const called = () => (outlineOf() ? titleOf(state.landmark).toLowerCase() : `landmark ${titleOf(state.landmark)}`);

/** Show the change at once, and go on to the next landmark that has no place. */
function mark(landmark, action, { point, kind }, details = {}) {
  const fresh = marks()[landmark].kind === "unplaced";
  marks()[landmark] = { point, kind, radius: 0 };
  edit(action, { ...target(landmark), point, ...details });
  const next = nextMark((other) => other.kind === "unplaced");
  update(fresh && next >= 0 && state.tool !== "add" ? { landmark: next } : {});
}

export const showCrosshair = () => update({ crosshair: true, cursor: state.cursor ?? toImage(stageCentre()) });

/** Arrow keys move the point just clicked or the selected one, or else the crosshair. */
export function nudge(dx, dy) {
  const step = ([x, y]) => [x + dx / view.zoom, y + dy / view.zoom];
  const landmark = state.latest >= 0 ? state.latest : placing() ? -1 : state.landmark;
  if (state.crosshair || !marks()[landmark]?.point) {
    showCrosshair();
    update({ cursor: step(state.cursor) });
    return reveal(state.cursor);
  }
  hold(landmark, step(state.drag?.point ?? marks()[landmark].point), false);
  reveal(state.drag.point);
  clearTimeout(nudgeTimer);
  nudgeTimer = setTimeout(settle, NUDGE_SETTLES_MS);
}

/** A click, or Space, on a spot of the picture. */
export function put(point) {
  if (state.tool === "ruler") measure(point);
  else if (tracing()) addToStroke(point);
  else if (state.tool === "add") addLandmark(point);
  else if (selected()) {
    update({ latest: state.landmark });
    place(point);
  }
}

function addLandmark(point) {
  let number = names().length - outlines().flatMap(inner).length + 1;
  while (names().includes(String(number))) number += 1;
  const landmark = names().push(String(number)) - 1;
  for (const specimen of state.sheet.specimens) specimen.push({ point: null, kind: "unplaced", radius: 0 });
  update({ landmark, latest: landmark });
  mark(landmark, "add_landmark", { point: rounded(point), kind: "placed" });
}

export function rename(landmark, to) {
  const from = names()[landmark];
  if (!to || to === from) return;
  if (names().includes(to)) return toast(`There is a landmark called ${to} already.`);
  names()[landmark] = to;
  edit("rename_landmark", { landmark: from, to });
}

export async function removeLandmark() {
  const { landmark } = target();
  const ended = !outlineOf() && outlines().some(({ indices }) => indices.includes(state.landmark));
  const detail = `${ended ? "The outline that ends on it goes too. " : ""}If it is only absent from this specimen, mark it missing instead.`;
  const slight = !state.status.reference && !state.status.predictions && !ended;
  if (slight || (await confirmed(`Delete ${called()} from every image?`, detail, "Delete"))) edit("remove_landmark", { landmark });
}

/** A curve or an outline that is half made is dropped. */
export const useTool = (tool) => update({ tool, chain: [], stroke: [], ruler: [], crosshair: false, latest: -1 });

/** Add a landmark to the curve being drawn. Its first landmark closes it, and its last ends it. */
export function join(landmark) {
  const { chain } = state;
  if (outlineOf(landmark)) toast("The points along an outline cannot be joined. Join its ends instead.");
  else if (!chain.includes(landmark)) update({ chain: [...chain, landmark] });
  else endChain(landmark === chain[0] && chain.length > 2);
}

export function endChain(closed) {
  if (state.chain.length > 1) edit("join", { landmarks: state.chain.map((at) => names()[at]), closed });
  update({ chain: [] });
}

async function measure(point) {
  update({ ruler: [...state.ruler, point] });
  if (state.ruler.length < 2) return;
  const [start, end] = state.ruler;
  $("#measured").textContent = `The line is ${Math.hypot(end[0] - start[0], end[1] - start[1]).toFixed(1)} pixels long.`;
  const form = $("#scale-dialog form").elements;
  form.everywhere.checked = Boolean(state.sheet.scale?.shared);
  const answer = await ask("#scale-dialog");
  useTool("move");
  if (!answer) return;
  const { length, unit } = parsedLength(answer.distance);
  edit("set_scale", { start, end, length, unit: unit || answer.unit, everywhere: Boolean(answer.everywhere) });
}

/** "2", "2,5" or "2 mm". */
function parsedLength(text) {
  const [, number = "", unit] = text.trim().match(/^(\d*[.,]?\d*(?:e-?\d+)?)\s*([\p{L}]*)\.?$/iu) ?? [];
  if (/^[1-9]\d{0,2},\d{3}$/.test(number)) return { problem: `${number} could mean two things. Type it without the comma, or with a decimal point.` };
  const length = Number(number.replace(",", "."));
  return length > 0 ? { length, unit } : { problem: "Type a length above zero, such as 2 or 2 mm." };
}

export function checkLength({ target: field }) {
  const { problem = "", unit } = parsedLength(field.value);
  field.setCustomValidity(problem);
  if (unit) field.form.elements.unit.value = unit;
}

export async function addSpecimen() {
  if (isAccepted() && !(await confirmed("Add a specimen to this accepted image?", "You will then accept it again.", "Add"))) return;
  if (!(await edit("add_specimen"))) return;
  useTool("move");
  update({ specimen: state.sheet.specimens.length - 1 });
  select(nextMark((mark) => mark.kind === "unplaced", -1));
}

export async function removeSpecimen() {
  const { specimen } = state;
  const worked = marks().some(({ kind }) => ["placed", "accepted"].includes(kind));
  const detail = state.sheet.specimens.length > 1 ? "Its points go with it." : "Its points go with it, and the image is unlabelled again.";
  if (!worked || (await confirmed("Remove this specimen?", detail, "Remove"))) edit("remove_specimen", { specimen });
}

export async function skip() {
  const detail = "It is left out of training and exports. Its points are kept, and accepting it brings it back.";
  if (!isAccepted() || (await confirmed("Exclude this accepted image?", detail, "Exclude"))) leave("skip");
}

/** Accept, unless a landmark still has no place: then lead the way to it. */
export function accept() {
  const waiting = state.sheet.specimens.map((specimen) => specimen.findIndex(({ kind }) => kind === "unplaced"));
  const specimen = waiting.findIndex((landmark) => landmark >= 0);
  if (specimen < 0 || state.unsaved) return leave("accept");
  useTool("move");
  select(waiting[specimen], specimen);
  toast(`There is no place yet for ${called()}. ${outlineOf() ? "Trace" : "Click"} it, or press M if it is missing.`);
}

async function leave(action) {
  const { name } = state.sheet;
  update({ leaving: true });
  const saved = await edit(action);
  update({ leaving: false });
  if (saved && !state.status.remaining) toast("That was the last image. Export when you are ready.");
  else if (saved && action === "skip") toast(`${name} is left out. Z undoes it.`);
}
