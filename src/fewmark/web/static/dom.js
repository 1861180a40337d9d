// Building elements. Text only ever enters as text nodes, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

let toastTimer;

export function toast(message) {
  Object.assign($("#toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), 2500 + 45 * message.length);
}

/** Show a dialog; resolves to its form's values, or to null if it was cancelled. */
export function ask(selector) {
  const dialog = $(selector);
  dialog.returnValue = "";
  dialog.querySelector("[data-close]")?.addEventListener("click", () => dialog.close(), { once: true });
  dialog.showModal();
  dialog.querySelector("input[autofocus]")?.select();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      $("#stage").focus();
      resolve(dialog.returnValue === "ok" ? Object.fromEntries(new FormData(dialog.querySelector("form"))) : null);
    };
  });
}

/** Cancel has the focus, so that an Enter typed ahead agrees to nothing. */
export async function confirmed(question, detail, verb) {
  [$("#question").textContent, $("#detail").textContent, $("#verb").textContent] = [question, detail, verb];
  return Boolean(await ask("#confirm-dialog"));
}

/** Wrap `draw` so that it runs only when what `inputs` returns has changed. */
export function whenChanged(inputs, draw) {
  let last;
  return () => {
    const now = JSON.stringify(inputs());
    if (now !== last) draw();
    last = now;
  };
}
