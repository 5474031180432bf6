const words = new Intl.Collator("en", { numeric: true });
function sort(table, column, sign) {
  const heading = table.tHead.rows[0].cells[column];
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const numeric = column > 0 && !heading.classList.contains("text");
  const rows = Array.from(table.tBodies[0].rows, (row) => {
    const text = row.cells[column].textContent.trim();
    const value = parseFloat(text.replace(/[,<]/g, ""));
    return { row, text, value, blank: numeric ? isNaN(value) : text === "" || text === "n/a" };
  });
  const order = (a, b) => (numeric ? a.value - b.value : words.compare(a.text, b.text));
  rows.sort((a, b) => a.blank - b.blank || sign * order(a, b) || 0);
  table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
}

// The sorts are kept in the browser's history, so that they are there again after Back.
const sorts = history.state ?? {};
const remember = () => history.replaceState(sorts, "");
addEventListener("hashchange", remember);
document.querySelectorAll("table").forEach((table, place) => {
  if (sorts[place]?.column < table.tHead.rows[0].cells.length) {
    sort(table, sorts[place].column, sorts[place].sign);
  }
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => {
      const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      sorts[place] = { column: heading.cellIndex, sign };
      sort(table, heading.cellIndex, sign);
      remember();
    });
  }
});

for (const filter of document.querySelectorAll("input[type=search]")) {
  filter.addEventListener("input", () => {
    const wanted = filter.value.toLowerCase().split(/\s+/);
    for (const row of filter.nextElementSibling.querySelectorAll("tbody tr")) {
      const text = Array.from(row.cells, (cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !wanted.every((word) => text.includes(word));
    }
  });
}

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    // Where the browser refuses the clipboard, the text is left selected.
    getSelection().selectAllChildren(button.nextElementSibling);
    await navigator.clipboard.writeText(button.nextElementSibling.innerText);
    button.textContent = "Copied";
  });
}

const cut = new ResizeObserver((boxes) => {
  for (const { target } of boxes) {
    requestAnimationFrame(() => target.classList.toggle("cut", target.scrollWidth > target.clientWidth + 1));
  }
});
document.querySelectorAll(".scrolls").forEach((box) => cut.observe(box));
