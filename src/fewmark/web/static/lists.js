// The lists of images, specimens and landmarks.

import { rename, select, settle } from "./actions.js";
import { $, html, whenChanged } from "./dom.js";
import { inner, itemOf, items, marks, names, outlineOf, state, titleOf, update } from "./state.js";
import { go } from "./sync.js";

const MOST_ROWS = 300;
const REMARKS = { check: "check", failed: "not found", draft: "unfinished", review: "review", skipped: "skipped", suspect: "look again", unreadable: "unreadable", doubtful: "check", missing: "missing", placed: "placed" };

function row(kind, content, current, onclick, remark = REMARKS[kind] ?? "") {
  return html("li", { class: kind, "aria-current": current, onclick }, content, html("small", {}, remark));
}

function fillList(list, rows) {
  list.replaceChildren(...rows);
  list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}

export function openImage(name) {
  settle();
  $("#stage").focus();
  go("open", { name });
}

let listed = {};

export function drawImages() {
  const now = { images: state.images, open: state.sheet.name, wanted: $("#filter").value.trim().toLowerCase() };
  if (Object.keys(now).every((key) => now[key] === listed[key])) return;
  listed = now;
  const matches = now.images.filter(([name, kind, reason]) => `${name} ${REMARKS[kind] ?? kind} ${reason}`.toLowerCase().includes(now.wanted));
  const first = Math.max(0, matches.findIndex(([name]) => name === now.open) - MOST_ROWS / 2);
  const rows = matches
    .slice(first, first + MOST_ROWS)
    .map(([name, kind, reason]) => row(kind, html("span", { title: name }, name), name === now.open, () => openImage(name), reason || undefined));
  const unlisted = matches.length - rows.length;
  fillList($("#images"), unlisted ? [...rows, html("li", {}, html("small", {}, `${unlisted} more: type to find them`))] : rows);
}

export const drawSpecimens = whenChanged(
  () => [state.sheet.specimens.length, state.specimen],
  () => {
    const button = (_, at) => html("button", { "aria-pressed": at === state.specimen, onclick: () => choose(at) }, String(at + 1));
    $("#specimens").replaceChildren(...state.sheet.specimens.map(button));
  },
);

function choose(specimen) {
  $("#stage").focus();
  select(state.landmark, specimen);
}

/** Enter keeps the name, Tab keeps it and goes on to the next, Escape drops it. */
function nameField(landmark) {
  let open = true;
  const field = html("input", { value: names()[landmark], "aria-label": "Name of the landmark", maxlength: 100 });
  const close = (keep, next) => {
    if (!open) return;
    open = false;
    if (keep) rename(landmark, field.value.trim());
    const following = items().find((other) => other > landmark && !outlineOf(other));
    const more = next && following !== undefined;
    update({ renaming: more, landmark: more ? following : state.landmark });
    if (more) drawLandmarks();
    else $("#stage").focus();
  };
  field.onblur = () => close(true, false);
  field.onkeydown = (event) => {
    if (!["Enter", "Tab", "Escape"].includes(event.key) || event.isComposing) return;
    event.preventDefault();
    event.stopPropagation();
    close(event.key !== "Escape", event.key === "Tab");
  };
  return field;
}

/** The field comes at once, so that the next key typed is a letter of the name and not a command. */
export function startRenaming() {
  update({ renaming: true });
  drawLandmarks();
}

function landmarkRow(landmark) {
  const [current, outline] = [landmark === itemOf(state.landmark), outlineOf(landmark)];
  const kinds = (outline ? inner(outline) : [landmark]).map((at) => marks()[at].kind);
  const kind = ["doubtful", "predicted"].find((worst) => kinds.includes(worst)) ?? kinds[0];
  if (current && state.renaming) return row(kind, nameField(landmark), true, null);
  const click = (event) => (current && event.detail > 1 && !outline ? startRenaming() : select(landmark));
  const title = outline ? `${titleOf(landmark)}, ${outline.indices.length} points` : titleOf(landmark);
  return row(kind, html("span", {}, title), current, click);
}

export const drawLandmarks = whenChanged(
  () => (state.renaming ? [state.landmark] : [state.landmark, names(), marks().map((mark) => mark.kind)]),
  () => {
    fillList($("#landmarks"), items().map(landmarkRow));
    $("#landmarks input")?.focus();
    $("#landmarks input")?.select();
    const doubts = marks().filter((mark) => mark.kind === "doubtful").length;
    $("#doubts").textContent = doubts ? `${doubts} of ${names().length} to check` : names().length || "";
  },
);
