// A page with many figures holds them compressed.
for (const image of document.querySelectorAll("img[data-packed]")) {
  const bytes = Uint8Array.from(atob(image.dataset.packed), (letter) => letter.charCodeAt(0));
  const svg = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  new Response(svg).text().then((text) => {
    image.src = "data:image/svg+xml," + encodeURIComponent(text);
  });
}

const words = new Intl.Collator("en", { numeric: true });
for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const rows = Array.from(table.tBodies[0].rows, (row) => {
      const text = row.cells[heading.cellIndex].textContent.trim();
      return { row, text, value: Number(text.replaceAll(",", "")), blank: /^–?$/.test(text) };
    });
    const order = (a, b) => (isNaN(a.value - b.value) ? words.compare(a.text, b.text) : a.value - b.value);
    rows.sort((a, b) => a.blank - b.blank || sign * order(a, b));
    table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
  });
}
