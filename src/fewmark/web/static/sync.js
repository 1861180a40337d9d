// Keeping the page and the server in step.

import { call, inTurn, queued, Refusal } from "./api.js";
import { toast } from "./dom.js";
import { glide } from "./overlay.js";
import { loadPicture } from "./picture.js";
import { bounds, isAccepted, isUnreviewed, names, nextMark, selected, state, update } from "./state.js";
import { remember } from "./trail.js";
import { showSpecimens } from "./viewport.js";

const POLL_MS = 600;
const EAGER_POLL_MS = 120;
const GLANCE_MS = 400;
const stamps = new Map(); // per image, what the server held when it last answered this tab
let listed = null;

function receive({ sheet, status }) {
  stamps.set(sheet.name, sheet.stamp);
  receiveStatus(status);
  const arrived = sheet.name !== state.sheet?.name;
  // Later edits are already drawn, and an answer that lacks them would make them flicker.
  if (!arrived && state.unsaved) return;
  if (!arrived) glide(state.sheet, sheet);
  const specimen = arrived ? 0 : Math.min(state.specimen, sheet.specimens.length - 1);
  // The selection goes by name, since adding or renaming a landmark may change their order.
  const [landmark, latest] = [state.landmark, state.latest].map((at) => sheet.names.indexOf(state.sheet?.names[at]));
  // It was selected only as the next to click, and a proposal has now placed it.
  const proposed = landmark >= 0 && selected().kind === "unplaced" && sheet.specimens[specimen][landmark].point && sheet.state !== "review";
  const leapt = !arrived && sheet.state === "proposed" && isElsewhere(sheet, state.sheet);
  update({ sheet, specimen, landmark: proposed ? -1 : landmark, latest });
  if (arrived) arrive(sheet);
  if (leapt) reframe(sheet);
  if (!sheet.names.length && state.tool !== "outline") update({ tool: "add" });
}

/** Whether a newer model has found the specimen in quite another place. */
function isElsewhere(sheet, before) {
  const [now, then] = [sheet, before].map(({ specimens }) => specimens.flat().map((mark) => mark.point).filter(Boolean));
  if (!now.length || !then.length) return false;
  const [box, old] = [bounds(now, 0), bounds(then, 0)];
  return box.some((edge, side) => Math.abs(edge - old[side]) > 0.15 * Math.max(old[2] - old[0], old[3] - old[1]));
}

function reframe(sheet) {
  showSpecimens();
  update({ unseen: true });
  letSee(sheet);
}

const letSee = ({ name }) => setTimeout(() => state.sheet.name === name && update({ unseen: false }), GLANCE_MS);

/** Only a landmark that waits for the user is selected, so that a stray key or click can change no other. */
function arrive(sheet) {
  const defining = sheet.state === "draft" && !state.status.reference;
  const waits = sheet.state === "review" ? isUnreviewed : (mark) => mark.kind === "unplaced";
  update({ tool: defining ? "add" : "move", chain: [], stroke: [], ruler: [], drag: null, renaming: false, crosshair: false });
  update({ landmark: nextMark(waits, -1), latest: -1, unseen: state.leaving });
  remember(sheet.name);
  loadPicture(sheet).then(() => letSee(sheet));
}

function receiveStatus(status) {
  if (state.status?.locating && !status.locating) toast(status.located);
  update({ status });
  if (status.listing === listed) return;
  listed = status.listing;
  call("images").then((images) => update({ images }), () => (listed = null));
}

export function report(error) {
  if (!(error instanceof Refusal)) throw error;
  toast(error.message);
}

/** Ask for an image: `open`, `step` or `locate-rest`. */
export const go = (path, body = {}) => inTurn(async () => receive(await call(path, body))).catch(report);

/** `undo` or `redo`, and say what it was. */
export const travel = (way) =>
  inTurn(async () => {
    const what = state.status[way];
    receive(await call(way, {}));
    toast(way === "undo" ? `Undone: ${what}. Y redoes it.` : `Redone: ${what}.`);
  }).catch(report);

/** Save a change to the open image. Resolves to whether it is on disk. */
export function edit(action, details = {}) {
  const { name, stamp: shown } = state.sheet;
  // Accepting vouches for what was on the screen, even if a newer proposal is on its way.
  const vouched = action === "accept" && !state.unsaved ? shown : null;
  const touchy = isAccepted() && !["accept", "skip", "set_scale", "rename_landmark"].includes(action);
  update({ unsaved: state.unsaved + 1 });
  return inTurn(async () => {
    const before = state.status.version;
    const send = call("edit", { action, name, stamp: vouched ?? stamps.get(name), ...details });
    const answer = await send.catch(report).finally(() => update({ unsaved: state.unsaved - 1 }));
    update({ failed: !answer });
    receive(answer ?? (await call("open", { name })));
    if (answer && touchy && answer.status.version !== before) toast(`Changed accepted work: ${answer.status.undo}. Z undoes it.`);
    return Boolean(answer);
  }).catch(report);
}

export const target = (landmark = state.landmark) => ({ specimen: state.specimen, landmark: names()[landmark] });

let previewing = false;

/** While a landmark is held, move the others with it. One request is in flight at a time. */
export async function preview() {
  if (previewing || !state.drag) return;
  const { drag, sheet, specimen } = state;
  previewing = true;
  const marks = await call("refit", { name: sheet.name, ...target(drag.landmark), point: drag.point }).catch(() => null);
  previewing = false;
  if (marks && state.drag && state.sheet === sheet) sheet.specimens[specimen] = marks;
  update();
  if (state.drag !== drag) preview();
}

/** Follow the training, and edits made in other tabs. */
export async function poll(busy) {
  const idle = () => !queued() && !busy() && !state.renaming && !document.querySelector("dialog[open]");
  if (!document.hidden && idle()) {
    const status = await call("status").catch(() => null);
    if (status && idle()) {
      receiveStatus(status);
      if (status.version !== state.sheet?.version) await go("open", { name: state.sheet?.name });
    }
  }
  setTimeout(poll, state.status?.searching ? EAGER_POLL_MS : POLL_MS, busy);
}
