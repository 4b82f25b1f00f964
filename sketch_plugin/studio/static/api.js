// Talks to the server. A failure becomes an Error whose message is fit to show.

import { dismiss, notify } from "./widgets.js";

const UNREACHABLE = "The studio is not answering. Your drawing is safe; start it again to go on.";

export async function request(path, options) {
  const reply = await fetch(`api/${path}`, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  dismiss(UNREACHABLE);
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { status: reply.status });
  return reply;
}

export const send = (path, data) =>
  request(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(data),
  });

export const get = async (path) => (await request(path)).json();
export const post = async (path, data) => (await send(path, data)).json();
export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Runs `update` one call at a time. However many calls arrive meanwhile, just one follows, and
 * it reads the state as it is by then: stale requests are never sent.
 */
export function latestOnly(element, update) {
  let wanted = false;
  return async () => {
    wanted = true;
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    while (wanted) {
      wanted = false;
      await update().catch((error) => notify(error.message));
    }
    element.ariaBusy = "false";
  };
}
