// The choice between light and dark. It follows the system until someone chooses.

import { icon } from "../lib/dom.js";

const THEMES = ["auto", "light", "dark"];

function setTheme(theme) {
  localStorage.theme = theme;
  document.documentElement.dataset.theme = theme;
  const button = document.querySelector("#theme");
  button.replaceChildren(icon("M12 3a9 9 0 1 0 9 9 7 7 0 0 1-9-9z"), `Theme: ${theme}`);
  button.onclick = () => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length]);
}

export function applyChosenTheme() {
  setTheme(THEMES.includes(localStorage.theme) ? localStorage.theme : "auto");
}
