// Talking to the server.

import { state, update } from "./state.js";

export class Refusal extends Error {}

export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => null);
  // A restarted server has a new token, so it refuses this tab.
  const offline = !response || response.status === 403;
  if (offline !== state.offline) update({ offline });
  if (offline) throw new Refusal("fewmark has stopped. Run fewmark label again and open the address that it prints.");
  if (response.ok) return response;
  const reason = await response.json().catch(() => ({ error: "Something went wrong. The terminal has the details." }));
  throw new Refusal(reason.error);
}

export const call = async (path, body) => (await request(path, body)).json();

let tail = Promise.resolve();
let waiting = 0;

/** How many queued jobs have not finished. */
export const queued = () => waiting;

/** Run `job` after all those before it, so that edits reach the server in the order in which they were made. */
export function inTurn(job) {
  waiting += 1;
  const result = tail.then(job).finally(() => (waiting -= 1));
  tail = result.catch(() => {});
  return result;
}
