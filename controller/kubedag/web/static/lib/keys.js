// Shortcuts. A control names its own key in `data-key`, so a key works exactly when its control is there.

const STEPS = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };

export function listenForKeys() {
  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (document.querySelector("dialog[open]")) return;
    const isHandled = event.target.matches("input:not([type=checkbox]), textarea, select")
      ? inField(event)
      : inPage(event);
    if (isHandled) event.preventDefault();
  });
}

function inField({ key, target }) {
  if (key === "Escape") target.blur();
  return key === "ArrowDown" && target.type === "search" && stepThroughRows(1);
}

function inPage({ key, target }) {
  if (key === "j" || key === "k" || (key in STEPS && target.matches("[data-row]"))) return stepThroughRows(STEPS[key]);
  const control = [...document.querySelectorAll(`[data-key="${CSS.escape(key)}"]`)].findLast((each) =>
    each.checkVisibility(),
  );
  if (control?.matches("input")) control.select();
  else control?.click();
  return Boolean(control);
}

function stepThroughRows(step) {
  const rows = [...document.querySelectorAll("[data-row]")];
  const next = rows[rows.indexOf(document.activeElement) + step];
  next?.focus();
  return Boolean(next);
}
