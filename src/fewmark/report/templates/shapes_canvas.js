// What the user has chosen, and the drawing that every panel shares.

const state = {
  weights: data.modes.map(() => 0), // in standard deviations
  turn: data.turn, // rows: right, up and towards the viewer
  axes: [0, Math.min(1, data.modes.length - 1)],
  colouring: 0,
  picked: null,
  names: false,
};
const INK = "#1c2428", MUTED = "#5c686e", FAINT = "#c3cbd0", ACCENT = "#0b6aa2", RED = "#b3261e", ORANGE = "#a85a00";
const byId = (id) => document.getElementById(id);
const dot = (a, b) => a.reduce((sum, value, axis) => sum + value * b[axis], 0);

// A cleared context that counts in CSS pixels.
function blank(canvas, width = canvas.clientWidth, height = canvas.clientHeight) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.lineJoin = "round";
  return { pen, width, height };
}

function strokeLines(pen, lines, colour, width = 1) {
  pen.beginPath();
  for (const line of lines) line.forEach(([x, y], step) => (step ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

// A disc, or a polygon with so many corners.
function mark(pen, [x, y], radius, colour, corners = 0) {
  pen.beginPath();
  if (!corners) pen.arc(x, y, radius, 0, 2 * Math.PI);
  for (let corner = 0; corner < corners; corner++) {
    const angle = (2 * Math.PI * corner) / corners;
    pen.lineTo(x + 1.35 * radius * Math.sin(angle), y - 1.35 * radius * Math.cos(angle));
  }
  pen.fillStyle = colour;
  pen.fill();
}

// The colour and corners of a specimen's mark.
function styleOf(row) {
  const colouring = data.colourings[state.colouring];
  return colouring.styles[colouring.members[row]];
}
