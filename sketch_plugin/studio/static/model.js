// The model page: the best matches after each stroke. Tuning is in tuning.js.

import { get, latestOnly, pause, post } from "./api.js";
import { Tuner } from "./tuning.js";
import { $, notify, say, showSamples } from "./widgets.js";

const POLL_MS = { building: 500, built: 3000 };

function verdict({ poor, mirrored, pictures }) {
  if (poor) return "No whole shape is like this yet. These come nearest.";
  if (mirrored) return "The model's nearest shapes face the other way.";
  return pictures.length ? "Pick a sample to trace over it." : "";
}

function bankStatus({ ready, total, studying }) {
  const [have, want] = [ready, total].map((count) => count.toLocaleString("en"));
  if (ready === total) return `of ${want}`;
  if (studying) return ready ? `of a first ${have}; still studying the model…` : "Studying the model…";
  return ready ? `Still sampling: ${have} of ${want} so far` : "Making the first samples…";
}

export async function open(desk) {
  let model = await get("model");
  const tuner = new Tuner(desk, model);

  const showMatches = latestOnly($("#matches"), async () => {
    const sketch = desk.book.current;
    const matches = await post("model/matches", { sketch });
    showSamples($("#matches"), matches.pictures, (picture) => desk.trace(picture));
    desk.showShadow(matches.shadow);
    say($("#matches-title"), sketch.length ? "Best matches" : "Samples");
    say($("#verdict"), verdict(matches));
  });
  desk.onChange(showMatches);

  // This also notices a restart, after which the model may be another.
  for (;;) {
    say($("#subject"), `${model.name}, ${model.resolution} px`);
    say($("#bank"), model.error ?? bankStatus(model));
    await pause(model.ready < model.total ? POLL_MS.building : POLL_MS.built);
    try {
      const before = model;
      model = await get("model");
      tuner.forgetUnless(model.started);
      if (model.started !== before.started || model.ready !== before.ready) showMatches();
    } catch (error) {
      notify(error.message);
    }
  }
}
