// Keeping the page and the server in step.

import { call, inTurn, queued, Refusal } from "./api.js";
import { toast } from "./dom.js";
import { glide } from "./overlay.js";
import { loadPicture } from "./picture.js";
import { nextMark, selected, state, update } from "./state.js";

const POLL_MS = 600;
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
  update({ sheet, specimen, landmark: Math.max(0, Math.min(state.landmark, sheet.names.length - 1)) });
  if (arrived) arrive(sheet);
  if (!sheet.names.length) update({ tool: "add" });
}

function arrive(sheet) {
  const defining = sheet.state === "draft" && !state.status.reference;
  update({ tool: defining ? "add" : "move", chain: [], ruler: [], drag: null, renaming: false, crosshair: false });
  update({ landmark: Math.max(0, nextMark((mark) => ["unplaced", "doubtful"].includes(mark.kind), -1)) });
  loadPicture(sheet);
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

/** Ask for an image: `open`, `step`, `undo` or `redo`. */
export const go = (path, body = {}) => inTurn(async () => receive(await call(path, body))).catch(report);

/** Save a change to the open image. Resolves to whether it is on disk. */
export function edit(action, details = {}) {
  const { name, stamp: shown } = state.sheet;
  // Accepting vouches for what was on the screen, even if a newer proposal is on its way.
  const vouched = action === "accept" && !state.unsaved ? shown : null;
  update({ unsaved: state.unsaved + 1 });
  return inTurn(async () => {
    const send = call("edit", { action, name, stamp: vouched ?? stamps.get(name), ...details });
    const answer = await send.catch(report).finally(() => update({ unsaved: state.unsaved - 1 }));
    update({ failed: !answer });
    receive(answer ?? (await call("open", { name })));
    return Boolean(answer);
  }).catch(report);
}

export const target = () => ({ specimen: state.specimen, landmark: state.sheet.names[state.landmark] });

let previewing = false;

/** While a landmark is held, move the others with it. One request is in flight at a time. */
export async function preview() {
  if (previewing || !state.drag || !selected()) return;
  const { drag: point, sheet, specimen } = state;
  previewing = true;
  const marks = await call("refit", { name: sheet.name, ...target(), point }).catch(() => null);
  previewing = false;
  if (marks && state.drag && state.sheet === sheet) sheet.specimens[specimen] = marks;
  update();
  if (state.drag !== point) preview();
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
  setTimeout(poll, POLL_MS, busy);
}
