const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const choices = all(".filter select");
const marks = all(".map a");
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const MOST_OPS = 6;

// Apply the filter in the URL's query. It is kept there so that it survives a reload and the Back button.
function filter() {
  const chosen = new URLSearchParams(location.search);
  for (const choice of choices) {
    choice.value = chosen.get(choice.name) ?? "";
    if (choice.selectedIndex < 0) choice.value = "";
  }
  const mark = marks.find(({ dataset }) => dataset.mark === chosen.get("mark"));
  const marked = mark && JSON.parse(mark.dataset.findings);
  for (const finding of all(".finding")) {
    const isChosen = choices.every(({ name, value }) => !value || JSON.parse(finding.dataset[name]).includes(value));
    finding.hidden = !isChosen || (marked !== undefined && !marked.includes(finding.id));
  }
  all(".group").forEach(summarise);
  for (const line of all(".shown")) {
    const counts = `${all(".finding:not([hidden])").length} of ${all(".finding").length} findings`;
    line.querySelector("output").value = mark ? `${counts}: ${mark.dataset.mark}` : counts;
    line.hidden = !mark && choices.every(({ value }) => !value);
  }
}

// Update a group's title and counts to cover only the findings that the filter leaves visible.
function summarise(group) {
  const findings = all(".finding", group);
  const shown = findings.filter(({ hidden }) => !hidden);
  group.hidden = !shown.length;
  if (group.hidden) return;
  all(".title", group).forEach((title, place) => {
    const isFirst = findings[place] === shown[0];
    if (isFirst && title.hidden) shown[0].open = true;
    title.hidden = !isFirst;
    findings[place].querySelector(".headline").hidden = isFirst;
  });
  const ops = [...new Set(shown.map(({ dataset }) => dataset.blamed))];
  const more = ops.length > MOST_OPS ? ` and ${ops.length - MOST_OPS} more` : "";
  const cases = shown.reduce((sum, { dataset }) => sum + Number(dataset.cases), 0);
  group.querySelector(".ops").textContent = ops.slice(0, MOST_OPS).join(", ") + more;
  group.querySelector(".counts").textContent = `${counted(shown.length, "finding")}, ${counted(cases, "case")}`;
}

function addressOf(values, hash = "") {
  const address = new URL(location);
  address.search = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  address.hash = hash;
  return address;
}

function choose(values) {
  history.replaceState(null, "", addressOf(values, location.hash));
  filter();
  // A link to a finding that is now hidden would undo the filter at the next reload.
  const target = document.getElementById(location.hash.slice(1));
  if (target?.closest("[hidden]")) history.replaceState(null, "", addressOf(values));
}

// Filter to the findings of a mark on the heat map. This adds a history entry, so that Back restores the old filter.
function follow(mark) {
  history.pushState(null, "", addressOf({ mark: mark.dataset.mark }));
  filter();
  location.replace(mark.hash);
}

// Open and scroll to the finding or group with this id, or show a notice if the page has no such id.
function reveal(id) {
  const target = document.getElementById(id);
  document.querySelector(".gone").hidden = !id || target !== null;
  if (id && !target) scrollTo(0, 0);
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) choose({});
  const group = target.closest(".group");
  target.open = group.open = true;
  target.querySelector("summary").focus();
  // The first finding's headline is the title of its group, so the group is scrolled into view.
  (target === group.querySelector(".finding:not([hidden])") ? group : target).scrollIntoView();
}

// Show hints if the heat map can scroll, since many browsers hide the scroll bar until the user scrolls.
function hintAtScrolling() {
  const map = document.querySelector(".map");
  document.querySelector(".sideways").hidden = map.scrollWidth <= map.clientWidth;
  document.querySelector(".down").hidden = map.scrollHeight <= map.clientHeight;
}

// Put absolute paths into the replay commands. The run's folder may have been moved, as a CI artifact is.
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
for (const button of all(".shown button")) button.addEventListener("click", () => choose({}));
for (const mark of marks) {
  mark.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(mark);
  });
}
addEventListener("resize", hintAtScrolling);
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
hintAtScrolling();
// The browser scrolls to the anchor itself while it loads.
addEventListener("load", () => reveal(location.hash.slice(1)));
