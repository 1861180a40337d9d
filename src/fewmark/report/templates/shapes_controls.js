// Sliders, buttons and dragging.

const sliders = [...document.querySelectorAll(".slider")].map((row) => ({
  input: row.querySelector("input"), output: row.querySelector("output"), play: row.querySelector("button"),
}));
const pressed = (button) => button?.getAttribute("aria-pressed") === "true";
const stale = new Set();
let playStart = 0, lastFrame = 0, frameAsked = false;

// However many events arrive, each panel is drawn once a frame.
function redraw(...panels) {
  panels.forEach((panel) => stale.add(panel));
  if (!frameAsked) requestAnimationFrame(frame);
  frameAsked = true;
}

function frame(now) {
  const playing = sliders.findIndex(({ play }) => pressed(play)), turning = pressed(byId("turn"));
  frameAsked = false;
  if (playing >= 0) setWeight(playing, 3 * Math.sin((now - playStart) / 600));
  if (turning) turnBoth(Math.min(now - lastFrame, 100) / 1500, 0);
  lastFrame = now;
  stale.forEach((panel) => panel());
  stale.clear();
}

function setWeight(mode, weight) {
  state.weights[mode] = sliders[mode].input.value = weight;
  sliders[mode].output.value = `${weight.toFixed(1)} SD`;
  redraw(drawMode);
}

function stopPlaying() {
  sliders.forEach(({ play }) => play.setAttribute("aria-pressed", false));
}

function pick(row) {
  stopPlaying();
  state.picked = row;
  sliders.forEach((_, mode) => setWeight(mode, row === null ? 0 : data.scores[mode][row] / data.deviations[mode]));
  byId("picked").textContent = row === null ? "" : describe(row);
  redraw(drawScores, drawCloud);
}

function turnBoth(sideways, upward) {
  turnView(0, sideways);
  turnView(1, upward);
  redraw(drawMode, drawCloud);
}

function toggle(button, changed) {
  button?.addEventListener("click", () => {
    const on = !pressed(button);
    changed(on);
    button.setAttribute("aria-pressed", on);
  });
}

function onArrows(element, moved) {
  element.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    moved(...step);
  });
}

function choice(select, labels, first, changed) {
  select.append(...labels.map((label, index) => new Option(label, index, false, index === first)));
  select.hidden = labels.length < 2;
  select.addEventListener("change", () => {
    changed(+select.value);
    redraw(drawScores, drawCloud, drawLegend);
  });
}

sliders.forEach(({ input, play }, mode) => {
  input.addEventListener("input", () => {
    play.setAttribute("aria-pressed", false);
    setWeight(mode, +input.value);
  });
  toggle(play, (on) => {
    if (on) pick(null);
    playStart = performance.now();
  });
});
["across", "upward"].forEach((id, axis) =>
  choice(byId(id), sliders.map((_, mode) => `PC${mode + 1}`), state.axes[axis], (mode) => (state.axes[axis] = mode)));
choice(byId("colouring"), data.colourings.map(({ title }) => `By ${title}`), 0, (index) => (state.colouring = index));
toggle(byId("turn"), () => redraw());
toggle(byId("flip"), () => {
  state.turn[1] = state.turn[1].map((value) => -value);
  redraw(drawMode, drawCloud);
});
toggle(byId("names"), (on) => {
  state.names = on;
  redraw(drawCloud);
});
byId("reset").addEventListener("click", () => pick(null));
byId("scores").addEventListener("click", (event) => pick(specimenAt(event)));
byId("scores").addEventListener("pointermove", (event) => showTip(specimenAt(event)));
for (const type of ["pointerleave", "blur"]) byId("scores").addEventListener(type, () => showTip(null));
addEventListener("scroll", () => showTip(null));
onArrows(byId("scores"), (sideways, upward) => {
  pick(specimenBeside(upward ? 1 : 0, sideways + upward));
  showTip(state.picked);
});
data.names.forEach((name) => byId("specimens").append(new Option(name)));
byId("find").addEventListener("input", ({ target }) => {
  pick(specimenNamed(target.value));
  if (state.picked === null && target.value.trim()) byId("picked").textContent = "No specimen has that name.";
});
for (const button of document.querySelectorAll("#suspects button")) {
  button.addEventListener("click", () => {
    pick(+button.dataset.row);
    byId("picked").scrollIntoView({ block: "nearest" });
  });
}

for (const canvas of solid ? [byId("mode"), byId("cloud")] : []) {
  canvas.className = "turns";
  canvas.tabIndex = 0;
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) turnBoth(event.movementX / 120, -event.movementY / 120);
  });
  onArrows(canvas, (sideways, upward) => turnBoth(sideways / 10, upward / 10));
}

// After Back, a browser may restore the controls' old values, and the view would not follow them.
addEventListener("pageshow", () => setTimeout(() => {
  state.weights.forEach((weight, mode) => setWeight(mode, weight));
  [byId("across").value, byId("upward").value, byId("colouring").value] = [...state.axes, state.colouring];
}));
addEventListener("resize", () => redraw(drawScores, drawMode, drawCloud));
drawLegend();
pick(null);
if (data.outward) {
  setWeight(0, 2); // the mean alone has no displacement to show
  for (const end of document.querySelectorAll(".reach")) end.textContent = +(colourReach * data.size).toPrecision(2);
}
