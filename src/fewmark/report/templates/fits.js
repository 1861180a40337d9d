// Only one page of fits is in the document at a time. Users' text goes in through textContent alone.
const PAGE = 60;
const REGION_COLOURS = ["#27e0ff", "#8cf25c", "#ff8cf0", "#fff36b", "#a8a2ff"];
const searchable = (text) => text.normalize().toLowerCase();
const FITS = ROWS.map(([number, name, object, status, doubtful, spread, mirrored]) => (
  { name, object, status, doubtful, spread, mirrored, view: VIEWS.get(number), key: searchable(name) }
));
const byId = (id) => document.getElementById(id);
const state = { status: "", matches: FITS, page: 0, enlarged: 0 };

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  parent?.append(made);
  return made;
}

function drawLine(overlay, { path, label, doubtful, radius }) {
  const group = shape(overlay, "g", { class: doubtful ? "doubtful" : "" });
  if (!doubtful && label) group.style.setProperty("--mark", REGION_COLOURS[(label - 1) % REGION_COLOURS.length]);
  if (radius) shape(group, "path", { class: "radius", d: path, "stroke-width": 2 * radius });
  shape(group, "path", { class: "line", d: path });
}

function drawMark(overlay, [index, x, y, radius, doubtful], letter) {
  const group = shape(overlay, "g", { class: doubtful ? "mark doubtful" : "mark" });
  shape(group, "title", {}, NAMES[index]);
  shape(group, "circle", { class: "radius", cx: x, cy: y, r: radius });
  for (const layer of ["rim", "dot"]) shape(group, "path", { class: layer, d: `M${x} ${y}h0` });
  shape(group, "text", { x: x + letter / 2, y: y - letter / 2, "font-size": letter }, NAMES[index]);
}

function drawing({ picture, size: [width, height], marks, lines, captions }, large) {
  // A fit may reach past its image's edge.
  const [[left, right], [top, bottom]] = [width, height].map((end, axis) => {
    const reach = marks.flatMap((mark) => [mark[axis + 1] - mark[3], mark[axis + 1] + mark[3]]);
    return [Math.max(-end, Math.min(0, ...reach)), Math.min(2 * end, Math.max(end, ...reach))];
  });
  const svg = shape(null, "svg", { class: "frame", viewBox: `${left} ${top} ${right - left} ${bottom - top}` });
  const letter = (captions.length ? height * 1.3 : Math.max(width, height)) / (large ? 48 : 24);
  shape(svg, "image", { href: picture, width, height });
  captions.forEach((caption, place) => {
    shape(svg, "text", { x: place * height + letter / 2, y: 1.2 * letter, "font-size": letter }, caption);
  });
  const overlay = shape(svg, "g", { class: "overlay" });
  for (const line of lines) drawLine(overlay, line);
  for (const mark of marks) drawMark(overlay, mark, letter);
  return svg;
}

function details(fit) {
  return [
    fit.status === "failed" && fit.view?.picture && "nothing found",
    fit.object > 1 && `object ${fit.object}`,
    fit.doubtful && `${fit.doubtful} of ${NAMES.length} doubtful`,
    fit.spread && `radius ${fit.spread.toFixed(1)}%`,
    fit.mirrored && "mirrored",
  ].filter(Boolean).join(" · ");
}

function figure(fit, large) {
  const drawn = fit.view?.picture;
  const made = element("figure", drawn ? "drawn" : "");
  const caption = element("figcaption", "");
  caption.append(element("span", "name", fit.name), element("span", `status ${fit.status}`, fit.status), details(fit));
  made.append(drawn ? drawing(fit.view, large) : element("p", "frame", fit.view?.problem ?? "No picture kept."), caption);
  return made;
}

function enlarge(position) {
  if (!state.matches[position]) return;
  state.enlarged = position;
  byId("enlarged").replaceChildren(figure(state.matches[position], true));
  if (!byId("closer").open) byId("closer").showModal();
}

function showPage(page) {
  state.page = page;
  const first = page * PAGE, total = state.matches.length, last = Math.min(first + PAGE, total);
  byId("fits").replaceChildren(...state.matches.slice(first, last).map((fit, place) => Object.assign(figure(fit, false), {
    tabIndex: 0,
    onclick: () => enlarge(first + place),
    onkeydown: (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      enlarge(first + place);
    },
  })));
  const [from, to, of] = [first + 1, last, total].map((count) => count.toLocaleString("en"));
  byId("range").textContent = total ? `${from}–${to} of ${of}` : "no matches";
  byId("earlier").disabled = page === 0;
  byId("later").disabled = last === total;
  scrollTo(0, 0);
}

function filter() {
  const sought = searchable(byId("search").value.trim());
  state.matches = FITS.filter((fit) => (!state.status || fit.status === state.status) && fit.key.includes(sought));
  for (const button of byId("filters").children) button.setAttribute("aria-pressed", button.value === state.status);
  showPage(0);
}

for (const button of byId("filters").children) {
  button.onclick = () => {
    state.status = button.value;
    filter();
  };
}
byId("search").oninput = filter;
byId("earlier").onclick = () => showPage(state.page - 1);
byId("later").onclick = () => showPage(state.page + 1);
byId("closer").onclick = (event) => event.target === byId("closer") && byId("closer").close();
document.onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && byId("closer").open) enlarge(state.enlarged + step);
};
filter();
