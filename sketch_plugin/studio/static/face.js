// The face page: a photo after each stroke, and a slider for each component.

import { get, latestOnly, post, send } from "./api.js";
import { $, Slider, notify, saveAs, say, showSamples } from "./widgets.js";

/** Outlines on the canvas the part of the drawing that a slider governs. */
function showWindow([left, top, side] = []) {
  $("#window").hidden = !side;
  const [x, y, width] = [left, top, side].map((share) => `${100 * share}%`);
  Object.assign($("#window").style, { left: x, top: y, width, height: width });
}

export async function open(desk) {
  const model = await get("face");
  say($("#subject"), `${model.name}, ${model.resolution} px`);

  const sliders = new Map();
  const sitting = () => ({
    sketch: desk.book.current,
    sliders: Object.fromEntries([...sliders].map(([name, slider]) => [name, slider.value])),
  });
  const showPhoto = latestOnly($("#photo"), async () => {
    const { photo, shadow } = await post("face/preview", sitting());
    showSamples($("#photo"), [photo], (picture) => desk.trace(picture));
    desk.showShadow(shadow);
  });

  const all = new Slider($("#components"), "All", { value: model.slider }, () => {
    for (const slider of sliders.values()) slider.value = all.value;
    showPhoto();
  });
  for (const name of ["left-eye", "right-eye", "nose", "mouth", "remainder"]) {
    const label = name[0].toUpperCase() + name.slice(1).replace("-", " ");
    const slider = new Slider($("#components"), label, { value: model.slider }, () => {
      all.value = [...sliders.values()].reduce((sum, each) => sum + each.value, 0) / sliders.size;
      showPhoto();
    });
    slider.input.onpointerenter = slider.input.onfocus = () => showWindow(model.windows[name]);
    slider.input.onpointerleave = slider.input.onblur = () => showWindow();
    sliders.set(name, slider);
  }

  $("#save-photo").onclick = async () => {
    saveAs(`face-${desk.book.index + 1}.png`, await (await send("face/photo", sitting())).blob());
  };
  desk.place = async (sketch) => (await post("face/placed", { sketch })) ?? sketch;
  $("#align").onclick = async () => {
    const sketch = desk.book.current;
    const placed = await desk.place(sketch);
    if (placed === sketch) notify("The drawing is in place already, or its eyes and mouth were not found.");
    else if (sketch === desk.book.current) desk.book.replace(placed);
  };
  desk.onChange(() => ($("#align").disabled = !desk.book.current.length));
  desk.onChange(showPhoto);
}
