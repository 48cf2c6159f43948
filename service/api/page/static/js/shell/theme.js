// Light or dark: the system's choice, until the button overrides it for this browser.

const STORAGE_KEY = "urlsift.theme";

export function setUpTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const current = () => localStorage.getItem(STORAGE_KEY) ?? (system.matches ? "dark" : "light");
  const other = () => (current() === "dark" ? "light" : "dark");

  function apply() {
    document.documentElement.dataset.theme = current();
    button.textContent = other() === "dark" ? "Dark theme" : "Light theme";
  }

  button.addEventListener("click", () => {
    localStorage.setItem(STORAGE_KEY, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
