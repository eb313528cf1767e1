// The choice between the light theme and the dark one. Until it is made, the system's holds.
import { h } from "./dom.js";
import { save, saved } from "./saved.js";

export function applyTheme() {
  if (saved("theme")) document.documentElement.dataset.theme = saved("theme");
}

function toggle() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  save("theme", (saved("theme") ?? system) === "dark" ? "light" : "dark");
  applyTheme();
}

export function themeButton() {
  const title = "Switch between light and dark";
  return h("button.theme", { onclick: toggle, title, "aria-label": title },
    h("svg", { viewBox: "0 0 16 16" },
      h("circle", { cx: 8, cy: 8, r: 6.5 }), h("path", { d: "M8 1.5a6.5 6.5 0 0 1 0 13Z" })));
}
