// Each list of rows or blocks is one stop for Tab. The arrows move within it, and Enter or Space acts as a click.
const lists = "tbody, .column, .listing, .arena, .timeline, .uses";

function choosable(element, choose) {
  element.classList.add("choosable");
  element.tabIndex = -1;
  element.addEventListener("click", event => {
    // A drag that selects text is no click, and a button inside has a meaning of its own.
    if ((!event.isTrusted || getSelection().isCollapsed) && !event.target.closest("button")) choose();
  });
  return element;
}

const itemsOf = list => [...list.querySelectorAll(".choosable:not([hidden])")];

function placeTabStops(root) {
  for (const list of [root, ...root.querySelectorAll(lists)].filter(element => element.matches(lists))) {
    const items = itemsOf(list),
      having = selector => items.find(item => item.matches(selector));
    const stop = having(":focus") ?? having(".open") ?? having(".selected") ?? items[0];
    for (const item of items) item.tabIndex = item === stop ? 0 : -1;
  }
}

function neighbourOf(item, items, key) {
  const page = 10,
    at = items.indexOf(item);
  const steps = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, PageDown: page, PageUp: -page };
  const place = { Home: 0, End: items.length }[key] ?? at + steps[key];
  return items[Math.max(0, Math.min(place, items.length - 1))];
}

addEventListener("keydown", event => {
  const { target, key } = event,
    isTab = target.role === "tab";
  if (event.altKey || event.ctrlKey || event.metaKey || (!isTab && !target.matches?.(".choosable"))) return;
  if (!isTab && (key === "Enter" || key === " ")) {
    event.preventDefault();
    return target.click();
  }
  const list = isTab ? target.parentElement : target.closest(lists);
  // Left and right still scroll a list that runs downwards.
  if (/Left|Right/.test(key) && !list.matches("#tabs, .arena, .timeline")) return;
  const next = neighbourOf(target, isTab ? [...list.children] : itemsOf(list), key);
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (isTab) next.click();
  else placeTabStops(list);
});
