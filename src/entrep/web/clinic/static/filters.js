// The filters above a list of frames.
import { dateInput, field, options } from "./controls.js";
import { state } from "./state.js";
import { h } from "./view.js";
import { capital, conceptName, regionName, t } from "./words.js";

// The filters hold what is typed. A date whose year is still being typed does not count yet.
export function usable(filters = {}) {
  const isUsable = ([name, value]) => value.trim() && !(["since", "until"].includes(name) && value < "1900");
  return Object.fromEntries(Object.entries(filters).filter(isUsable));
}

// `change` gets the filter's name and value, and whether more typing may follow.
export function filterBar(filters, change) {
  const { recordable, findings, devices } = state.library;
  const props = (name, typing) => ({
    id: `filter-${name}`, value: filters[name] ?? "", class: { set: filters[name] }, oninput: ({ target }) => change(name, target.value, typing),
  });
  const choice = (name, pairs) => h("select", props(name, false), options([["", t("Any")], ...pairs]));
  const named = (ids, name) => ids.map((id) => [id, capital(name(id))]);
  return h("div.filters", { role: "group", "aria-label": t("Filters") },
    field(t("Patient"), h("input", { ...props("patient", true), type: "search", placeholder: t("ID"), autocomplete: "off" })),
    field(t("From"), dateInput(props("since", true))),
    field(t("To"), dateInput(props("until", true))),
    field(t("Region"), choice("region", named(recordable.map((region) => region.id), regionName))),
    field(t("Type"), choice("type", named(["normal", "abnormal"], conceptName))),
    field(t("Finding"), choice("finding", named(findings, conceptName).sort((a, b) => a[1].localeCompare(b[1])))),
    field(t("Device"), choice("device", devices.map((device) => [device, device]))));
}
