// The filter form. Its choices stay in the address, so Back and bookmarks keep them.

import { api, attempt, byId, element, spoken } from "./common.js";

const form = byId("filters");

/** Fill the menus. `changed` runs at each change. */
export async function setUpFilters(changed, ...moreLabels) {
  const choices = await api("choices");
  const menus = {
    label: [...choices.labels, ...moreLabels],
    camera: choices.cameras,
    section: choices.sections,
  };
  const wanted = new URLSearchParams(location.search);
  for (const [name, known] of Object.entries(menus)) {
    // One that the address asks for stays, or all leaves would pass for that kind.
    const values = [...new Set([...known, wanted.get(name)])].filter(Boolean);
    const text = name === "label" ? spoken : String;
    const menu = form.elements[name];
    menu.append(...values.map((value) => element("option", { value }, text(value))));
    menu.parentElement.hidden = !values.length;
  }
  for (const field of form.elements) {
    if (field.type === "checkbox") field.checked = wanted.has(field.name);
    else field.value = wanted.get(field.name) ?? "";
  }
  form.addEventListener("change", () => {
    history.replaceState(null, "", `?${new URLSearchParams(chosen())}`);
    summarize();
    attempt(changed);
  });
  summarize();
}

/** A button that gives some fields these values, or clears them again. */
export function offerShortcut(button, values) {
  const fields = Object.entries(values).map(([name, value]) => [form.elements[name], value]);
  const isOn = () => fields.every(([field, value]) => field.value === value);
  const show = () => (button.ariaPressed = String(isOn()));
  button.onclick = () => {
    const clear = isOn();
    for (const [field, value] of fields) field.value = clear ? "" : value;
    form.dispatchEvent(new Event("change"));
  };
  form.addEventListener("change", show);
  show();
}

/** As the API takes them. Days are the phone's, since a device's clock is often set to UTC. */
export function filters() {
  const { from, to, ...rest } = Object.fromEntries(chosen());
  return { ...rest, since: from && midnight(from, 0), until: to && midnight(to, 1) };
}

const chosen = () => [...new FormData(form)].filter(([, value]) => value);

function midnight(day, daysLater) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toISOString();
}

function summarize() {
  const words = chosen().map(([name, value]) => {
    if (name === "reviewed") return name;
    if (name === "reason") return value.replace(",", " or ");
    return name === "label" ? spoken(value) : `${name} ${value}`;
  });
  byId("filter-words").textContent = words.length ? `Filter: ${words.join(", ")}` : "Filter";
}
