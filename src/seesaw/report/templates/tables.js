// A heading sorts its table, and a table of several rows gets a box that filters them.
const number = (text) => (/^[-+]?[\d.,]+(e[-+]?\d+)?(%| |$)/i.test(text) ? parseFloat(text.replaceAll(",", "")) : NaN);
const isBlank = (text) => text === "" || text === "-";
const words = new Intl.Collator("en", { numeric: true });

for (const table of document.querySelectorAll("table")) {
  const [head, ...rows] = table.rows;
  for (const cell of rows.length > 1 ? head.cells : []) {
    const button = document.createElement("button");
    button.append(...cell.childNodes);
    cell.append(button);
    button.onclick = () => {
      const sign = cell.ariaSort === "ascending" ? -1 : 1;
      for (const other of head.cells) other.ariaSort = null;
      cell.ariaSort = sign > 0 ? "ascending" : "descending";
      const text = (row) => row.cells[cell.cellIndex].textContent.trim();
      const order = (a, b) => isBlank(a) - isBlank(b) || sign * (number(a) - number(b) || words.compare(a, b));
      head.parentNode.append(...[...rows].sort((a, b) => order(text(a), text(b))));
    };
  }
  if (rows.length < 6) continue;
  const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Filter the rows", ariaLabel: "Filter the rows" });
  box.oninput = () => {
    const wanted = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !wanted.every((word) => text.includes(word));
    }
  };
  table.parentNode.before(box);
}
