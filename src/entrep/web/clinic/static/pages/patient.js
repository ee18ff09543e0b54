// One patient: a grid of visits against regions, in which any two frames can be compared.
import { get, post } from "../api.js";
import { changeTable } from "../changes.js";
import { button, dialog } from "../controls.js";
import { go, saved } from "../navigation.js";
import { patientField } from "../reassign.js";
import { guessNote, placeName } from "../regions.js";
import { askRemoval } from "../removal.js";
import { may } from "../state.js";
import { tileMaker } from "../tiles.js";
import { h } from "../view.js";
import { day, frames, t } from "../words.js";

function askMerge({ id }) {
  const values = { patient: "" };
  const body = () => [
    h("p", {}, t("For one person who has two IDs. The frames and reports of {0} go under the other ID, and so do files that come later. It can be undone.", id)),
    patientField(t("The ID that stays"), values, { required: true }),
  ];
  dialog(t("Merge {0} into another patient", id), body, t("Merge"), async () => saved(await post("/merges", { patient: id, into: values.patient })));
}

function grid({ regions, visits }) {
  const entries = visits.flatMap((visit) => regions.map((region) => visit.best[region]).filter(Boolean));
  const tile = tileMaker("cell", entries, { bare: true, ownPage: true });
  const looks = (region) => ({ class: { unused: !visits.some((visit) => visit.best[region]) } });
  const row = ({ examination, date, frames: count, best, conflicts, signed }) => h("tr", { key: examination },
    h("th", { scope: "row" }, h("a", { id: `visit-${examination}`, href: `/examinations/${examination}` }, day(date)),
      h("small", {}, frames(count)), signed && h("small.good", {}, t("Has a signed report")), conflicts > 0 && h("small.bad", {}, t("Sides conflict"))),
    regions.map((region) => h("td", looks(region), best[region] ? tile(best[region]) : h("span.quiet", {}, "–"))));
  return [
    guessNote(entries),
    h("div.scroll", {}, h("table.visit-grid.tiles", {},
      h("thead", {}, h("tr", {}, h("th", { scope: "col" }, t("Visit")), regions.map((region) => h("th", { scope: "col", ...looks(region) }, placeName(region))))),
      h("tbody", {}, visits.map(row)))),
  ];
}

function view({ details }) {
  const { patient, other_ids, changes } = details;
  return [
    h("div.row", {}, h("h1", {}, t("Patient {0}", patient.id)), h("span.spacer"),
      h("p.row", {}, button(t("All of this patient's frames"), () => go("/", { filters: { patient: patient.id } })),
        may("editor") && button(t("Merge"), () => askMerge(patient)),
        may("admin") && button(t("Remove this patient"), () => askRemoval({ patient: patient.id }, t("patient {0}", patient.id), "/patients"), ".danger"))),
    other_ids.length > 0 && h("p.quiet", {}, t("Also filed as: {0}", other_ids.join(", "))),
    details.visits.length ? [h("p.quiet", {}, t("Open a date for its examination and report. Tick any two frames to compare them.")), grid(details)]
      : h("p.empty", {}, t("This patient has no frames.")),
    changes.length > 0 && [h("h2", {}, t("History")), changeTable(changes)],
  ];
}

export const patientPage = { title: () => t("Patients"), load: async ({ ids }) => ({ details: await get(`/patients/${ids[0]}`) }), view };
