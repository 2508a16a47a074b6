const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const choices = all(".filter select");

function filter() {
  for (const finding of all(".finding")) {
    finding.hidden = choices.some((choice) => choice.value && choice.value !== finding.dataset[choice.name]);
  }
  for (const group of all(".group")) group.hidden = !group.querySelector(".finding:not([hidden])");
  for (const output of all(".filter output")) {
    output.value = `${all(".finding:not([hidden])").length} of ${all(".finding").length} findings`;
  }
}

function choose(values) {
  for (const choice of choices) choice.value = values[choice.name] ?? "";
  filter();
}

function reveal(id) {
  const target = document.getElementById(id);
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) choose({});
  target.open = target.closest(".group").open = true;
  target.querySelector("summary").focus();
  target.scrollIntoView();
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  button.textContent = await Promise.resolve()
    .then(() => navigator.clipboard.writeText(text.textContent))
    .then(() => "Copied", () => "Selected");
}

for (const element of all(".filter, .copyable button")) element.hidden = false;
for (const choice of choices) choice.addEventListener("change", filter);
for (const button of all(".copyable button")) button.addEventListener("click", () => copy(button));
for (const cell of all(".map a")) {
  cell.addEventListener("click", () => {
    choose({ op: cell.dataset.op });
    reveal(cell.hash.slice(1));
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
filter();
reveal(location.hash.slice(1));
