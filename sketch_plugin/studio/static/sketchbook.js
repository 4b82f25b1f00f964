// The sketches of one tab, their history, and their keeping.

import { notify } from "./widgets.js";

const UNDO_STEPS = 200;

/**
 * A tab reads its own copy, in sessionStorage, so tabs never disturb each other. A new tab has
 * none, and starts from the copy in localStorage that was written last.
 */
export class Sketchbook extends EventTarget {
  #key;
  #state;
  #past = [];
  #future = [];

  constructor(page) {
    super();
    this.#key = `sketchbook-1-${page}`;
    const saved = sessionStorage[this.#key] ?? localStorage[this.#key];
    this.#state = saved ? JSON.parse(saved) : { sketches: [[]], index: 0 };
    this.#keep(sessionStorage);
  }

  get sketches() { return this.#state.sketches; }
  get index() { return this.#state.index; }
  get current() { return this.sketches[this.index]; }
  get drawn() { return this.sketches.filter((sketch) => sketch.length); }
  get canUndo() { return this.#past.length > 0; }
  get canRedo() { return this.#future.length > 0; }

  select(index) {
    this.#become({ ...this.#state, index });
  }

  replace(sketch) {
    this.#edit(this.sketches.with(this.index, sketch), this.index);
  }

  /** They take the place of any blank sketch. */
  add(sketches) {
    this.#edit([...this.drawn, ...sketches], this.drawn.length);
  }

  removeCurrent() {
    const rest = this.sketches.toSpliced(this.index, 1);
    this.#edit(rest.length ? rest : [[]], Math.max(this.index - 1, 0));
  }

  undo() {
    this.#future.push(this.#state);
    this.#become(this.#past.pop());
  }

  redo() {
    this.#past.push(this.#state);
    this.#become(this.#future.pop());
  }

  #edit(sketches, index) {
    this.#past = [...this.#past, this.#state].slice(-UNDO_STEPS);
    this.#future = [];
    this.#become({ sketches, index });
  }

  #become(state) {
    this.#state = state;
    this.dispatchEvent(new Event("change"));
    this.#keep(sessionStorage, localStorage);
  }

  #keep(...storages) {
    const text = JSON.stringify(this.#state);
    try {
      for (const storage of storages) storage[this.#key] = text;
    } catch {
      notify("The browser has no room to keep these sketches. Save them, or remove a few, before you reload.");
    }
  }
}
