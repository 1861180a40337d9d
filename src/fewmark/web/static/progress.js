// The words and figures round the picture: what to do now, what is saved, how the model is doing.

import { $, counted, svg, whenChanged } from "./dom.js";
import { isAccepted, isUnreviewed, marks, names, outlines, selected, state, titleOf, tracing } from "./state.js";
import { view } from "./viewport.js";

const STATES = { new: "Not labelled", proposed: "Proposal", draft: "Unfinished", done: "Accepted", review: "Accepted: review", skipped: "Left out", found: "Predicted", check: "Predicted: check", failed: "Not found", unreadable: "Unreadable" };
const MOST_BARS = 40;
const LATELY = 5;

function hint() {
  const { tool, sheet, status } = state;
  if (state.picture?.problem) return "Skip this image to go on.";
  if (state.bare) return "The landmarks are hidden. H shows them again.";
  if (tool === "ruler") return `Click ${state.ruler.length ? "the other" : "one"} end of a known length.`;
  if (tool === "join") {
    return state.chain.length
      ? "Click the next landmark. The first one closes the curve; Enter leaves it open; Escape drops it."
      : "Click landmarks in order to join them. U removes the curves through the selected one.";
  }
  if (tracing() && state.stroke.length) return "Go on along the edge. End on the ring to close the outline, or on a landmark; Enter leaves it open.";
  if (tool === "outline") return "Draw or click roughly along the edge, from a landmark or from anywhere.";
  if (tracing()) return `Draw or click along ${titleOf(state.landmark).toLowerCase()}; press M if it is missing.`;
  if (tool === "add" && !names().length) return "Click each landmark on this image, or trace an outline (W). fewmark will propose them on the next.";
  if (tool === "add") return "Click to add a landmark, T to name it, C to join them into curves. Accept when all are there.";
  const why = sheet.reason;
  if (selected()?.kind === "unplaced") {
    const wait = status.training && !status.model ? "A proposal is on its way. Or click" : "Click";
    return `${why} ${wait} landmark ${names()[state.landmark]}; press M if it is missing.`;
  }
  if (selected()?.kind === "missing") return `${titleOf(state.landmark)} is marked missing. Restore (M) brings it back.`;
  if (sheet.state === "skipped") return "This image is left out of training and exports. Accept it to bring it in.";
  const remedy = outlines().length ? "Drag what is off, or trace the outline again (W)." : "Drag any landmark to its place, and the rest will follow.";
  if (sheet.lost) return `${why} ${remedy}`;
  if (sheet.notes.length) return sheet.notes[0];
  if (sheet.state === "done") return "You accepted this image. Dragging a point moves no other landmark.";
  if (sheet.state === "review") return "Check what is new since you accepted this image, then accept it again.";
  if (marks().some((mark) => mark.kind === "doubtful")) return `${why} Check the orange points (D). Drag one, and the others follow.`;
  if (outlines().length) return "Drag any point or part of an outline that is off, or hold Shift and draw that part anew. Then accept.";
  return `Drag any point that is off${marks().some(isUnreviewed) ? ", and the others follow" : ""}. Accept when all are right.`;
}

function aboutScale(scale) {
  if (!scale) return "";
  const sizes = [scale.x, scale.y].filter(Boolean).map((size) => Number(size.toPrecision(4)));
  return `${sizes.join(" × ")} ${scale.unit ?? "units"} per pixel${scale.shared ? ", shared" : ""}`;
}

function aboutPlace() {
  const place = state.drag?.point ?? state.cursor;
  return `${place ? `x ${place[0].toFixed(1)}  y ${place[1].toFixed(1)}  ·  ` : ""}${Math.round(100 * view.zoom)}%`;
}

function aboutModel({ model, training, improving, problem }) {
  if (problem) return problem;
  if (!model) return training ? "Learning…" : "Accept one image, and the model starts to learn.";
  const source = model.images ? `Learnt from ${counted(model.images, "image")}${model.slow ? ", with the network" : ""}.` : "From the model that you gave.";
  const meaning = model.error === null ? "Known after two images." : "Against your labels, in % of the specimen's diagonal.";
  return `${meaning} ${training ? "Learning…" : source}${improving && !training ? " Trying to do better…" : ""}`;
}

export function drawWords() {
  const { sheet, status, offline, unsaved, failed } = state;
  const texts = {
    title: sheet.name,
    state: STATES[sheet.state],
    scale: aboutScale(sheet.scale),
    place: aboutPlace(),
    leave: isAccepted() ? "Exclude" : "Skip",
    absent: selected()?.kind === "missing" ? "Restore" : "Missing",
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
