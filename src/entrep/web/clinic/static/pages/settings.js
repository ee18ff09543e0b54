// The clinic's preferences, one's own account, everyone's accounts, and the library's maintenance.
import { call, get, loadLibrary, post } from "../api.js";
import { button, dialog, field, form, options, problem, table } from "../controls.js";
import { refresh, whileShown } from "../navigation.js";
import { preferencesView } from "../preferences.js";
import { may, state, toast } from "../state.js";
import { h } from "../view.js";
import { frames, moment, say, t } from "../words.js";

const POLL_MS = 1500;
const roles = () => [["viewer", t("Viewer: searches")], ["editor", t("Editor: also imports, corrects, signs and exports")], ["admin", t("Admin: also removes and manages")]];
const roleName = (role) => new Map(roles()).get(role);
const password = (name, autocomplete = "new-password") => h("input", { type: "password", name, required: true, minlength: 8, autocomplete });

export function signInForm(attempt) {
  const submit = (values) => post("/session", values).then(() => location.reload(), (error) => (attempt.problem = error.message));
  return form(".stack", submit, h("h1.unseen", {}, t("Sign in")),
    field(t("Name"), h("input", { name: "name", required: true, autocomplete: "username", mounted: (input) => input.focus() })),
    field(t("Password"), password("password", "current-password")), problem(attempt.problem), h("button.primary", {}, t("Sign in")));
}

function ownAccount({ tokens }) {
  const change = () => dialog(t("Change password"), () => [field(t("Old password"), password("old", "current-password")), field(t("New password"), password("new"))],
    t("Save"), (values) => call("PUT", "/password", values).then(refresh).then(() => toast(t("Saved."))));
  const issue = async () => {
    const { token } = await post("/tokens");
    await refresh();
    dialog(t("New API token"), () => [h("p", {}, t("Copy it now. It cannot be shown again.")), h("code", {}, token)]);
  };
  const revoke = (token) => button(t("Revoke"), () => call("DELETE", `/tokens/${token.id}`).then(refresh), ".danger", { key: token.id });
  return [h("h2", {}, state.me.name), h("p.quiet", {}, roleName(state.me.role)), h("p.row", {}, button(t("Change password"), change), button(t("New API token"), issue)),
    tokens.length > 0 && table([t("API token"), t("When"), [t("Revoke")]], tokens.map((token) => [token.id, moment(token.created), revoke(token)]))];
}

function accountRow(account) {
  async function change(values, message) {
    await call("PATCH", `/accounts/${account.id}`, values);
    state.me = await get("/session");
    await refresh();
    toast(message);
  }
  const roleChoices = () => h("div", {}, roles().map(([value, label]) =>
    h("label.check", {}, h("input", { type: "radio", name: "role", value, defaultChecked: value === account.role }), label)));
  const changeRole = () => dialog(account.name, roleChoices, t("Save"), (values) => change(values, t("{0} is now: {1}", account.name, roleName(values.role))));
  const changePassword = () => dialog(account.name, () => field(t("New password"), password("password")), t("Save"), (values) => change(values, t("Saved.")));
  const remove = () => dialog(t("Remove {0}?", account.name), () => [], t("Remove"), () => call("DELETE", `/accounts/${account.id}`).then(refresh), ".danger");
  return h("li.row", { key: account.id }, h("div.spacer", {}, h("b", {}, account.name), h("br"), h("small", {}, roleName(account.role))),
    h("div.row", {}, button(t("Change role"), changeRole), button(t("New password"), changePassword), button(t("Remove"), remove, ".danger")));
}

function everyAccount({ accounts }) {
  const add = () => dialog(t("Add an account"), () => [
    field(t("Name"), h("input", { name: "name", required: true, autocomplete: "off" })), field(t("Password"), password("password")),
    field(t("Role"), h("select", { name: "role" }, options(roles().slice(accounts.length ? 0 : -1)))),
  ], t("Save"), (values) => post("/accounts", values).then(() => (accounts.length ? refresh() : location.reload())));
  return [h("h2", {}, t("Accounts")),
    accounts.length ? h("ul.list", {}, accounts.map(accountRow))
      : h("p", {}, t("There are no accounts, so anyone at this computer may do everything. Once there is one, everyone signs in.")),
    h("p", {}, button(t("Add an account"), add))];
}

const checkOutcome = ({ problems, missing, leftovers, notes }) => [
  problems.length ? problems.map((line) => h("p.error", {}, say(line))) : h("p.success", {}, t("The library is sound.")),
  missing > 0 && h("p.notice", {}, t("With a missing original: {0}", frames(missing))),
  notes.map((line) => h("p.notice", {}, say(line))),
  leftovers > 0 && h("p.quiet", {}, t("Clean deletes the leftovers.")),
];

function maintenance(page) {
  const check = (path) => async () => Object.assign(page, { checked: await post(path), backup: null });
  const backup = () => dialog(t("Back up"), () => [
    field(t("A new folder on the computer that runs entrep"), h("input", { name: "folder", required: true })),
    h("p.quiet", {}, t("The copy holds labels, reports, thumbnails, uploads, accounts and the model. Files that are read where they lie are not part of it.")),
  ], t("Back up"), async (values) => Object.assign(page, { backup: await post("/library/backup", values), checked: null }));
  return [h("h2", {}, t("Library")),
    h("p.row", {}, button(t("Check"), check("/library/check")), button(t("Clean"), check("/library/clean")), button(t("Back up"), backup)),
    h("div", { role: "status" }, page.checked && checkOutcome(page.checked), page.backup && h("p.success", {}, t("The backup is made."), " ", h("code", {}, page.backup.folder)))];
}

async function follow(page) {
  const was = page.activity.housekeeping.doing;
  page.activity = await get("/activity");
  if (was && was !== page.activity.housekeeping.doing) await Promise.all([refresh(), loadLibrary()]);
}

async function load(page) {
  const [tokens, accounts, settings, activity, heading] = await Promise.all([
    state.me.id > 0 && get("/tokens"), ...["/accounts", "/settings", "/activity", "/heading"].map((path) => may("admin") && get(path)),
  ]);
  if (may("admin")) whileShown(page, POLL_MS, () => follow(page));
  return { tokens, accounts, settings, activity, heading: heading.text };
}

function view(page) {
  const shortcuts = [["/", t("Search")], ["← ↑ → ↓", t("Move between frames")], [t("Space"), t("Select")], ["C", t("Compare two selected frames")],
    ["Esc", t("Clear the selection, or go back")], ["Ctrl+V", t("Search with a copied picture")]];
  return h("div.prose", {}, h("h1", {}, t("Settings")), page.tokens && ownAccount(page),
    may("admin") && page.accounts && [
      preferencesView(page), everyAccount(page), maintenance(page),
    ],
    h("h2", {}, t("Keys")), h("dl", {}, shortcuts.map(([name, meaning]) => [h("dt", {}, name), h("dd", {}, meaning)])),
    h("p", {}, h("a", { href: "/api/v1/openapi.json" }, "OpenAPI")));
}

export const settingsPage = { title: () => t("Settings"), load, view };
