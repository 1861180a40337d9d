// Only one page of fits is in the document at a time. Users' text goes in through textContent alone.
const PAGE = 60, PANELS_ON_A_CARD = 6;
const searchable = (text) => text.normalize().toLowerCase();
const FITS = ROWS.map(([number, name, object, status, doubtful, spread, mirrored, reasons]) => (
  { name, object, status, doubtful, spread, mirrored, reasons, view: VIEWS.get(number), key: searchable(name) }
));
const byId = (id) => document.getElementById(id);
const SWITCHES = ["overlays", "radii", "names"];
const START = { status: "", search: "", page: 0, enlarged: null, overlays: true, radii: false, names: false };

// The state lives in the browser's history, and both the controls and the view are drawn from it.
let state = {}, matches = [], lens = null;

function element(tag, className, ...content) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...content.filter(Boolean));
  return made;
}

function caption(fit) {
  const details = [
    fit.object > 1 && `object ${fit.object}`,
    fit.doubtful && fit.doubtful < NAMES.length && `${fit.doubtful} of ${NAMES.length} doubtful`,
    fit.spread && `radius ${fit.spread.toFixed(1)}%`,
    fit.mirrored && "mirrored",
  ].filter(Boolean).join(" · ");
  const reasons = Object.entries(fit.reasons).map(([reason, landmarks]) => (
    element("span", "reason", landmarks && element("b", "", `${landmarks}: `), REASONS[reason] ?? reason)
  ));
  const status = element("span", `status ${fit.status}`, fit.status);
  return element("div", "", element("span", "name", fit.name), status, details, ...reasons);
}

const noPicture = (fit) => element("p", "frame", fit.view?.problem ?? "No picture, to keep this page small.");

function card(fit, position) {
  const { panels = [], whole } = fit.view ?? {}, shown = panels.slice(0, PANELS_ON_A_CARD), words = caption(fit);
  if (shown.length < panels.length) words.append(element("span", "more", `Click for all ${panels.length} views.`));
  const picture = shown.length ? drawPanels(shown, Math.min(shown.length, 3)) : noPicture(fit);
  const made = element("figure", "", picture, element("figcaption", "", words, whole && drawWhole(whole)));
  const enlarge = () => {
    history.pushState(state, "");  // so that Back closes it
    change({ enlarged: position });
  };
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    enlarge();
  };
  return Object.assign(made, { tabIndex: 0, onclick: enlarge, onkeydown });
}

// A button for each region and landmark in view, the doubtful ones first. It shows where that is.
function key(panels, picture, closeness) {
  const entries = new Map();
  for (const { label } of panels.flatMap((panel) => panel.lines).sort((a, b) => a.label - b.label)) {
    if (label) entries.set(`label${label}`, [LABELS[label], labelColour(label)]);
  }
  for (const [index, , , , doubt] of panels.flatMap((panel) => panel.marks).sort((a, b) => b[4] - a[4] || a[0] - b[0])) {
    entries.set(`mark${index}`, [NAMES[index], doubt ? "var(--doubt)" : "var(--sure)"]);
  }
  return [...entries].map(([name, [text, colour]]) => {
    const button = element("button", "", text);
    button.style.setProperty("--mark", colour);
    button.onclick = () => {
      for (const part of picture.querySelectorAll("[data-key]")) part.classList.toggle("chosen", part.dataset.key === name);
      const found = picture.querySelector(".chosen:not(.away)") ?? picture.querySelector(".chosen");
      lens.goTo(found.querySelector(".dot, .line"), closeness);
    };
    return button;
  });
}

function showEnlarged() {
  const fit = matches[state.enlarged], dialog = byId("closer");
  if (!fit) return dialog.close();
  if (!dialog.open) dialog.showModal();
  const { panels = [], whole } = fit.view ?? {}, stage = byId("stage");
  const fill = (columns) => Math.min(stage.clientWidth / columns, stage.clientHeight / Math.ceil(panels.length / columns));
  const columns = panels.reduce((best, _, place) => (fill(place + 1) > fill(best) ? place + 1 : best), 1);
  const picture = panels.length ? drawPanels(panels, columns) : noPicture(fit);
  stage.replaceChildren(picture);
  byId("about").replaceChildren(caption(fit), whole ? drawWhole(whole) : "");
  byId("key").replaceChildren(...key(panels, picture, columns > 1 ? columns : 3));
  byId("before").disabled = state.enlarged === 0;
  byId("after").disabled = state.enlarged === matches.length - 1;
  lens = panels.length ? zoomable(picture) : null;
  lens?.zoom(1);
}

function showPage() {
  const sought = searchable(state.search.trim());
  matches = FITS.filter((fit) => (!state.status || fit.status === state.status) && fit.key.includes(sought));
  const first = state.page * PAGE, total = matches.length, last = Math.min(first + PAGE, total);
  byId("fits").replaceChildren(...matches.slice(first, last).map((fit, place) => card(fit, first + place)));
  const [from, to, of] = [first + 1, last, total].map((count) => count.toLocaleString("en"));
  byId("range").textContent = total ? `${from}–${to} of ${of}` : "no matches";
  byId("earlier").disabled = state.page === 0;
  byId("later").disabled = last >= total;
  sizeAllLetters();
}

function show(wanted) {
  const before = state, changed = (...names) => names.some((name) => before[name] !== state[name]);
  state = wanted;
  byId("search").value = state.search;
  for (const name of SWITCHES) byId(name).checked = state[name];
  for (const button of byId("filters").children) button.setAttribute("aria-pressed", button.value === state.status);
  byId("hide").setAttribute("aria-pressed", !state.overlays);
  if (changed("status", "search", "page")) showPage();
  if (changed("enlarged")) showEnlarged();
}

function change(changes) {
  show({ ...state, ...changes });
  history.replaceState(state, "");
}

function turn(changes) {
  change({ page: 0, ...changes });
  scrollTo(0, Math.min(scrollY, document.querySelector("header").offsetHeight));
}

function step(by) {
  if (state.enlarged !== null && matches[state.enlarged + by]) change({ enlarged: state.enlarged + by });
}

const sizeAllLetters = () => sizeLetters([...document.querySelectorAll("svg.frame")]);
const ACTIONS = {
  before: () => step(-1),
  after: () => step(1),
  nearer: () => lens?.zoom(1.6),
  farther: () => lens?.zoom(1 / 1.6),
  hide: () => change({ overlays: !state.overlays }),
  earlier: () => turn({ page: state.page - 1 }),
  later: () => turn({ page: state.page + 1 }),
  close: () => byId("closer").close(),
};
const KEYS = { arrowleft: "before", arrowright: "after", "+": "nearer", "=": "nearer", "-": "farther", h: "hide" };

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
for (const button of byId("filters").children) button.onclick = () => turn({ status: button.value });
for (const name of SWITCHES) byId(name).onchange = () => change({ [name]: byId(name).checked });
byId("search").oninput = () => turn({ search: byId("search").value });
byId("closer").onclick = (event) => event.target === byId("closer") && ACTIONS.close();
byId("closer").onclose = () => state.enlarged !== null && history.back();
document.onkeydown = (event) => {
  if (event.target === byId("search") || event.ctrlKey || event.metaKey || event.altKey) return;
  ACTIONS[KEYS[event.key.toLowerCase()]]?.();
};
// Going back closes a picture, and leaves the switches as they are.
onpopstate = () => change({ enlarged: history.state?.enlarged ?? null });
onresize = sizeAllLetters;
byId("unpictured").hidden = VIEWS.size === FITS.length;
change({ ...START, ...history.state });
