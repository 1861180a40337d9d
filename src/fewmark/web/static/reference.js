// A small picture of an accepted specimen, which shows which landmark is which.

import { select } from "./actions.js";
import { $, whenChanged } from "./dom.js";
import { pathThrough } from "./overlay.js";
import { fetchBitmap } from "./picture.js";
import { bounds, names, state, titleOf, update } from "./state.js";

const canvas = $("#reference canvas");
let crop = { key: null, bitmap: null };
let places = [];

/** The part of the reference image to show, with the canvas's proportions. */
function frameOf(points) {
  const [x0, y0, x1, y1] = bounds(points.filter(Boolean), 0.1);
  const zoom = Math.min(canvas.width / (x1 - x0), canvas.height / (y1 - y0));
  const [halfWidth, halfHeight] = [canvas.width / zoom / 2, canvas.height / zoom / 2];
  return { zoom, box: [(x0 + x1) / 2 - halfWidth, (y0 + y1) / 2 - halfHeight, (x0 + x1) / 2 + halfWidth, (y0 + y1) / 2 + halfHeight] };
}

function fetchCrop(name, box) {
  const key = JSON.stringify([name, box]);
  if (key === crop.key) return;
  const mine = (crop = { key, bitmap: null });
  fetchBitmap({ name, box, width: canvas.width }).then((bitmap) => (mine.bitmap = bitmap), () => {}).then(() => update());
}

function dot(pen, place, radius, colour) {
  if (!place) return;
  Object.assign(pen, { fillStyle: colour, strokeStyle: "#000", lineWidth: 2 });
  pen.beginPath();
  pen.arc(...place, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
}

function draw() {
  const { reference } = state.status;
  $("#reference").hidden = !reference;
  if (!reference) return;
  const { zoom, box } = frameOf(reference.points);
  fetchCrop(reference.name, box);
  places = reference.points.map((point) => point?.map((value, axis) => zoom * (value - box[axis])));
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  if (crop.bitmap) pen.drawImage(crop.bitmap, 0, 0, canvas.width, canvas.height);
  Object.assign(pen, { strokeStyle: "#fffa", lineWidth: 1.5 });
  for (const { indices, closed } of state.sheet.curves) pen.stroke(new Path2D(pathThrough(indices.map((at) => places[at]), closed)));
  for (const place of places) dot(pen, place, places.length > 60 ? 3.5 : 5, "#fff");
  dot(pen, places[state.landmark], 11, "#ff6ec7");
  $("#which").textContent = titleOf(state.landmark) ?? "";
}

export const drawReference = whenChanged(
  () => [state.status.reference, state.landmark, names(), state.sheet.curves, Boolean(crop.bitmap)],
  draw,
);

canvas.addEventListener("click", ({ offsetX, offsetY }) => {
  const [x, y] = [offsetX, offsetY].map((value) => (value * canvas.width) / canvas.clientWidth);
  const distances = places.map((place) => (place ? Math.hypot(place[0] - x, place[1] - y) : Infinity));
  select(distances.indexOf(Math.min(...distances)));
});
