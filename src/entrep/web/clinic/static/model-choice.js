// Choose a model: the base model, or one from a colleague.
import { get, post } from "./api.js";
import { problem, tick } from "./controls.js";
import { folderField, pathOf } from "./folders.js";
import { h } from "./view.js";
import { frames, t } from "./words.js";

export async function newModelChoice() {
  const { state: base } = await get("/base-model");
  return { base, useBase: base !== "missing" };
}

export const modelOf = (choice) => (choice.useBase ? null : pathOf(choice));

export const modelSummary = ({ frames: count, synthetic }) => [
  count ? t("A model that learnt from {0}.", frames(count)) : t("A model that has learnt from nobody's labels."), " ",
  synthetic && h("b", {}, t("Synthetic frames: these figures say nothing about real ones.")),
];

async function look(choice) {
  const folder = pathOf(choice);
  const outcome = folder ? await post("/folders/model", { folder }).then((summary) => ({ summary }), (error) => ({ refusal: error.message })) : {};
  if (folder === pathOf(choice)) Object.assign(choice, { summary: null, refusal: null }, outcome);
}

export function modelForm(choice) {
  const option = (label, useBase, props) => tick(label, h("input", { type: "radio", name: "kind", checked: choice.useBase === useBase, onchange: () => Object.assign(choice, { useBase }), ...props }));
  const about = {
    ready: t("It knows nobody's labels. You teach it with your own frames."),
    buildable: t("It knows nobody's labels. The first time, it is downloaded and built, which needs the internet and some minutes."),
    missing: t("This installation has no base model. Choose a model's folder instead."),
  }[choice.base];
  return [
    h("div", {}, option(t("The base model"), true, { disabled: choice.base === "missing" }), h("p.quiet", {}, about), option(t("A model from a colleague"), false)),
    !choice.useBase && [
      folderField(t("The model's folder"), choice, () => look(choice), { required: true }),
      h("div", { role: "status" }, problem(choice.refusal), choice.summary && h("p.success", {}, modelSummary(choice.summary))),
    ],
  ];
}
