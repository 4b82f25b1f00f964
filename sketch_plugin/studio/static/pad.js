// The canvas: turns a mouse, a finger, a stylus or the arrow keys into strokes.

import { SIDE, distance, erased, onPaper, smoothed, toPath, toPoint } from "./strokes.js";
import { $ } from "./widgets.js";

const RADIUS = { pen: 7, eraser: 28 };
const SHORTEST_STEP = 2;
const ERASER_END = 32; // of PointerEvent.buttons
const PALM_MS = 1000;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Pad {
  tool = "pen";
  #canvas = $("#canvas");
  #sketch = [];
  #painted = null;
  #position = [SIDE / 2, SIDE / 2];
  /** While the pen is down: what holds it, which tool it is, and the sketch and stroke so far. */
  #gesture = null;
  #stylusSeen = -Infinity;

  constructor(onChange) {
    this.onChange = onChange;
    const canvas = this.#canvas;
    canvas.onpointerdown = (event) => this.#pointerDown(event);
    canvas.onpointermove = (event) => this.#pointerMove(event);
    canvas.onpointerup = canvas.onpointercancel = (event) => this.#lift(event.pointerId);
    // Only Tab gives it the focus, or a stray Space would leave a dot.
    canvas.onmousedown = canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.onkeydown = (event) => this.#key(event);
    canvas.onblur = () => this.#lift("keyboard");
  }

  show(sketch = this.#sketch) {
    this.#sketch = sketch;
    this.#gesture = null;
    this.#paint();
  }

  #paint() {
    const { tool, sketch, stroke } = this.#gesture ?? { tool: this.tool, sketch: this.#sketch };
    if (sketch !== this.#painted) $("#ink").setAttribute("d", toPath((this.#painted = sketch)));
    $("#wet-ink").setAttribute("d", stroke ? toPath(onPaper(smoothed(stroke))) : "");
    const [cx, cy] = this.#position;
    for (const entry of Object.entries({ cx, cy, r: RADIUS[tool] })) $("#nib").setAttribute(...entry);
    Object.assign(this.#canvas.dataset, { tool, down: Boolean(this.#gesture) });
    $("#invitation").hidden = Boolean(sketch.length || stroke);
  }

  #lower(holder, tool) {
    const stroke = tool === "pen" ? [this.#position] : null;
    this.#gesture = { holder, tool, sketch: this.#sketch, stroke };
    this.#moveTo(this.#position);
    this.#paint();
  }

  #moveTo(point) {
    const gesture = this.#gesture;
    if (gesture?.tool === "eraser") {
      gesture.sketch = erased(gesture.sketch, this.#position, point, RADIUS.eraser);
    } else if (gesture && distance(gesture.stroke.at(-1), point) >= SHORTEST_STEP) {
      gesture.stroke.push(point);
    }
    this.#position = point;
  }

  #lift(holder) {
    if (this.#gesture?.holder !== holder) return;
    const { sketch, stroke } = this.#gesture;
    const result = stroke ? [...sketch, ...onPaper(smoothed(stroke))] : sketch;
    if (result === this.#sketch) this.show();
    else this.onChange(result);
  }

  #pointAt({ clientX, clientY }) {
    const box = this.#canvas.getBoundingClientRect();
    return toPoint(((clientX - box.x) / box.width) * SIDE, ((clientY - box.y) / box.height) * SIDE);
  }

  /** A touch while a stylus is near is the hand that holds it. */
  #isPalm(event) {
    if (event.pointerType === "pen") this.#stylusSeen = event.timeStamp;
    return event.pointerType === "touch" && event.timeStamp - this.#stylusSeen < PALM_MS;
  }

  #pointerDown(event) {
    const erases = event.buttons & ERASER_END;
    if (this.#isPalm(event) || (event.button !== 0 && !erases)) return;
    // A stylus takes over from a palm that landed first, whose mark is dropped.
    if (this.#gesture && event.pointerType !== "pen") return;
    document.activeElement.blur();
    this.#canvas.setPointerCapture(event.pointerId);
    this.#position = this.#pointAt(event);
    this.#lower(event.pointerId, erases ? "eraser" : this.tool);
  }

  #pointerMove(event) {
    if (this.#isPalm(event) || (this.#gesture && this.#gesture.holder !== event.pointerId)) return;
    // Browsers give the moves between two frames only to pages on loopback or HTTPS.
    const moves = event.getCoalescedEvents?.() ?? [];
    for (const move of moves.length ? moves : [event]) this.#moveTo(this.#pointAt(move));
    this.#paint();
  }

  #key(event) {
    if (event.key in ARROWS) {
      const step = event.shiftKey ? 5 : 25;
      this.#moveTo(toPoint(...this.#position.map((at, axis) => at + step * ARROWS[event.key][axis])));
      this.#paint();
    } else if (event.key !== " ") {
      return;
    } else if (!event.repeat) {
      if (this.#gesture) this.#lift("keyboard");
      else this.#lower("keyboard", this.tool);
    }
    event.preventDefault();
  }
}
