// Where the image lies on the screen. Image coordinates have (0, 0) at the centre of the first pixel.

import { $ } from "./dom.js";
import { bounds, marks, state, update } from "./state.js";

export const view = { zoom: 1, x: 0, y: 0 }; // screen = zoom * image + (x, y)

export const stageSize = () => [$("#stage").clientWidth, $("#stage").clientHeight];
export const stageCentre = () => stageSize().map((side) => side / 2);
export const toScreen = ([x, y]) => [view.zoom * x + view.x, view.zoom * y + view.y];
export const toImage = ([x, y]) => [(x - view.x) / view.zoom, (y - view.y) / view.zoom];

export function pan(dx, dy) {
  view.x += dx;
  view.y += dy;
  update();
}

export function zoomBy(factor, [x, y] = stageCentre()) {
  const whole = Math.min(...stageSize().map((side, axis) => side / state.sheet.size[axis]));
  const zoom = Math.min(Math.max(view.zoom * factor, whole / 3), Math.max(48, 4 * whole));
  const change = zoom / view.zoom;
  view.zoom = zoom;
  pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

function show([x0, y0, x1, y1]) {
  const [width, height] = stageSize();
  view.zoom = Math.min(width / (x1 - x0), height / (y1 - y0));
  view.x = (width - view.zoom * (x0 + x1)) / 2;
  view.y = (height - view.zoom * (y0 + y1)) / 2;
  update();
}

export const showWhole = () => show([-0.5, -0.5, state.sheet.size[0] - 0.5, state.sheet.size[1] - 0.5]);

/** Fill the stage with the specimens, or with the whole image if they are not all there to see. */
export function showSpecimens() {
  const all = state.sheet.specimens.flat();
  const points = all.map((mark) => mark.point).filter(Boolean);
  if (points.length < 3 || state.tool === "add" || state.sheet.lost || all.some((mark) => mark.kind === "unplaced")) {
    return showWhole();
  }
  show(bounds(points, 0.16));
}

/** Pan just enough to bring a point into view. */
export function reveal(point = marks()[state.landmark]?.point) {
  if (!point) return;
  const size = stageSize();
  pan(...toScreen(point).map((at, axis) => Math.min(Math.max(at, 50), size[axis] - 50) - at));
}
