// Small parts of the page. Text only ever enters it as text.

export const $ = (selector, parent = document) => parent.querySelector(selector);
export const copyOf = (template) => $(template).content.firstElementChild.cloneNode(true);
export const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** Writes only a change, since a screen reader announces every write to a status. */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function notify(message) {
  $("#notice").hidden = false;
  say($("#notice p"), message);
}

/** Takes that message away, or else any. */
export function dismiss(message = $("#notice p").textContent) {
  if (message !== $("#notice p").textContent) return;
  $("#notice").hidden = true;
  say($("#notice p"), "");
}

$("#notice button").onclick = () => dismiss();

export function saveAs(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export class Slider {
  constructor(parent, label, { min = 0, max = 1, step = 0.05, value, hint = "" }, onInput) {
    const element = parent.appendChild(copyOf("#slider"));
    element.title = hint;
    $("span", element).textContent = label;
    this.output = $("output", element);
    this.input = Object.assign($("input", element), { min, max, step, ariaLabel: label });
    this.value = this.initial = value;
    this.input.oninput = () => {
      this.value = this.input.valueAsNumber;
      onInput();
    };
  }

  get value() {
    return this.input.valueAsNumber;
  }

  set value(value) {
    this.input.value = value;
    this.output.value = value.toFixed(2).replace("-", "−");
  }
}

/** Fills a grid with pictures. Its buttons stay the same ones, so that none loses the focus. */
export function showSamples(grid, pictures, onPick) {
  pictures.forEach((picture, index) => {
    if (!grid.children[index]) {
      const button = grid.appendChild(document.createElement("button"));
      button.title = "Trace over this";
      const image = button.appendChild(new Image());
      image.alt = `Trace over sample ${index + 1}`;
      button.onclick = () => onPick(image.src);
    }
    grid.children[index].firstChild.src = picture;
  });
}
