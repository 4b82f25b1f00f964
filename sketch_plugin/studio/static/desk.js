// What both pages share: the canvas and its tools, the tray, and files in and out.

import { request, send } from "./api.js";
import { Pad } from "./pad.js";
import { Sketchbook } from "./sketchbook.js";
import { toPath } from "./strokes.js";
import { $, copyOf, counted, dismiss, notify, saveAs } from "./widgets.js";

function showPicture(image, url) {
  if (url) image.src = url;
  image.hidden = !url;
}

export class Desk {
  /** Where a sketch from a file goes on the canvas. A page may know better. */
  place = async (sketch) => sketch;

  constructor(page, limits) {
    this.limits = limits;
    this.book = new Sketchbook(page);
    this.pad = new Pad((sketch) => this.book.replace(sketch));
    this.#connectTools();
    this.#acceptFiles();
    this.onChange(() => this.#show());
  }

  /** Calls the listener now, and whenever a sketch changes or another is chosen. */
  onChange(listener) {
    this.book.addEventListener("change", listener);
    listener();
  }

  showShadow(url) {
    showPicture($("#shadow"), url);
  }

  trace(url) {
    showPicture($("#tracing"), url);
    $("#stop-tracing").hidden = !url;
    $(".paper").scrollIntoView({ block: "nearest" });
  }

  #connectTools() {
    const { book, pad } = this;
    const tools = [$("#pen"), $("#eraser")];
    for (const tool of tools) {
      tool.onclick = () => {
        for (const other of tools) other.ariaPressed = other === tool;
        pad.tool = tool.id;
        pad.show();
      };
    }
    $("#undo").onclick = () => book.undo();
    $("#redo").onclick = () => book.redo();
    $("#clear").onclick = () => book.replace([]);
    $("#add").onclick = () => book.add([[]]);
    $("#stop-tracing").onclick = () => this.trace(null);
    $("#show-shadow").onclick = ({ currentTarget: button }) => {
      button.ariaPressed = !$("#shadow").classList.toggle("off");
    };
    $("#save").onclick = async () => {
      const reply = await send("svg", { sketch: book.current });
      saveAs(`sketch-${book.index + 1}.svg`, await reply.blob());
    };
  }

  #show() {
    const { book } = this;
    this.pad.show(book.current);
    $("#undo").disabled = !book.canUndo;
    $("#redo").disabled = !book.canRedo;
    $("#clear").disabled = $("#save").disabled = !book.current.length;
    $("#add").disabled = !book.current.length || !this.#room();
    this.#showTray();
  }

  #showTray() {
    const { book } = this;
    const tray = $("#tray");
    while (tray.children.length > book.sketches.length) tray.lastChild.remove();
    book.sketches.forEach((sketch, index) => {
      const item = tray.children[index] ?? tray.appendChild(copyOf("#tray-item"));
      if (item.sketch !== sketch) $("path", item).setAttribute("d", toPath((item.sketch = sketch)));
      Object.assign($(".thumbnail", item), {
        ariaLabel: `Sketch ${index + 1}`,
        ariaCurrent: index === book.index,
        onclick: () => book.select(index),
      });
      Object.assign($(".remove", item), {
        hidden: index !== book.index || book.sketches.length === 1,
        onclick: () => book.removeCurrent(),
      });
    });
    // Not scrollIntoView, which would also move the page under the pen.
    tray.scrollLeft = tray.children[book.index].offsetLeft - tray.clientWidth / 2;
  }

  #room() {
    return this.limits.mostSketches - this.book.drawn.length;
  }

  #acceptFiles() {
    const chooser = $("#files");
    $("#open").onclick = () => chooser.click();
    chooser.onchange = () => {
      this.#open([...chooser.files]);
      chooser.value = "";
    };
    document.ondragover = (event) => event.preventDefault();
    document.ondrop = (event) => {
      event.preventDefault();
      this.#open([...event.dataTransfer.files]);
    };
    document.onpaste = ({ clipboardData }) => {
      // Drawing programs copy vector art as text.
      const text = clipboardData.getData("text");
      this.#open(text.includes("<svg") ? [new File([text], "pasted.svg")] : [...clipboardData.files]);
    };
  }

  /** One bad file does not keep the others out. */
  async #open(files) {
    if (!files.length) return notify("That holds no file. Drop or paste a picture, an SVG, a zip or an ndjson file.");
    dismiss();
    $(".tray").ariaBusy = true;
    const faults = [];
    for (const file of files) await this.#read(file).catch((error) => faults.push(error.message));
    $(".tray").ariaBusy = false;
    if (faults.length) notify(faults.join("\n"));
  }

  async #read(file) {
    const { uploadBytes, mostSketches } = this.limits;
    if (file.size > uploadBytes) throw new Error(`${file.name}: is over the limit of ${uploadBytes / 1e6} MB`);
    const body = await file.arrayBuffer().catch(() => {
      throw new Error(`${file.name}: cannot be read; if it is a folder, drop its files or a zip of it`);
    });
    const reply = await request(`read?${new URLSearchParams({ name: file.name })}`, { method: "POST", body });
    const { sketches, count } = await reply.json();
    const taken = (await Promise.all(sketches.map(this.place))).slice(0, this.#room());
    if (taken.length) this.book.add(taken);
    if (taken.length < count) {
      const left = counted(count - taken.length, "sketch", "sketches");
      throw new Error(`${file.name}: ${left} left out, as the tray holds ${mostSketches}`);
    }
  }
}
