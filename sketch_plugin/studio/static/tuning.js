// The Tune button, and the tuned model beside its source.

import { get, latestOnly, pause, post, request } from "./api.js";
import { $, Slider, counted, dismiss, notify, saveAs, say, showSamples } from "./widgets.js";

const POLL_MS = 200;
const STRENGTH = { value: 0.5 };

export class Tuner {
  /** The tuning under way and the one on show, each as the server named it. Kept over a reload. */
  #state = JSON.parse(sessionStorage.tunings ?? "{}");
  #firstSeed = 0;
  #starting = false;

  constructor(desk, model) {
    this.desk = desk;
    this.compare = latestOnly($("#result"), () => this.#compare());
    this.strength = new Slider($("#strength"), "Strength: varied to faithful", STRENGTH, () => this.#show());
    this.strength.value = (this.#state.running ?? this.#state.done)?.strength ?? STRENGTH.value;
    this.#connectView(model.edits);
    this.#connectDownloads();
    $("#tune").onclick = () => this.#tune();
    // Cancel takes the place of Tune, and so gets the second half of a double click.
    $("#cancel").onclick = ({ detail }) => detail < 2 && post(`${this.#state.running.path}/cancel`);
    this.forgetUnless(model.started);
    desk.onChange(() => this.#show());
    this.compare();
    if (this.#state.running) this.#follow();
  }

  /** The server keeps its tunings only while it runs. */
  forgetUnless(started) {
    if (this.#state.done?.started !== started) this.#update({ done: null });
  }

  #connectView(editCount) {
    const slider = (label, settings) => new Slider($("#view"), label, settings, this.compare);
    this.blend = slider("Blend", { value: 1, hint: "From 0, the source, to 1, the tuned model" });
    this.truncation = slider("Truncation", { value: 1, hint: "Lower is more typical and less varied" });
    this.edits = Array.from({ length: editCount }, (_, component) =>
      slider(`Edit ${component}`, { min: -3, max: 3, step: 0.1, value: 0, hint: `GANSpace component ${component}` }),
    );
    $("#reset").onclick = () => {
      for (const each of [this.blend, this.truncation, ...this.edits]) each.value = each.initial;
      this.compare();
    };
    $("#reshuffle").onclick = () => {
      this.#firstSeed += $("#tuned").children.length;
      this.compare();
    };
  }

  #connectDownloads() {
    for (const what of ["model", "sketches"]) {
      $(`#download-${what}`).onclick = async () => {
        const { path, files } = this.#state.done;
        saveAs(files[what], await (await request(`${path}/${what}`)).blob());
      };
    }
    $("#copy").onclick = async () => {
      // Not navigator.clipboard, which a tablet lacks when it reaches the studio by plain HTTP.
      getSelection().selectAllChildren($("#command"));
      if (!document.execCommand("copy")) return;
      say($("#copy"), "Copied");
      await pause(1500);
      say($("#copy"), "Copy command");
    };
  }

  #update(changes) {
    sessionStorage.tunings = JSON.stringify(Object.assign(this.#state, changes));
    this.#show();
  }

  #show() {
    const { running, done } = this.#state;
    const count = this.desk.book.drawn.length;
    const hadFocus = $(".tuner > button:focus");
    $("#tune").disabled = !count;
    say($("#tune"), count ? `Tune to ${counted(count, "sketch", "sketches")}` : "Tune");
    $("#tune").hidden = $("#strength").hidden = Boolean(running);
    $("#cancel").hidden = $("#progress").hidden = !running;
    if (hadFocus?.hidden) $(".tuner > button:not([hidden])").focus({ preventScroll: true });
    $("#result").hidden = !done;
    if (!done) return;
    say($("#command"), done.command);
    const current = done.strength === this.strength.value && done.sketches === this.#fingerprint();
    say($("#outdated"), current ? `strength ${done.strength}` : "Tune again to take in your changes");
  }

  #fingerprint() {
    return this.desk.book.drawn.flat(3).reduce((hash, value) => (31 * hash + 10 * value) | 0, 0);
  }

  async #tune() {
    if (this.#starting) return; // A double click must not start two.
    this.#starting = true;
    dismiss();
    const [strength, sketches] = [this.strength.value, this.#fingerprint()];
    const starting = post("model/tunings", { sketches: this.desk.book.drawn, strength });
    const { id, ...about } = await starting.finally(() => (this.#starting = false));
    this.#update({ running: { ...about, path: `model/tunings/${id}`, strength, sketches } });
    this.#follow();
  }

  async #follow() {
    const tuning = this.#state.running;
    // A tunnel may drop for a moment while the tuning goes on.
    const ask = () =>
      get(tuning.path).catch((error) => {
        if (error.status) throw error;
        return { state: "running", message: "Waiting for the studio", percent: null };
      });
    let status;
    try {
      while ((status = await ask()).state === "running") {
        say($("#progress p"), `${status.message}…`);
        if (status.percent === null) $("progress").removeAttribute("value");
        else $("progress").value = status.percent;
        await pause(POLL_MS);
      }
    } finally {
      this.#update({ running: null });
    }
    if (status.state === "failed") notify(`Tuning failed: ${status.message}`);
    if (status.state !== "done") return;
    this.#update({ done: tuning });
    await this.compare();
    // Never from under a pen that is drawing.
    if ($("#canvas").dataset.down === "false") $("#result").scrollIntoView({ block: "nearest" });
  }

  async #compare() {
    if (!this.#state.done) return;
    const first = this.#firstSeed;
    const pictures = await post(`${this.#state.done.path}/comparison`, {
      first_seed: first,
      blend: this.blend.value,
      truncation: this.truncation.value,
      edits: this.edits.map((edit) => edit.value),
    });
    for (const side of ["source", "tuned"]) {
      showSamples($(`#${side}`), pictures[side], (picture) => this.desk.trace(picture));
    }
    say($("#seeds"), `seeds ${first}–${first + pictures.source.length - 1}`);
  }
}
