// One table of commands drives the keys, the buttons and the help.

import * as act from "./actions.js";
import { $, ask, html, toast } from "./dom.js";
import { download } from "./exporting.js";
import { startRenaming } from "./lists.js";
import { toggleContrast } from "./picture.js";
import { pressed } from "./pointer.js";
import { isUnreviewed, itemOf, items, marks, names, nextMark, outlineOf, placing, selected, state, update } from "./state.js";
import { edit, go, target, travel } from "./sync.js";
import { endStroke } from "./tracing.js";
import { turn } from "./trail.js";
import { showSpecimens, showWhole, toScreen, zoomBy } from "./viewport.js";

const TYPING_MS = 300;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const visible = () => Boolean(state.picture?.pyramid);
const any = () => visible() && names().length > 0;
const chosen = () => visible() && Boolean(selected());
const begun = () => state.chain.length + state.stroke.length + state.ruler.length > 0;
const stepImage = (by) => go("step", { name: state.sheet.name, by });
const toggle = (key) => ({ run: () => update({ [key]: !state[key] }), on: () => state[key] });
const tool = (name, when = visible) => ({ run: () => act.useTool(name), on: () => state.tool === name, when });

function step(by) {
  const [all, at] = [items(), items().indexOf(itemOf(state.landmark))];
  act.select(all.at(at < 0 ? Math.min(by, 0) : (at + by) % all.length));
}

function nextDoubtful() {
  const landmark = nextMark((mark) => mark.kind === "doubtful");
  if (landmark >= 0) act.select(landmark);
}

function zoom(factor) {
  const focus = state.crosshair ? state.cursor : (marks()[state.latest] ?? selected())?.point;
  zoomBy(factor, focus ? toScreen(focus) : undefined);
}

function enter() {
  if (state.chain.length) act.endChain(false);
  else if (state.stroke.length) endStroke(state.stroke, false);
  else act.accept();
}

function space() {
  if (state.tool === "join" && selected()) act.join(state.landmark);
  else if (state.crosshair) act.put(state.cursor);
  else if (placing()) act.showCrosshair();
}

/** Within a curve, an outline or a measurement that is half made, only its last click or stroke is taken back. */
function undo() {
  if (!begun()) return travel("undo");
  const { chain, stroke, ruler, lifts } = state;
  update({ chain: chain.slice(0, -1), ruler: ruler.slice(0, -1), stroke: stroke.slice(0, lifts.findLast((count) => count < stroke.length) ?? 0) });
}

function escape() {
  if (begun()) act.useTool(state.tool);
  else if (state.tool === "move") act.select(-1);
  else act.useTool("move");
}

const COMMANDS = {
  accept: { keys: ["Enter"], does: "Accept the image, or end a curve", run: enter, when: () => begun() || (any() && !state.unseen) },
  skip: { keys: ["S"], does: "Leave this image out", run: act.skip, when: () => !state.unseen },
  undo: { keys: ["Z", "Ctrl+Z"], does: "Undo", run: undo, when: () => state.status.undo || state.unsaved || begun() },
  redo: { keys: ["Y", "Ctrl+Y"], does: "Redo", run: () => travel("redo"), when: () => state.status.redo },
  previousImage: { keys: ["PageUp"], does: "Back to the image before", run: () => turn(-1, stepImage) },
  nextImage: { keys: ["PageDown"], does: "Forward, or on through the list", run: () => turn(1, stepImage) },
  nextLandmark: { keys: ["J"], does: "Next landmark", run: () => step(1), when: any, repeats: true },
  previousLandmark: { keys: ["K"], does: "Previous landmark", run: () => step(-1), when: any, repeats: true },
  doubtful: { keys: ["D"], does: "Next doubtful landmark", run: nextDoubtful, when: any },
  nudge: { keys: ["Arrows"], does: "Move the landmark or crosshair (Shift: faster)" },
  space: { keys: ["Space"], does: "Show the crosshair, or click at it", run: space, when: visible },
  missing: { keys: ["M"], does: "Mark the landmark missing, or restore it", run: act.toggleMissing, when: chosen },
  rename: { keys: ["F2", "T"], does: "Rename the landmark", run: startRenaming, when: () => chosen() && !outlineOf() },
  removeLandmark: { keys: ["Delete"], does: "Delete the landmark from every image", run: act.removeLandmark, when: chosen },
  unjoin: { keys: ["U"], does: "Remove the curves through the landmark", run: () => edit("unjoin", { landmark: target().landmark }), when: chosen },
  addSpecimen: { keys: ["N"], does: "Add another specimen", run: act.addSpecimen, when: any },
  nextSpecimen: { keys: ["O"], does: "Next specimen", run: () => act.select(state.landmark, (state.specimen + 1) % state.sheet.specimens.length) },
  removeSpecimen: { keys: ["X"], does: "Remove this specimen", run: act.removeSpecimen, when: () => any() && (state.sheet.specimens.length > 1 || !marks().every(isUnreviewed)) },
  propose: { keys: ["P"], does: "Propose the unreviewed points again", run: () => edit("propose_again"), when: () => any() && state.status.model && state.sheet.specimens.flat().some(isUnreviewed) },
  move: { keys: ["V"], does: "Move landmarks and bend outlines", ...tool("move") },
  escape: { keys: ["Escape"], does: "Drop what is half made, or the selection", run: escape },
  add: { keys: ["A"], does: "Add new landmarks", ...tool("add") },
  outline: { keys: ["W"], does: "Trace an outline", ...tool("outline") },
  snap: { keys: ["Q"], does: "Draw outlines to the edge nearby", ...toggle("snap") },
  join: { keys: ["C"], does: "Join landmarks into a curve", ...tool("join", any) },
  ruler: { keys: ["R"], does: "Set the scale from a ruler", ...tool("ruler") },
  zoomIn: { keys: ["+", "="], does: "Zoom in on the landmark or crosshair", run: () => zoom(1.4), repeats: true },
  zoomOut: { keys: ["-"], does: "Zoom out", run: () => zoom(1 / 1.4), repeats: true },
  frame: { keys: ["F"], does: "Fit the specimens to the window", run: showSpecimens },
  whole: { keys: ["0"], does: "Show the whole image", run: showWhole },
  magnifier: { keys: ["G"], does: "Keep the magnifier on", ...toggle("magnifier") },
  contrast: { keys: ["B"], does: "Stretch the contrast of what is in view", run: toggleContrast, on: () => state.levels[0] > 0 || state.levels[1] < 1 },
  bare: { keys: ["H"], does: "Hide or show the landmarks", ...toggle("bare") },
  names: { keys: ["I"], does: "Hide or show their names", ...toggle("names") },
  locateRest: { keys: ["L"], does: "Locate all the rest", run: () => go("locate-rest", { name: state.sheet.name }), when: () => state.status.model && state.status.done < state.status.total && !state.status.locating },
  export: { keys: ["E"], does: "Export", run: download, when: () => names().length > 0 },
  help: { keys: ["?"], does: "This list", run: () => ask("#help-dialog") },
};

