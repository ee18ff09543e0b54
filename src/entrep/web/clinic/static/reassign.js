// Correct whose frames are, or of which day.
import { post } from "./api.js";
import { bound, button, dateInput, dialog, field } from "./controls.js";
import { go, remember, saved } from "./navigation.js";
import { afterTyping } from "./state.js";
import { h } from "./view.js";
import { day, frames, t } from "./words.js";

export const findPatients = (text, count, start = 0) => post("/patients/search", { text, start, count });
const sameId = (a, b) => a.trim().normalize().toLowerCase() === b.toLowerCase();

// A field for `values.patient` that offers the patients whom it could mean, so that a slip makes no new one.
export function patientField(label, values, props = {}) {
  const look = () => afterTyping("patient field", async () => {
    const text = values.patient;
    const { patients } = text.trim() ? await findPatients(text, 6) : { patients: [] };
    if (text === values.patient) values.found = { text, ids: patients.map((patient) => patient.id) };
  });
  const ids = values.patient && values.found?.text === values.patient ? values.found.ids : null;
  const pick = (id) => button(id, () => Object.assign(values, { patient: id, found: { text: id, ids: [id] } }), ".chip", { key: id });
  return [
    field(label, h("input", { ...bound(values, "patient", look), maxlength: 200, ...props })),
    h("div.reading", { "aria-live": "polite" }, ids && (ids.some((id) => sameId(values.patient, id)) ? h("small", {}, t("This patient is in the library."))
      : [h("small", {}, ids.length ? t("No patient has this ID. Did you mean:") : t("No patient has this ID yet.")), ids.map(pick)])),
  ];
}

// With `follow`, the page goes to the examination that the frames are then in.
export function askReassignment(chosen, { patient, date } = {}, follow = false) {
  const before = { patient: patient ?? "", date: date ?? "" };
  const values = { ...before };
  const body = () => [
    patientField(t("Patient"), values), field(t("Date"), dateInput(bound(values, "date"))),
    // A date box puts the day and the month in the browser's order, which may not be the reader's.
    h("small", {}, values.date >= "1900" && day(values.date)),
    h("p.quiet", {}, t("What you do not change here stays as it is. A video's frames move together.")),
  ];
  dialog(t("Change the patient or date of {0}", frames(chosen.length)), body, t("Save"), async () => {
    const changed = Object.keys(before).filter((name) => values[name] !== before[name]);
    if (!changed.length) return;
    const change = await post("/reassignments", { frames: chosen, ...Object.fromEntries(changed.map((name) => [name, values[name]])) });
    remember({ selection: [] });
    if (follow) await go(addressOfSubject(change.subject) ?? "/patients");
    await saved(change);
  });
}

// A change's subject may be a patient or an examination.
export function addressOfSubject(subject) {
  const [, kind, number] = /^(patient|examination):(\d+)$/.exec(subject ?? "") ?? [];
  return kind && `/${kind}s/${number}`;
}
