// What the server is doing by itself.
import { h } from "./view.js";
import { say, t } from "./words.js";

export function activityView({ files_left, housekeeping: { doing, done, total, problems, learning_due } }) {
  const chores = { learning: t("Learning…"), backup: t("Backing up…"), switch: t("Switching to the other model. Until that is done, the library answers as before.") };
  const failures = { learning: t("Learning"), backup: t("Back up"), switch: t("Switch the model") };
  const chore = chores[doing] ?? (learning_due && chores.learning);
  return h("div", { id: "activity" },
    files_left > 0 && h("p.quiet", {}, t("Files still to import: {0}", files_left)),
    chore && h("p.quiet", {}, chore, doing === "switch" && total > 0 && h("progress", { max: total, value: done, "aria-label": chore })),
    Object.entries(problems).map(([name, cause]) => h("p.error", {}, h("b", {}, failures[name]), ": ", say(cause))));
}
