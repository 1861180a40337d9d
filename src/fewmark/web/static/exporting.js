// The export dialog, which says what it will write before it does.

import { call, inTurn, request } from "./api.js";
import { $, ask, html } from "./dom.js";
import { state } from "./state.js";
import { report } from "./sync.js";

const form = $("#export-dialog form").elements;
const choice = () => ({ format: form.format.value, predictions: form.predictions.checked });
let ticked = null; // what the user last chose about predictions

async function describe() {
  form.download.disabled = true;
  const asked = JSON.stringify(choice());
  const summary = await inTurn(() => call("export-summary", JSON.parse(asked))).catch(report);
  if (!summary || asked !== JSON.stringify(choice())) return;
  const { written, left_out: leftOut, warnings } = summary;
  const lists = { written: written.length ? written : ["Nothing yet"], "left-out": leftOut.length ? leftOut : ["Nothing"], warnings };
  for (const [id, lines] of Object.entries(lists)) $(`#${id}`).replaceChildren(...lines.map((line) => html("li", {}, line)));
  form.download.disabled = !written.length;
}

form.format.addEventListener("change", describe);
form.predictions.addEventListener("change", () => describe((ticked = form.predictions.checked)));

export async function download() {
  const { formats, file, predictions } = state.status;
  const last = form.format.value;
  form.format.replaceChildren(...formats.map(([ending, title]) => new Option(`${title} (${ending})`, ending, false, ending === last)));
  form.predictions.checked = ticked ?? predictions > 0;
  $("#kept").textContent = `The accepted images are always in ${file}.`;
  describe();
  const response = (await ask("#export-dialog")) && (await request("export", choice()).catch(report));
  if (!response) return;
  const href = URL.createObjectURL(await response.blob());
  html("a", { href, download: decodeURIComponent(response.headers.get("X-File-Name")) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
