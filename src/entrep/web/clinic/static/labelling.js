// The form that confirms or corrects a frame, for its own page and for the review.
import { known, post, refreshLibrary } from "./api.js";
import { button, field, fill, h, key, toast } from "./dom.js";
import { chips, mendingOffer } from "./reading.js";
import { capital, conceptName, regionName, say, t, wording } from "./words.js";

const PHRASE_KEYS = "qwe";
const REGION_KEYS = "1234567890";
const TYPING_PAUSE_MS = 200;

export async function undo(change) {
  await post(`/changes/${change.id}/undo`);
  await refreshLibrary();
  toast(t("Undone."));
}

// Show under each input how its text is read. The inputs are never rebuilt, so focus and caret stay.
function liveReading(frame, inputs, region) {
  const lines = inputs.map(() => h("div.reading", { "aria-live": "polite" }));
  const notice = h("p.notice.mending", { hidden: true, "aria-live": "polite" });
  let latest = 0;
  let timer;

  function offer(mended) {
    const { problem, action } = mendingOffer(mended);
    return [problem, button(action, () => {
      for (const input of inputs) input.value = mended[input.name];
      inputs[0].focus();
      refresh();
    })];
  }

  async function read(request) {
    const draft = { region: region(), ...Object.fromEntries(inputs.map((input) => [input.name, input.value])) };
    const reply = await post(`/frames/${frame}/reading`, draft).catch((error) => ({ error }));
    if (request !== latest) return;
    for (const [n, line] of lines.entries()) fill(line, !reply.error && chips(reply.clauses[inputs[n].name]));
    fill(notice, reply.error ? say(reply.error.message) : reply.mended && offer(reply.mended)).hidden = !notice.hasChildNodes();
  }

  function refresh(pause = 0) {
    const request = ++latest;
    clearTimeout(timer);
    // The offer holds the earlier text, and would undo what was typed since.
    notice.querySelector("button")?.setAttribute("disabled", "");
    if (inputs.some((input) => input.value.trim())) timer = setTimeout(() => read(request), pause);
    else for (const node of [...lines, Object.assign(notice, { hidden: true })]) fill(node);
  }

  for (const input of inputs) input.oninput = () => refresh(TYPING_PAUSE_MS);
  refresh();
  return { lines, notice, refresh };
}

// With `quick`, one choice saves at once. It then saves only what the person chose: the model's other
// guesses may rest on the one that was just corrected.
export function labelling(details, saved, quick) {
  const { entry, facts, prediction } = details;
  // Review asks about the model's guesses. Correcting a side must not store one on the way.
  const current = { region: entry.settled, type: entry.type ?? (quick ? prediction.type : null) };
  const chosen = {};
  const keys = {};
  const text = (name) => h("input", { name, value: facts[name]?.value ?? "", maxLength: 2000, autocomplete: "off" });
  const texts = [text("description_en"), text("description")];
  const reading = liveReading(entry.frame, texts, () => current.region);
  let busy = false;

  async function save(values) {
    if (texts.some((input) => input.value !== (facts[input.name]?.value ?? ""))) {
      for (const input of texts) values[input.name] = input.value;
    }
    const given = Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));
    if (!Object.keys(given).length) return toast(t("Choose a region first."));
    if (busy) return;
    busy = true;
    try {
      await saved(await post(`/frames/${entry.frame}/labels`, given));
    } finally {
      busy = false;
    }
  }

  const saveChosen = () => quick && current.region && save({ region: current.region, ...chosen });
  const choice = (label, shortcut, work, props) => {
    if (quick && shortcut) keys[shortcut] = work;
    return button([quick && shortcut && key(shortcut.toUpperCase()), label], work, "", props);
  };
  function group(name, label, values, nameOf, shortcuts) {
    const pick = (value) => () => {
      current[name] = chosen[name] = value;
      for (const [n, option] of buttons.entries()) option.setAttribute("aria-pressed", values[n] === value);
      reading.refresh();
      return saveChosen();
    };
    const buttons = values.map((value, n) => choice(nameOf(value), shortcuts[n], pick(value), { "aria-pressed": value === current[name] }));
    return [h("h3", {}, label), h("div.choices", { role: "group", "aria-label": label }, buttons)];
  }
  // Where the record and the model disagree, the model's descriptions would name the wrong side or organ.
  const offered = entry.region && entry.region !== entry.settled ? [] : details.descriptions;
  const phrases = offered.slice(0, PHRASE_KEYS.length).map(({ wordings }, n) =>
    choice(wording(wordings), PHRASE_KEYS[n], () => {
      const vietnamese = wordings[1] ?? (/\P{ASCII}/u.test(wordings[0]) ? wordings[0] : "");
      [texts[0].value, texts[1].value] = [wordings[0] === vietnamese ? "" : wordings[0], vietnamese];
      reading.refresh();
      return saveChosen();
    }));

  const confirm = () => save({ ...current });
  keys.enter = confirm;
  if (quick) keys.x = () => save({ region: "" });
  keys.d = () => texts[0].focus();
  const node = h("form.labelling", { onsubmit: (event) => { event.preventDefault(); confirm(); } },
    group("region", t("Region"), known.library.regions.map((region) => region.id), regionName, REGION_KEYS),
    group("type", t("Type"), ["normal", "abnormal"], (id) => capital(conceptName(id)), "na"),
    h("h3", {}, t("Description"), " ", quick && key("D")),
    h("div.choices.wide", {}, phrases),
    h("div.stack", {}, field(t("English"), texts[0]), reading.lines[0], field(t("Vietnamese"), texts[1]), reading.lines[1], reading.notice),
    h("div.row", {}, h("button.primary", {}, quick && key("Enter"), quick ? t("Confirm") : t("Save")),
      quick && button([key("X"), t("Cannot tell")], keys.x)));
  return { node, keys };
}
