// One table of commands drives the keys, the buttons and the help.

import * as act from "./actions.js";
import { $, ask, html } from "./dom.js";
import { startRenaming } from "./lists.js";
import { toggleContrast } from "./picture.js";
import { pressed } from "./pointer.js";
import { marks, names, nextMark, selected, state, update } from "./state.js";
import { edit, go, target } from "./sync.js";
import { showSpecimens, showWhole, toScreen, zoomBy } from "./viewport.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const visible = () => Boolean(state.picture?.pyramid);
const any = () => visible() && names().length > 0;
const step = (by) => act.select((state.landmark + by + names().length) % names().length);
const turn = (by) => go("step", { name: state.sheet.name, by });
const zoom = (factor) => zoomBy(factor, selected()?.point ? toScreen(selected().point) : undefined);
const toggle = (key) => ({ run: () => update({ [key]: !state[key] }), on: () => state[key] });
const tool = (name, when = visible) => ({ run: () => act.useTool(name), on: () => state.tool === name, when });

function enter() {
  if (state.chain.length) act.endChain(false);
  else act.accept();
}

function space() {
  if (state.tool === "join") act.join(state.landmark);
  else if (state.crosshair) act.put(state.cursor);
}

const COMMANDS = {
  accept: { keys: ["Enter"], does: "Accept, and go to the most useful image", run: enter, when: any },
  skip: { keys: ["S"], does: "Skip this image", run: () => act.leave("skip") },
  undo: { keys: ["Z", "Ctrl+Z"], does: "Undo", run: () => go("undo"), when: () => state.status.can_undo || state.unsaved },
  redo: { keys: ["Y", "Ctrl+Y"], does: "Redo", run: () => go("redo"), when: () => state.status.can_redo },
  previousImage: { keys: ["PageUp"], does: "Previous image in the list", run: () => turn(-1) },
  nextImage: { keys: ["PageDown"], does: "Next image in the list", run: () => turn(1) },
  nextLandmark: { keys: ["J"], does: "Next landmark", run: () => step(1), when: any, repeats: true },
  previousLandmark: { keys: ["K"], does: "Previous landmark", run: () => step(-1), when: any, repeats: true },
  doubtful: { keys: ["D"], does: "Next doubtful landmark", run: () => act.select(nextMark((mark) => mark.kind === "doubtful")), when: any },
  nudge: { keys: ["Arrows"], does: "Move the landmark or crosshair (Shift: faster)" },
  space: { keys: ["Space"], does: "Click at the crosshair, or join this landmark", run: space, when: visible },
  missing: { keys: ["M"], does: "Mark the landmark missing", run: act.markMissing, when: any },
  rename: { keys: ["F2", "T"], does: "Rename the landmark", run: startRenaming, when: any },
  removeLandmark: { keys: ["Delete"], does: "Delete the landmark from every image", run: act.removeLandmark, when: any },
  unjoin: { keys: ["U"], does: "Remove the curves through the landmark", run: () => edit("unjoin", { landmark: target().landmark }), when: any },
  addSpecimen: { keys: ["N"], does: "Add another specimen", run: act.addSpecimen, when: any },
  nextSpecimen: { keys: ["O"], does: "Next specimen", run: () => act.select(state.landmark, (state.specimen + 1) % state.sheet.specimens.length) },
  removeSpecimen: { keys: ["X"], does: "Remove this specimen", run: () => edit("remove_specimen", { specimen: state.specimen }), when: () => any() && marks().some((mark) => mark.kind !== "unplaced" || state.specimen) },
  propose: { keys: ["P"], does: "Propose the unreviewed points again", run: () => edit("propose_again"), when: () => any() && state.status.model && state.sheet.state !== "done" },
  move: { keys: ["V", "Escape"], does: "Move landmarks", ...tool("move") },
  add: { keys: ["A"], does: "Add new landmarks", ...tool("add") },
  join: { keys: ["C"], does: "Join landmarks into a curve", ...tool("join", any) },
  ruler: { keys: ["R"], does: "Set the scale from a ruler", ...tool("ruler", any) },
  zoomIn: { keys: ["+", "="], does: "Zoom in on the landmark", run: () => zoom(1.4), repeats: true },
  zoomOut: { keys: ["-"], does: "Zoom out", run: () => zoom(1 / 1.4), repeats: true },
  frame: { keys: ["F"], does: "Fit the specimens to the window", run: showSpecimens },
  whole: { keys: ["0"], does: "Show the whole image", run: showWhole },
  magnifier: { keys: ["G"], does: "Keep the magnifier on", ...toggle("magnifier") },
  contrast: { keys: ["B"], does: "Stretch the contrast of what is in view", run: toggleContrast, on: () => state.levels[0] > 0 || state.levels[1] < 1 },
  bare: { keys: ["H"], does: "Hide or show the landmarks", ...toggle("bare") },
  names: { keys: ["I"], does: "Hide or show their names", ...toggle("names") },
  locateRest: { keys: ["L"], does: "Locate all the rest", run: () => go("locate-rest", { name: state.sheet.name }), when: () => state.status.model && state.status.done < state.status.total && !state.status.locating },
  export: { keys: ["E"], does: "Export", run: act.download, when: () => names().length > 0 },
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

function keyDown(event) {
  const key = keyOf(event);
  const typing = event.target.matches("input:not([type=range]), select") || $("dialog[open]");
  const taken = event.target.matches("button") ? ["Enter", "Space"].includes(key) : event.target.matches("input") && key in ARROWS;
  if (typing || taken || event.altKey) return;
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
}
