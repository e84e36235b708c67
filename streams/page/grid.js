// A table that is one stop for Tab. The arrows move within it, and Enter or Space acts as a click.

export function actAsGrid(parent) {
  parent.addEventListener("focusin", ({ target }) => {
    if (target.matches("th, td")) makeTabStop(parent, target);
  });
  parent.addEventListener("keydown", (event) => {
    const cell = event.target;
    if (!cell.matches("th, td") || event.altKey || event.metaKey) return;
    if (event.key === "Enter" || event.key === " ") cell.click();
    else if (!move(cell, event)) return;
    event.preventDefault();
  });
}

/** Runs `redraw`, after which the tab stop is where it was or, if that cell is gone, in the first. */
export function keepingTabStop(parent, redraw) {
  const stop = parent.querySelector("[tabindex='0']");
  redraw();
  makeTabStop(parent, stop?.isConnected ? stop : parent.querySelector("th"));
}

function makeTabStop(parent, cell) {
  parent.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
  cell?.setAttribute("tabindex", 0);
}

function move(cell, { key, ctrlKey }) {
  const { rows } = cell.closest("table");
  const [row, column] = [cell.parentElement.rowIndex, cell.cellIndex];
  const place = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - 10, column],
    PageDown: [row + 10, column],
    Home: [ctrlKey ? 0 : row, 0],
    End: [ctrlKey ? Infinity : row, Infinity],
  }[key];
  const nearest = (items, index) => items[Math.max(0, Math.min(index, items.length - 1))];
  if (place) nearest(nearest(rows, place[0]).cells, place[1]).focus();
  return Boolean(place);
}
