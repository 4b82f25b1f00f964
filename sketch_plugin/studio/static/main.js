// Sets up the desk that both pages share, then the page that the address asks for.

import { get } from "./api.js";
import { Desk } from "./desk.js";
import { $, notify } from "./widgets.js";

addEventListener("unhandledrejection", ({ reason }) => notify(reason.message));

function followTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const otherTheme = () => (root.dataset.theme === "dark" ? "light" : "dark");
  const show = () => {
    root.dataset.theme = localStorage.theme ?? systemTheme();
    $("#theme").textContent = otherTheme();
  };
  $("#theme").onclick = () => {
    if (otherTheme() === systemTheme()) delete localStorage.theme;
    else localStorage.theme = otherTheme();
    show();
  };
  system.onchange = show;
  show();
}

/** A shortcut presses the button that names it, so it works exactly when the button does. */
function pressShortcut(event) {
  let key = event.key.toLowerCase();
  if (event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z" && key !== "y")) return;
  if (key === "z" && event.shiftKey) key = "y";
  const button = $(`[data-key="${CSS.escape(key)}"]`);
  if (!button || button.closest("[hidden]")) return;
  event.preventDefault();
  button.click();
}

async function start() {
  const studio = await get("studio");
  const asked = new URLSearchParams(location.search).get("page");
  const page = studio.pages.includes(asked) ? asked : studio.pages[0];
  $("#pages").hidden = studio.pages.length === 1;
  $(`#pages [href$=${page}]`).ariaCurrent = "page";
  $("main").append($(`#${page}-page`).content);
  const { open } = await import(`./${page}.js`);
  await open(new Desk(page, studio));
}

followTheme();
addEventListener("keydown", pressShortcut);
start();
