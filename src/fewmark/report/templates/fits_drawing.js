// Pictures with their overlays, as SVG that can be zoomed.

// Hues a golden angle apart, from cyan on, leaving out the orange of doubt.
const labelColour = (label) => `hsl(${60 + (128 + (Math.max(label, 1) - 1) * 114.6) % 300} 100% 65%)`;

function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  parent?.append(made);
  return made;
}

function drawLine(overlay, { path, label, doubtful, radius }) {
  const group = shape(overlay, "g", { class: doubtful ? "contour unsure" : "contour", "data-key": `label${label}` });
  group.style.setProperty("--mark", labelColour(label));
  if (label) shape(group, "title", {}, LABELS[label]);
  if (radius) shape(group, "path", { class: "radius", d: path, "stroke-width": 2 * radius });
  for (const layer of ["rim", "line"]) shape(group, "path", { class: layer, d: path });
}

function drawMark(overlay, [index, x, y, radius, doubt, away], width) {
  const kinds = ["mark", doubt > 0 && "doubtful", doubt > 1 && !away && "worst", away && "away"].filter(Boolean);
  const group = shape(overlay, "g", { class: kinds.join(" "), "data-key": `mark${index}` });
  shape(group, "title", {}, NAMES[index]);
  if (!away) for (const layer of ["radius rim", "radius"]) shape(group, "circle", { class: layer, cx: x, cy: y, r: radius });
  for (const layer of ["rim", "dot"]) shape(group, "path", { class: layer, d: `M${x} ${y}h0` });
  const [dx, anchor] = x < 0.75 * width ? ["0.5em", "start"] : ["-0.5em", "end"];
  if (!away) shape(group, "text", { x, y, dx, dy: "-0.4em", "text-anchor": anchor }, NAMES[index]);
}

function drawBearings(group, { size: [width, height], caption, sides, bar }) {
  const write = (text, x, y, dx, dy, anchor) => (
    shape(group, "text", { x, y, dx: `${dx}em`, dy: `${dy}em`, "text-anchor": anchor }, text)
  );
  if (caption) write(caption, 0, 0, 0.3, 1.1, "start");
  if (sides) {
    write(sides[0], 0, height / 2, 0.3, 0.35, "start");
    write(sides[1], width, height / 2, -0.3, 0.35, "end");
    write(sides[2], width / 2, 0, 0, 1.1, "middle");
    write(sides[3], width / 2, height, 0, -0.3, "middle");
  }
  if (bar) {
    const [x, y] = [0.03 * width, 0.97 * height];
    for (const layer of ["rim", "bar"]) shape(group, "path", { class: layer, d: `M${x} ${y}h${bar[0]}` });
    write(bar[1], x, y, 0, -0.45, "start");
  }
}

// The panels of one fit, all of one size, in rows of `columns`.
function drawPanels(panels, columns) {
  const [width, height] = panels[0].size, gap = panels.length > 1 ? 0.015 * width : 0;
  const ends = [columns * (width + gap) - gap, Math.ceil(panels.length / columns) * (height + gap) - gap];
  // A fit may reach past its image's edge.
  const [[left, right], [top, bottom]] = ends.map((end, axis) => {
    const reach = panels[0].marks.flatMap((mark) => [mark[axis + 1] - 0.02 * end, mark[axis + 1] + 0.02 * end]);
    return gap ? [0, end] : [Math.max(-end, Math.min(0, ...reach)), Math.min(2 * end, Math.max(end, ...reach))];
  });
  const svg = shape(null, "svg", { class: "frame", viewBox: `${left} ${top} ${right - left} ${bottom - top}` });
  panels.forEach((panel, place) => {
    const [x, y] = [(place % columns) * (width + gap), Math.floor(place / columns) * (height + gap)];
    const group = shape(svg, "svg", { class: panel.sides ? "slice" : "", x, y, width, height });
    group.style.overflow = gap ? "hidden" : "visible";
    shape(group, "image", { href: panel.picture, width, height });
    const overlay = shape(group, "g", { class: "overlay" });
    for (const line of panel.lines) drawLine(overlay, line);
    for (const mark of panel.marks.toReversed()) drawMark(overlay, mark, width);
    drawBearings(shape(group, "g", { class: "bearings" }), panel);
  });
  return svg;
}

function drawWhole({ picture, size: [width, height], box: [[x, y], [right, bottom]] }) {
  const svg = shape(null, "svg", { class: "whole", viewBox: `0 0 ${width} ${height}` });
  shape(svg, "title", {}, "The whole image, with a box round the fit");
  shape(svg, "image", { href: picture, width, height });
  for (const layer of ["rim", "box"]) shape(svg, "rect", { class: layer, x, y, width: right - x, height: bottom - y });
  return svg;
}

// Letters keep their size on the screen, whatever the picture's.
function sizeLetters(frames) {
  const scales = frames.map((svg) => svg.getScreenCTM()?.a || 1);
  frames.forEach((svg, place) => svg.setAttribute("font-size", 12 / scales[place]));
}

// Scrolling zooms and dragging pans. Returns the ways to do so from outside.
function zoomable(svg) {
  const box = svg.viewBox.baseVal, home = { x: box.x, y: box.y, width: box.width, height: box.height };
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const under = (x, y) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM().inverse());
  const middle = () => ({ x: box.x + box.width / 2, y: box.y + box.height / 2 });
  const moveTo = (x, y) => {
    box.x = clamp(x, home.x, home.x + home.width - box.width);
    box.y = clamp(y, home.y, home.y + home.height - box.height);
  };
  function zoom(factor, about = middle()) {
    const share = clamp(box.width / factor, home.width / 20, home.width) / box.width;
    box.width *= share;
    box.height *= share;
    moveTo(about.x + (box.x - about.x) * share, about.y + (box.y - about.y) * share);
    sizeLetters([svg]);
  }
  function goTo(part, factor) {
    const { x, y, width, height } = part.getBoundingClientRect(), place = under(x + width / 2, y + height / 2);
    zoom(factor * box.width / home.width);
    moveTo(place.x - box.width / 2, place.y - box.height / 2);
  }
  svg.onwheel = (event) => {
    event.preventDefault();
    zoom(Math.exp(-event.deltaY / 400), under(event.clientX, event.clientY));
  };
  svg.ondblclick = (event) => zoom(2, under(event.clientX, event.clientY));
  svg.onpointerdown = (down) => {
    const held = under(down.clientX, down.clientY);
    svg.setPointerCapture(down.pointerId);
    svg.onpointermove = (event) => {
      const now = under(event.clientX, event.clientY);
      moveTo(box.x + held.x - now.x, box.y + held.y - now.y);
    };
  };
  svg.onlostpointercapture = () => (svg.onpointermove = null);
  return { zoom, goTo };
}
