const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const choices = all(".filter select");

function filter() {
  const chosen = new URLSearchParams(location.search);
  for (const choice of choices) {
    choice.value = chosen.get(choice.name) ?? "";
    if (choice.selectedIndex < 0) choice.value = "";
  }
  for (const finding of all(".finding")) {
    finding.hidden = choices.some(({ name, value }) => value && !JSON.parse(finding.dataset[name]).includes(value));
  }
  for (const group of all(".group")) group.hidden = !group.querySelector(".finding:not([hidden])");
  for (const output of all(".filter output")) {
    output.value = `${all(".finding:not([hidden])").length} of ${all(".finding").length} findings`;
  }
}

// The address holds the filter, so that it outlasts a reload and the way back from a file.
function choose(values) {
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  history.replaceState(null, "", address);
  filter();
}

function reveal(id) {
  const target = document.getElementById(id);
  document.querySelector(".gone").hidden = !id || target !== null;
  if (id && !target) scrollTo(0, 0);
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) choose({});
  const group = target.closest(".group");
  target.open = group.open = true;
  target.querySelector("summary").focus();
  // The headline of a group's first finding stands above it, as that of the group.
  (target === group.querySelector(".finding") ? group : target).scrollIntoView();
}

// The run's folder may have been moved, as a CI system's artifact is.
function placeFolders() {
  for (const word of location.protocol === "file:" ? all("[data-folder]") : []) {
    const path = decodeURIComponent(new URL(word.dataset.folder, location).pathname);
    word.textContent = /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  }
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  button.textContent = await Promise.resolve()
    .then(() => navigator.clipboard.writeText(text.textContent))
    .then(() => "Copied", () => "Selected");
}

for (const element of all(".filter, .copyable button")) element.hidden = false;
for (const choice of choices) {
  choice.addEventListener("change", () => choose(Object.fromEntries(choices.map(({ name, value }) => [name, value]))));
}
for (const button of all(".copyable button")) button.addEventListener("click", () => copy(button));
for (const cell of all(".map a")) {
  cell.addEventListener("click", () => {
    choose({ op: cell.dataset.op });
    if (cell.hash === location.hash) setTimeout(reveal, 0, cell.hash.slice(1));
  });
}
addEventListener("hashchange", () => reveal(location.hash.slice(1)));
addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  const open = document.activeElement.closest("details[open]");
  if (!open) return choose({});
  open.open = false;
  open.querySelector("summary").focus();
});
addEventListener("popstate", filter);
addEventListener("pageshow", filter);
placeFolders();
filter();
// The browser scrolls to the anchor itself while it loads.
addEventListener("load", () => reveal(location.hash.slice(1)));
