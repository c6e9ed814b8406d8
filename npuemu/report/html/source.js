// @ts-check
// The source pane: one file at a time, with one line marked.

const sourceFiles = [...byId("source").querySelectorAll("table")];
const fileTabs = sourceFiles.map((file) => button(file.dataset.file ?? "", () => showFile(file)));

/** @param {Element | null} shown */
function showFile(shown) {
  sourceFiles.forEach((file, n) => {
    file.hidden = file !== shown;
    fileTabs[n].setAttribute("aria-pressed", String(file === shown));
  });
}

/** @param {HTMLElement} line Scroll the pane, and never the page. */
function scrollToLine(line) {
  const pane = byId("source");
  showFile(line.closest("table"));
  const top = line.getBoundingClientRect().top - pane.getBoundingClientRect().top;
  if (top < 20 || top > pane.clientHeight - 20) pane.scrollTop += top - pane.clientHeight / 2;
}

/** @param {string | undefined} id */
function markLine(id) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  if (!id) return;
  byId(id).classList.add("chosen");
  scrollToLine(byId(id));
}

/** @type {(id: string) => string} */
const placeOf = (id) => `${byId(id).closest("table")?.dataset.file}:${id.split("-")[1]}`;

/** @type {(id: string | undefined, lead?: string) => HTMLElement | string} */
const quoted = (id, lead = "") =>
  id ? make("code", `${lead}${placeOf(id)}  ${byId(id).lastElementChild?.textContent?.trim().slice(0, 200)}`) : "";

/** @param {(id: string) => void} choose Called for a click on a line that ran, or on a link to any line. */
function startSource(choose) {
  byId("files").append(...fileTabs);
  byId("files").hidden = sourceFiles.length < 2;
  const first = document.querySelector("#source tr.error") ?? document.querySelector("#source .first");
  if (first instanceof HTMLElement) scrollToLine(first);
  else showFile(sourceFiles[0]);

  /** @param {Event} event */
  const follow = (event) => {
    const target = /** @type {Element} */ (event.target),
      link = target.closest("a"),
      line = target.closest("tr.ran");
    if (link) {
      event.preventDefault();
      choose(link.hash.slice(1));
      byId("bench").scrollIntoView({ block: "nearest" });
    } else if (line) choose(line.id);
  };
  document.addEventListener("click", follow);
  byId("source").addEventListener("keydown", (event) => event.key === "Enter" && follow(event));
}
