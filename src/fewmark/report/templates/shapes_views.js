// The two views of shapes: the aligned cloud, and the shape that the sliders give.

const solid = data.mean[0].length === 3;
const dotRadius = Math.max(1, Math.min(3.5, 30 / Math.sqrt(data.mean.length)));

// A map from shape to canvas, which leaves room for `reach` on either side of `centre`. Depth comes third.
function camera({ width, height }, { centre, reach }) {
  const scale = Math.min((width / 2 - 20) / reach[0], (height / 2 - 16) / reach[1]);
  const [right, up, near = [0, 0]] = state.turn;
  const [left, top] = [width / 2 - scale * dot(centre, right), height / 2 + scale * dot(centre, up)];
  return (point) => [left + scale * dot(point, right), top - scale * dot(point, up), dot(point, near)];
}

function displaced(points, modes) {
  return points.map((point, index) =>
    point.map((value, axis) => state.weights.reduce((sum, weight, mode) => sum + weight * modes[mode][index][axis], value)));
}

function drawLandmarks(pen, points, colour) {
  strokeLines(pen, data.wireframe.map((link) => link.map((index) => points[index])), colour, 1.5);
  for (const point of points) mark(pen, point, dotRadius * Math.max(0.4, 1 + (0.5 * point[2]) / data.windows.mode.reach[0]), colour);
}

// The displacement that gets the strongest colour: the largest that any mode has at two standard deviations.
const colourReach = 2 * (data.outward ?? []).flat().reduce((most, value) => Math.max(most, Math.abs(value)), 1e-12);
const [INWARD, UNMOVED, OUTWARD] = data.displacementColours.map((colour) => colour.match(/\w\w/g).map((pair) => parseInt(pair, 16)));

// Far triangles first, coloured by displacement and shaded by how squarely they face the viewer. The inside is darker.
function drawSurface(pen, shape, points) {
  const outward = shape.map((_, index) => dot(state.weights, data.outward.map((mode) => mode[index])) / colourReach);
  const depth = (face) => face.reduce((sum, index) => sum + points[index][2], 0);
  for (const [, face] of data.faces.map((face) => [depth(face), face]).sort((a, b) => a[0] - b[0])) {
    const [u, v] = [1, 2].map((corner) => shape[face[corner]].map((value, axis) => value - shape[face[0]][axis]));
    const normal = [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
    const facing = dot(normal, state.turn[2]) / (Math.hypot(...normal) || 1), light = 0.5 + (facing > 0 ? 0.5 : -0.15) * facing;
    const moved = face.reduce((sum, index) => sum + outward[index], 0) / 3, strength = Math.min(1, Math.abs(moved));
    pen.fillStyle = `rgb(${(moved < 0 ? INWARD : OUTWARD).map((full, channel) => light * (strength * full + (1 - strength) * UNMOVED[channel]))})`;
    strokeLines(pen, [[...face, face[0]].map((index) => points[index])], pen.fillStyle, 0.7);
    pen.fill();
  }
}

function drawCompass({ pen, height }) {
  pen.fillStyle = MUTED;
  [..."xyz"].forEach((name, axis) => {
    const at = (length) => [34 + length * state.turn[0][axis], height - 34 - length * state.turn[1][axis]];
    strokeLines(pen, [[at(0), at(20)]], MUTED);
    pen.fillText(name, at(28)[0] - 3, at(28)[1] + 4);
  });
}

function drawGrid(pen, place) {
  const nodes = displaced(data.grid.nodes, data.grid.modes).map(place);
  strokeLines(pen, data.grid.lines.map((line) => line.map((index) => nodes[index])), FAINT);
}

function drawMode() {
  const sheet = blank(byId("mode")), { pen } = sheet, place = camera(sheet, data.windows.mode);
  const shape = displaced(data.mean, data.modes), points = shape.map(place), mean = data.mean.map(place);
  if (solid) drawCompass(sheet);
  else drawGrid(pen, place);
  if (data.faces.length) return drawSurface(pen, shape, points);
  strokeLines(pen, mean.map((point, index) => [point, points[index]]), MUTED);
  for (const point of mean) mark(pen, point, 0.5 * dotRadius, MUTED);
  drawLandmarks(pen, points, ACCENT);
}

function drawCloud() {
  const sheet = blank(byId("cloud")), { pen } = sheet, place = camera(sheet, data.windows.cloud);
  const { rows, shapes } = data.cloud, mean = data.mean.map(place);
  const side = rows.length * mean.length > 5000 ? 1.6 : 2.6;
  pen.globalAlpha = 0.55;
  shapes.forEach((shape, slot) => {
    pen.fillStyle = styleOf(rows[slot])[0];
    for (const [x, y] of shape.map(place)) pen.fillRect(x - side / 2, y - side / 2, side, side);
  });
  pen.globalAlpha = 1;
  drawLandmarks(pen, mean, INK);
  if (rows.includes(state.picked)) drawLandmarks(pen, shapes[rows.indexOf(state.picked)].map(place), RED);
  pen.fillStyle = INK;
  if (state.names) mean.forEach(([x, y], index) => pen.fillText(data.landmarks[index], x + 6, y - 6));
  if (solid) drawCompass(sheet);
}

// Turn the view by `angle` from one of its axes towards the viewer.
function turnView(axis, angle) {
  const [side, near] = [state.turn[axis], state.turn[2]], [cos, sin] = [Math.cos(angle), Math.sin(angle)];
  state.turn[axis] = side.map((value, index) => cos * value + sin * near[index]);
  state.turn[2] = near.map((value, index) => cos * value - sin * side[index]);
}
