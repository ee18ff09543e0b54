// Why a frame is a hit, and saying whether it should be.
import { pictureOf, post } from "./api.js";
import { button, dialog, finishDialog } from "./controls.js";
import { regionText } from "./regions.js";
import { may, toast } from "./state.js";
import { h } from "./view.js";
import { capital, say, t, wording } from "./words.js";

export function showReasons(hit, subject) {
  async function mark(relevant) {
    await post(`/frames/${hit.frame}/marks`, { subject, relevant });
    hit.relevant = relevant;
    toast(t("Saved. The order changes with the next search."));
  }
  const choice = (label, relevant) => hit.relevant !== relevant && button(label, () => finishDialog(() => mark(relevant)));
  dialog(t("Why this frame?"), () => [
    h("div.probe", {}, h("img", { src: pictureOf(hit.frame, "thumbnail"), alt: "" }),
      // The focus starts here, so that a second Enter marks nothing.
      h("div", { tabindex: -1, autofocus: true }, h("b", {}, regionText(hit)), h("p", {}, wording(hit.wordings)),
        h("ul.phrases", {}, hit.why.map((reason) => h("li", {}, capital(say(reason))))))),
    may("editor") && [
      h("p.quiet", {}, t("A mark moves this frame to the top or the end for everyone who makes this search, and the model can learn from it.")),
      h("div.row", {}, choice(t("Mark as relevant"), true), choice(t("Mark as not relevant"), false), choice(t("Take the mark away"), null)),
    ],
  ]);
}
