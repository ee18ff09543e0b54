// The list of patients, found by any part of an ID.
import { field, moreButton, table } from "../controls.js";
import { go, inParts, remember } from "../navigation.js";
import { findPatients } from "../reassign.js";
import { h } from "../view.js";
import { day, t } from "../words.js";

const STEP = 60;

async function load({ place: { text = "", shown = STEP } }) {
  const parts = await inParts(shown, (start, count) => findPatients(text, count, start));
  return { found: { text, total: parts[0].total, patients: parts.flatMap((part) => part.patients) } };
}

const row = ({ number, id, last_date, examinations, frames }) => h("tr", {},
  h("th", { scope: "row" }, h("a", { id: `patient-${number}`, href: `/patients/${number}` }, id)),
  h("td", {}, day(last_date)), h("td", {}, examinations), h("td", {}, frames));

function view(page) {
  const { found, place } = page;
  const oninput = ({ target }) => void go("/patients", { text: target.value }, { replace: true, pause: true });
  const more = async () => {
    found.patients.push(...(await findPatients(found.text, STEP, found.patients.length)).patients);
    if (page.found === found && !page.stale) remember({ shown: found.patients.length });
  };
  const none = found.text ? t("No patient has that in their ID.") : t("No frame names a patient yet. Give an ID at the import, or select frames and choose “Change patient or date”.");
  return h("div.prose", {}, h("h1", {}, t("Patients")),
    field(t("Any part of an ID"), h("input", { type: "search", id: "patient-search", value: place.text ?? "", maxlength: 200, autocomplete: "off", oninput })),
    h("div", { id: "results", inert: page.stale },
      found.total ? [h("p.quiet", { role: "status" }, t("Patients: {0}", found.total)), table([t("Patient"), t("Last visit"), t("Visits"), t("Frames")], found.patients.map(row), ".patients")]
        : h("p.empty", {}, none),
      found.patients.length < found.total && moreButton(more)));
}

export const patientsPage = { title: () => t("Patients"), load, view };
