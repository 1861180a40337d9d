// The words and figures round the picture: what to do now, what is saved, how the model is doing.

import { $, counted, svg, whenChanged } from "./dom.js";
import { marks, names, selected, state } from "./state.js";

const STATES = { new: "Not labelled", proposed: "Proposal", draft: "Unfinished", done: "Accepted", skipped: "Skipped", found: "Predicted", check: "Predicted: check", failed: "Not found", unreadable: "Unreadable" };
const MOST_BARS = 40;
const LATELY = 5;

function hint() {
  const { tool, sheet, status } = state;
  if (state.picture?.problem) return "Skip this image to go on.";
  if (state.bare) return "The landmarks are hidden. H shows them again.";
  if (tool === "ruler") return `Click ${state.ruler.length ? "the other" : "one"} end of a known length.`;
  if (tool === "join") {
    return state.chain.length
      ? "Click the next landmark. The first one closes the curve; Enter leaves it open."
      : "Click landmarks in order to join them. U removes the curves through the selected one.";
  }
  if (tool === "add" && !names().length) return "Click each landmark on this image. fewmark will propose them on the next.";
  if (tool === "add") return "Click to add a landmark, T to name it, C to join them into curves. Accept when all are there.";
  if (selected()?.kind === "unplaced") {
    const wait = status.training && !status.model ? "A proposal is on its way. Or click" : "Click";
    return `${wait} landmark ${names()[state.landmark]}; press M if it is missing.`;
  }
  if (sheet.lost) return "The model is unsure where the specimen is. Drag any landmark to its place, and the rest will follow.";
  if (sheet.notes.length) return sheet.notes[0];
  if (sheet.state === "done") return "You accepted this image. Dragging a point moves only that point.";
  if (marks().every((mark) => !["predicted", "doubtful"].includes(mark.kind))) return "Drag any point that is off. Accept when all are right.";
  if (marks().some((mark) => mark.kind === "doubtful")) return "Check the orange points (D). Drag one, and the others follow.";
  return "Drag any point that is off, and the others follow. Accept when all are right.";
}

function aboutModel({ model, training, problem }) {
  if (problem) return problem;
  if (!model) return training ? "Learning…" : "Accept one image, and the model starts to learn.";
  const source = model.images ? `Learnt from ${counted(model.images, "image")}.` : "From the model that you gave.";
  const meaning = model.error === null ? "Known after two images." : "Against your labels, in % of the specimen's diagonal.";
  return `${meaning} ${training ? "Learning…" : source}`;
}

export function drawWords() {
  const { sheet, status, offline, unsaved, failed } = state;
  const texts = {
    title: sheet.name,
    state: STATES[sheet.state],
    scale: sheet.scale ? `${Number(sheet.scale.toPrecision(4))} ${sheet.unit ?? "units"} per pixel` : "",
    saved: offline ? "Stopped: run fewmark label again" : unsaved || state.drag ? "Saving…" : failed ? "Last change not saved" : "Saved",
    hint: hint(),
    count: `${status.done.toLocaleString("en")} of ${status.total.toLocaleString("en")}`,
    error: status.model?.error == null ? "–" : `${status.model.error.toFixed(2)}%`,
    model: aboutModel(status),
    rest: status.locating ? `${status.locating[0]} of ${status.locating[1]}…` : "Locate the rest",
  };
  for (const [id, text] of Object.entries(texts)) if ($(`#${id}`).textContent !== text) $(`#${id}`).textContent = text;
  document.title = `${sheet.name} · fewmark`;
  $("#state").className = `chip ${sheet.state}`;
  $("#saved").classList.toggle("bad", offline || (failed && !unsaved));
  $("#saved").title = status.file;
  Object.assign($("#done"), { max: status.total, value: status.done });
}

export const drawChart = whenChanged(
  () => state.status.corrections,
  () => {
    const counts = state.status.corrections.slice(-MOST_BARS);
    const [width, most] = [200 / Math.max(counts.length, 14), Math.max(...counts, 1)];
    const bar = (count, at) => {
      const height = 1.5 + (54 * count) / most;
      return svg("rect", { x: at * width, y: 56 - height, width: 0.75 * width, height }, svg("title", {}, counted(count, "correction")));
    };
    $("#chart").replaceChildren(...counts.map(bar));
    const recent = counts.slice(1).slice(-LATELY);
    $("#lately").textContent = recent.length ? (recent.reduce((sum, count) => sum + count) / recent.length).toFixed(1) : "–";
    $("#lately").title = "The mean of the last five images";
  },
);