const enabled = (command) => Boolean(state.sheet) && (!command.when || Boolean(command.when()));

function run(command) {
  if (pressed() || state.leaving || !state.sheet) return;
  act.settle();
  if (enabled(command)) command.run();
}

function keyOf(event) {
  const key = event.key === " " ? "Space" : event.key.length === 1 ? event.key.toUpperCase() : event.key;
  if (key === "Z" && event.shiftKey) return "Y";
  return (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + key;
}

let word = "";
let lastTyped = -Infinity;

/** Three different letters in a rush are a word that was meant as a name. Going through landmarks is not. */
function isWord(key, time) {
  if (time - lastTyped > TYPING_MS) word = "";
  if (/^[A-Z]$/.test(key) && !"JKD".includes(key)) word += key;
  else if (key !== "Enter") word = "";
  lastTyped = time;
  return new Set(word).size > 2;
}

function keyDown(event) {
  const key = keyOf(event);
  const typing = event.target.matches("input:not([type=range]), select") || $("dialog[open]");
  const taken = event.target.matches("button") ? ["Enter", "Space"].includes(key) : event.target.matches("input") && key in ARROWS;
  if (typing || taken || event.altKey) return;
  if (isWord(key, event.timeStamp)) return toast("Letters are commands here. To name a landmark, select it and press T first.");
  const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(key));
  if (command || key in ARROWS) event.preventDefault();
  if (key in ARROWS && visible() && !pressed() && !state.leaving) act.nudge(...ARROWS[key].map((way) => way * (event.shiftKey ? 10 : 1)));
  else if (command && (command.repeats || !event.repeat)) run(command);
}

const buttons = () => [...document.querySelectorAll("[data-command]")].map((button) => [button, COMMANDS[button.dataset.command]]);

export function listenToCommands() {
  addEventListener("keydown", keyDown);
  for (const [button, command] of buttons()) {
    button.title = `${command.does} (${command.keys[0]})`;
    button.addEventListener("click", (event) => {
      // After a click with the pointer, Enter must accept and not press this button again.
      if (event.detail) $("#stage").focus();
      run(command);
    });
  }
  const row = ({ keys, does }) => html("div", {}, html("dt", {}, ...keys.map((key) => html("kbd", {}, key))), html("dd", {}, does));
  $("#keys").append(...Object.values(COMMANDS).map(row));
}

export function drawButtons() {
  for (const [button, command] of buttons()) {
    button.disabled = !enabled(command);
    if (command.on) button.setAttribute("aria-pressed", command.on());
  }
  for (const way of ["undo", "redo"]) $(`[data-command=${way}]`).title = `${COMMANDS[way].does} ${state.status[way] ?? ""} (${COMMANDS[way].keys[0]})`;
}
