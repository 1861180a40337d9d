import { checkLength } from "./actions.js";
import { drawButtons, listenToCommands } from "./commands.js";
import { $ } from "./dom.js";
import { drawImages, drawLandmarks, drawSpecimens, openImage } from "./lists.js";
import { drawOverlay } from "./overlay.js";
import { drawMagnifier, drawPicture, setLevels, settleLevels } from "./picture.js";
import { listenToPointer, pressed } from "./pointer.js";
import { drawChart, drawWords } from "./progress.js";
import { drawReference } from "./reference.js";
import { state, update, watch } from "./state.js";
import { go, poll } from "./sync.js";
import { listenToHistory } from "./trail.js";

watch(drawPicture, drawOverlay, drawMagnifier, drawWords, drawChart, drawButtons);
watch(drawImages, drawSpecimens, drawLandmarks, drawReference);

listenToPointer();
listenToCommands();
listenToHistory(openImage);
$("[name=distance]").addEventListener("input", checkLength);
new ResizeObserver(() => update()).observe($("#stage"));
$("#filter").addEventListener("input", () => update());
$("#levels").addEventListener("input", () => setLevels($("#black").valueAsNumber, $("#white").valueAsNumber));
$("#levels").addEventListener("change", settleLevels);
// After a slider was dragged, the arrows must move the landmark again and not the slider.
$("#levels").addEventListener("pointerup", () => setTimeout(() => $("#stage").focus()));
addEventListener("beforeunload", (event) => (state.unsaved || state.drag) && event.preventDefault());

$("#stage").focus();
await go("open", { rescan: true });
poll(() => pressed() || state.drag || state.stroke.length);
