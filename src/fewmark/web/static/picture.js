// The image itself: loading, drawing at any zoom, contrast and the magnifier.

import { request } from "./api.js";
import { $, whenChanged } from "./dom.js";
import { state, update } from "./state.js";
import { showSpecimens, stageSize, toImage, toScreen, view } from "./viewport.js";

const FULL = [0, 1];
let latest = 0;

export async function fetchBitmap(parameters) {
  const response = await request(`picture?${new URLSearchParams(parameters)}`);
  return createImageBitmap(await response.blob());
}

/** The picture and its halvings, so that no frame has to shrink 20 megapixels. */
async function fetchPyramid(parameters) {
  const pyramid = [await fetchBitmap(parameters)];
  for (let top = pyramid[0]; Math.min(top.width, top.height) > 600; pyramid.push(top)) {
    const half = { resizeWidth: Math.ceil(top.width / 2), resizeHeight: Math.ceil(top.height / 2) };
    top = await createImageBitmap(top, { ...half, resizeQuality: "low" });
  }
  return pyramid;
}

function replacePicture(picture) {
  state.picture?.pyramid?.forEach((bitmap) => bitmap.close());
  update({ picture });
}

/** `range` is the part of the grey scale that the server spreads over 8 bits. */
async function load(name, range) {
  const ticket = ++latest;
  const picture = await fetchPyramid({ name, low: range[0], high: range[1] }).then(
    (pyramid) => ({ pyramid, range, ticket }),
    (error) => ({ problem: error.message, ticket }),
  );
  if (ticket === latest) replacePicture(picture);
}

export function loadPicture(sheet) {
  replacePicture(null);
  showSpecimens();
  return load(sheet.name, sheet.deep ? state.levels : FULL);
}

/** Stretching 8 bits would show bands, so a deeper image is fetched again at the chosen levels. */
export const settleLevels = () => state.sheet.deep && load(state.sheet.name, state.levels);

export function setLevels(black, white) {
  update({ levels: [Math.min(black, 0.998), Math.max(white, Math.min(black, 0.998) + 0.002)] });
  [$("#black").value, $("#white").value] = state.levels;
}

/** Stretch the greys that are in view, or go back to the whole range. */
export function toggleContrast() {
  if (state.levels[0] > 0 || state.levels[1] < 1) setLevels(...FULL);
  else if (state.picture?.pyramid) setLevels(...greysInView());
  settleLevels();
}

function greysInView() {
  const pen = new OffscreenCanvas(128, 128).getContext("2d");
  pen.drawImage($("#picture"), 0, 0, 128, 128);
  const { data } = pen.getImageData(0, 0, 128, 128);
  const greys = [];
  for (let at = 0; at < data.length; at += 4) if (data[at + 3] === 255) greys.push((data[at] + data[at + 1] + data[at + 2]) / 765);
  greys.sort((a, b) => a - b);
  const [low, high] = state.picture.range;
  return greys.length ? [0.01, 0.99].map((share) => low + (high - low) * greys[Math.floor(share * greys.length)]) : FULL;
}

/** A CSS filter that takes the black level to 0 and the white level to 1. */
function levelsFilter() {
  const [low, high] = state.picture.range;
  const [black, white] = state.levels.map((level) => (level - low) / (high - low));
  const contrast = Math.max(0.01, (white + black) / (white - black));
  return black === 0 && white === 1 ? "none" : `brightness(${1 / (white - black) / contrast}) contrast(${contrast})`;
}

/** Draw the image with its point (0, 0) at `x`, `y` of the canvas. */
function paint(canvas, zoom, x, y) {
  const pen = canvas.getContext("2d");
  pen.clearRect(0, 0, canvas.width, canvas.height);
  const pyramid = state.picture?.pyramid;
  if (!pyramid) return;
  const level = Math.min(Math.max(Math.floor(-Math.log2(zoom)), 0), pyramid.length - 1);
  pen.imageSmoothingEnabled = zoom < 12 * devicePixelRatio;
  pen.drawImage(pyramid[level], x - zoom / 2, y - zoom / 2, zoom * pyramid[0].width, zoom * pyramid[0].height);
  canvas.style.filter = levelsFilter();
}

export const drawPicture = whenChanged(
  () => [view, state.picture?.ticket, state.levels, stageSize(), devicePixelRatio],
  () => {
    const canvas = $("#picture");
    const [width, height] = stageSize().map((side) => Math.round(side * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    paint(canvas, ...[view.zoom, view.x, view.y].map((value) => value * devicePixelRatio));
    Object.assign($("#veil"), { hidden: Boolean(state.picture?.pyramid), textContent: state.picture?.problem ?? "Loading…" });
  },
);

export function drawMagnifier() {
  const [lens, canvas] = [$("#magnifier"), $("#magnifier canvas")];
  const at = state.drag?.point ?? (state.magnifier && (state.cursor ?? toImage(stageSize().map((side) => side / 2))));
  lens.hidden = !at || !state.picture?.pyramid;
  if (lens.hidden) return;
  lens.classList.toggle("aside", toScreen(at).every((value, axis) => value > stageSize()[axis] - 230));
  const zoom = (Math.max(3 * view.zoom, 1) * canvas.width) / lens.clientWidth;
  paint(canvas, zoom, canvas.width / 2 - zoom * at[0], canvas.height / 2 - zoom * at[1]);
}
