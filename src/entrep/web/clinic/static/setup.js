// The first start: three steps that make the library. Teaching is the fourth, and is the app's own page.
import { post } from "./api.js";
import { captureForm, captureOf, previewCapture } from "./capture.js";
import { button, form, problem } from "./controls.js";
import { headingField } from "./heading.js";
import { modelForm, modelOf, newModelChoice } from "./model-choice.js";
import { handler, renderNow, startRendering, state } from "./state.js";
import { h } from "./view.js";
import { language, say, switchLanguage, t, useLanguage } from "./words.js";

await useLanguage();
// The tab keeps the answers over a reload.
const setup = { step: 0, heading: {}, capture: {}, ...JSON.parse(sessionStorage.getItem("setup")), model: await newModelChoice() };
addEventListener("pagehide", () => sessionStorage.setItem("setup", JSON.stringify(setup.isDone ? {} : { step: setup.step, heading: setup.heading, capture: captureOf(setup.capture) ?? {} })));
history.replaceState({ step: setup.step }, "");
addEventListener("popstate", (event) => show(event.state.step));

const languageChoice = (label, code) => button(label, () => code === language || switchLanguage(), "", { "aria-pressed": code === language, lang: code });

const steps = () => [
  [t("Your clinic"), [h("div.row", { role: "group", "aria-label": t("Language") }, languageChoice("English", "en"), languageChoice("Tiếng Việt", "vi")), headingField(setup.heading)]],
  [t("The capture folder"), [h("p", {}, t("entrep imports what is there, and from then on whatever is added. It never changes your files. You can leave this empty, and drop files into the app instead.")), captureForm(setup.capture)]],
  [t("A model"), modelForm(setup.model)],
  [t("Teaching")],
];

function show(step) {
  Object.assign(setup, { step, problem: null });
  renderNow();
  document.querySelector("h1").focus();
}

function goTo(step) {
  history.pushState({ step }, "");
  show(step);
}

async function finish() {
  Object.assign(setup, { busy: true, problem: null });
  try {
    await post("/setup", { language, heading: setup.heading.text ?? "", capture: captureOf(setup.capture), model: modelOf(setup.model) });
    setup.isDone = true;
    location.replace(captureOf(setup.capture) ? "/teach" : "/import");
  } catch (error) {
    Object.assign(setup, { busy: false, problem: error.message });
  }
}

// The capture folder is accepted only once its preview has been shown.
async function next() {
  if (setup.busy) return;
  if (setup.step === 1 && captureOf(setup.capture) && setup.capture.preview?.folder !== captureOf(setup.capture).folder) await previewCapture(setup.capture);
  else await (setup.step === 2 ? finish() : goTo(setup.step + 1));
}

function view() {
  const [all, { step, busy }] = [steps(), setup];
  return h("div", { id: "app" }, h("main.setup", {},
    h("p.brand", {}, h("img", { src: "/static/icon.svg", alt: "" }), "entrep"),
    h("ol.steps", {}, all.map(([title], n) => h("li", { "aria-current": n === step ? "step" : null }, title))),
    form(".stack", next, h("h1", { tabindex: -1 }, all[step][0]), h("div.stack", { key: step }, all[step][1]), setup.problem !== setup.model.refusal && problem(setup.problem),
      busy && h("p.success", { role: "status" }, t("Making the library…"), h("progress", { "aria-label": t("Making the library…") })),
      h("div.row", {}, step > 0 && button(t("Back"), () => goTo(step - 1), "", { disabled: busy }), h("span.spacer"), h("button.primary", { "aria-disabled": Boolean(busy) }, step === 2 ? t("Start") : t("Continue")))),
    h("p.quiet", {}, t("For research and case review. It does not diagnose."), " ", t("All of this can be changed later, in Settings."))),
  h("div", { id: "toasts", role: "status" }, state.toast && h("div.toast", {}, say(state.toast.message))));
}

startRendering(view);
await handler(() => previewCapture(setup.capture))();
