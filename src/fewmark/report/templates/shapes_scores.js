// The scatter of scores. Both axes have one scale, so that a distance on the page is a distance between shapes.

let scorePlaces = [];

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function contours() {
  const [across, upward] = state.axes;
  return data.contours[`${across},${upward}`]
    ?? (data.contours[`${upward},${across}`] ?? []).map((line) => line.map(([x, y]) => [y, x]));
}

function drawAxes({ pen, height }, box, centre, scale, place) {
  const rough = 70 / scale, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const ticks = (middle, pixels) => {
    const first = Math.ceil((middle - pixels / 2 / scale) / step), last = Math.floor((middle + pixels / 2 / scale) / step);
    return Array.from({ length: last - first + 1 }, (_, index) => +((first + index) * step).toPrecision(6));
  };
  pen.fillStyle = MUTED;
  pen.textAlign = "right";
  for (const y of ticks(centre[1], box.height)) pen.fillText(y, box.left - 5, place([0, y])[1] + 4);
  pen.textAlign = "center";
  for (const x of ticks(centre[0], box.width)) pen.fillText(x, place([x, 0])[0], box.height + 16);
  pen.fillStyle = INK;
  pen.fillText(data.titles[state.axes[0]], box.left + box.width / 2, height - 4);
  pen.rotate(-Math.PI / 2);
  pen.fillText(data.titles[state.axes[1]], -box.height / 2, 11);
  pen.rotate(Math.PI / 2);
  const [x, y] = place([0, 0]);
  strokeLines(pen, [[[x, 0], [x, box.height]], [[box.left, y], [box.left + box.width, y]]], "#e6eaec");
  pen.strokeStyle = FAINT;
  pen.strokeRect(box.left + 0.5, 0.5, box.width - 1, box.height);
}

function drawScores() {
  const sheet = blank(byId("scores")), { pen } = sheet;
  const box = { left: 58, width: sheet.width - 74, height: sheet.height - 38 };
  const [xs, ys] = state.axes.map((axis) => data.scores[axis]), extents = [extent(xs), extent(ys)];
  const centre = extents.map(([low, high]) => (low + high) / 2), spans = extents.map(([low, high]) => high - low);
  const scale = 0.84 * Math.min(box.width / spans[0], box.height / spans[1]);
  const place = ([x, y]) => [box.left + box.width / 2 + scale * (x - centre[0]), box.height / 2 - scale * (y - centre[1])];
  drawAxes(sheet, box, centre, scale, place);
  pen.clip(new Path2D(`M${box.left} 0h${box.width}v${box.height}H${box.left}z`));
  const crowded = xs.length > 1000, gap = crowded ? 3 : 6, lines = contours().map((line) => line.map(place));
  if (!crowded) strokeLines(pen, lines, "#9aa6ad");
  scorePlaces = xs.map((x, row) => place([x, ys[row]]));
  pen.globalAlpha = crowded ? 0.5 : 0.9;
  scorePlaces.forEach((point, row) => mark(pen, point, crowded ? 1.6 : 3.6, ...styleOf(row)));
  pen.globalAlpha = 1;
  if (crowded) strokeLines(pen, lines, INK);
  pen.lineWidth = crowded ? 0.7 : 1.5;
  outline(pen, data.doubtful, ORANGE, (x, y) => pen.rect(x - gap, y - gap, 2 * gap, 2 * gap));
  pen.lineWidth = 1.5;
  outline(pen, data.suspects, RED, (x, y) => pen.arc(x, y, 7.5, 0, 2 * Math.PI));
  pen.lineWidth = 2.5;
  outline(pen, state.picked === null ? [] : [state.picked], INK, (x, y) => pen.arc(x, y, 11, 0, 2 * Math.PI));
}

function outline(pen, rows, colour, path) {
  pen.strokeStyle = colour;
  for (const row of rows) {
    pen.beginPath();
    path(...scorePlaces[row]);
    pen.stroke();
  }
}

function drawLegend() {
  const { title, labels, styles } = data.colourings[state.colouring];
  const heading = Object.assign(document.createElement("b"), { textContent: title });
  byId("legend").hidden = labels.length < 2;
  byId("legend").replaceChildren(heading, ...labels.slice(0, 200).map((label, index) => {
    const entry = document.createElement("span"), swatch = document.createElement("canvas");
    mark(blank(swatch, 14, 14).pen, [7, 7], 4.5, ...styles[index]);
    entry.append(swatch, label);
    return entry;
  }));
}

function specimenAt({ offsetX, offsetY }) {
  const gaps = scorePlaces.map(([x, y]) => Math.hypot(x - offsetX, y - offsetY)), [nearest] = extent(gaps);
  return nearest < 12 ? gaps.indexOf(nearest) : null;
}

function describe(row) {
  const [first] = data.colourings, shown = new Set([first, data.colourings[state.colouring]]);
  const labels = [...shown].filter(({ labels }) => labels.length > 1).map(({ labels, members }) => labels[members[row]]);
  const flags = [data.suspects.includes(row) && "suspect", data.doubtful.includes(row) && "fit to be checked"];
  return [data.names[row], ...labels, ...flags.filter(Boolean)].join(" · ");
}

// The name beside a point of the plot, kept within the window.
function showTip(row) {
  const tip = byId("tip"), { left, top } = byId("scores").getBoundingClientRect();
  tip.hidden = row === null;
  if (row === null) return;
  tip.textContent = describe(row);
  tip.style.left = 0; // so that its width is not squeezed by the window's edge
  tip.style.left = `${Math.max(0, Math.min(left + scorePlaces[row][0] + 12, document.documentElement.clientWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${Math.max(0, top + scorePlaces[row][1] - tip.offsetHeight - 12)}px`;
}

// The specimen of that name, or else the first whose name holds the text.
function specimenNamed(text) {
  const folded = text.trim().toLowerCase(), names = data.names.map((name) => name.toLowerCase());
  const row = names.includes(folded) ? names.indexOf(folded) : names.findIndex((name) => name.includes(folded));
  return folded && row >= 0 ? row : null;
}

// The next specimen along the horizontal (0) or vertical (1) axis.
function specimenBeside(axis, step) {
  const scores = data.scores[state.axes[axis]], order = scores.map((_, row) => row).sort((a, b) => scores[a] - scores[b]);
  if (state.picked === null) return order.at(step > 0 ? 0 : -1);
  return order[order.indexOf(state.picked) + step] ?? state.picked;
}
