// The style sheet filters by area and effect. This adds the filter by text, and opens what matches.
const box = document.querySelector(".filters input");
if (box) {
  const items = [...document.querySelectorAll(".item")];
  const texts = items.map((item) => item.textContent.toLowerCase());
  const sections = [...document.querySelectorAll(".causes .section")];
  const openAtFirst = sections.map((section) => section.open);
  box.hidden = false;
  box.parentElement.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    const has = (text) => words.every((word) => text.includes(word));
    const inRemedy = (item) => has(item.closest(".entry")?.querySelector(".do")?.textContent.toLowerCase() ?? "");
    items.forEach((item, at) => { item.hidden = !has(texts[at]) && !inRemedy(item); });
    const filtered = [...box.parentElement.children].some((control) => control.value);
    sections.forEach((section, at) => { section.open = filtered || openAtFirst[at]; });
  });
}
