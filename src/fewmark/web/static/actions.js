// What the user can do, whether by pointer or by key.

import { request } from "./api.js";
import { $, ask, html, toast } from "./dom.js";
import { marks, names, nextMark, placing, selected, state, update } from "./state.js";
import { edit, preview, report, target } from "./sync.js";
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
  if (landmark >= 0) update({ landmark, specimen });
  reveal();
}

export function hold(point) {
  update({ drag: point });
  preview();
}

export function drop() {
  if (state.drag) place(state.drag);
  update({ drag: null });
}

// Digits beyond a thousandth of a pixel are noise from the zoom factor.
const rounded = (point) => point.map((value) => Math.round(value * 1000) / 1000);

export const place = (point) => mark("place", { point: rounded(point), kind: "placed" });

export const markMissing = () => mark("mark_missing", { point: null, kind: "missing" });

function mark(action, { point, kind }) {
  const fresh = selected().kind === "unplaced";
  marks()[state.landmark] = { point, kind, radius: 0 };
  edit(action, point ? { ...target(), point } : target());
  const next = nextMark((other) => other.kind === "unplaced");
  if (fresh && next >= 0 && state.tool !== "add") update({ landmark: next });
}

/** Arrow keys move the selected landmark, or the crosshair when there is something to put down. */
export function nudge(dx, dy) {
  const step = ([x, y]) => [x + dx / view.zoom, y + dy / view.zoom];
  if (placing() || !selected()?.point) {
    update({ crosshair: true, cursor: step(state.cursor ?? toImage(stageCentre())) });
    return reveal(state.cursor);
  }
  hold(step(state.drag ?? selected().point));
  reveal(state.drag);
  clearTimeout(nudgeTimer);
  nudgeTimer = setTimeout(settle, NUDGE_SETTLES_MS);
}

/** A click, or Space, on a spot of the picture. */
export function put(point) {
  if (state.tool === "ruler") measure(point);
  else if (state.tool === "add") addLandmark(point);
  else if (selected()) place(point);
}

function addLandmark(point) {
  let number = names().length + 1;
  while (names().includes(String(number))) number += 1;
  names().push(String(number));
  for (const specimen of state.sheet.specimens) specimen.push({ point: null, kind: "unplaced", radius: 0 });
  update({ landmark: names().length - 1 });
  mark("add_landmark", { point: rounded(point), kind: "placed" });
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
  if (!state.status.reference || (await ask("#delete-dialog"))) edit("remove_landmark", { landmark });
}

export function useTool(tool) {
  endChain(false);
  update({ tool, ruler: [], crosshair: false });
}

/** Add a landmark to the curve being drawn. Its first landmark closes it, and its last ends it. */
export function join(landmark) {
  const { chain } = state;
  if (!chain.includes(landmark)) update({ chain: [...chain, landmark] });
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
  const answer = await ask("#scale-dialog");
  useTool("move");
  if (!answer) return;
  if (/^\s*[1-9]\d{0,2},\d{3}\s*$/.test(answer.distance)) {
    return toast(`${answer.distance} could mean two things. Type it without the comma, or with a decimal point.`);
  }
  const length = Number(answer.distance.replace(",", "."));
  if (!(length > 0)) return toast("The length must be a number above zero.");
  edit("set_scale", { start, end, length, unit: answer.unit, everywhere: Boolean(answer.everywhere) });
}

export async function addSpecimen() {
  if (!(await edit("add_specimen"))) return;
  useTool("move");
  select(0, state.sheet.specimens.length - 1);
}

/** Accept, unless a landmark still has no place: then lead the way to it. */
export function accept() {
  const waiting = state.sheet.specimens.map((specimen) => specimen.findIndex(({ kind }) => kind === "unplaced"));
  const specimen = waiting.findIndex((landmark) => landmark >= 0);
  if (specimen < 0 || state.unsaved) return leave("accept");
  useTool("move");
  select(waiting[specimen], specimen);
  toast(`Landmark ${names()[waiting[specimen]]} has no place yet. Click it, or press M if it is missing.`);
}

export async function leave(action) {
  endChain(false);
  update({ leaving: true });
  const saved = await edit(action);
  update({ leaving: false });
  if (saved && !state.status.remaining) toast("That was the last image. Export when you are ready.");
}

export async function download() {
  const { formats, file, predictions } = state.status;
  const form = $("#export-dialog form").elements;
  if (!form.format.length) form.format.append(...formats.map(([ending, title]) => html("option", { value: ending }, `${title} (${ending})`)));
  form.predictions.checked = predictions > 0;
  $("#kept").textContent = `Your own labels are always saved in ${file}.`;
  const answer = await ask("#export-dialog");
  const response = answer && (await request("export", { format: answer.format, predictions: "predictions" in answer }).catch(report));
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: decodeURIComponent(response.headers.get("X-File-Name")) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
