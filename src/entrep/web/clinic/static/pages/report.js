// A report as it will be printed: to read, sign and print. The place holds the choices above it.
import { API, get, guestName, post, setGuestName } from "../api.js";
import { bound, button, dialog, field, options, tick } from "../controls.js";
import { askHeading } from "../heading.js";
import { go, refresh } from "../navigation.js";
import { may, state, toast } from "../state.js";
import { h } from "../view.js";
import { day, language, moment, say, t } from "../words.js";

const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value != null));

async function load({ ids: [number], place: { previous } }) {
  const [examination, status] = await Promise.all([get(`/examinations/${number}`), get(`/examinations/${number}/report/status?${query({ previous })}`)]);
  return { examination, status };
}

const signedOf = ({ examination, status, place }) => examination.reports.find((report) => report.number === place.report) ?? status.signed;

function addressOf(page) {
  const [signed, chosen] = [signedOf(page), { language: page.place.language ?? language }];
  if (signed) return `${API}/reports/${signed.number}?${query(chosen)}`;
  return `${API}/examinations/${page.examination.number}/report?${query({ ...chosen, previous: page.status.previous })}`;
}

function askSignature(page) {
  const [{ examination, status }, values] = [page, { name: guestName() }];
  const body = () => [
    status.warnings.map((warning) => h("p.notice", {}, say(warning))),
    state.me.id ? h("p", {}, t("You sign as {0}.", state.me.name)) : field(t("Your name"), h("input", { ...bound(values, "name"), required: true, pattern: ".*\\S.*", maxlength: 100 })),
    h("p.quiet", {}, t("A signed report is kept as it is, in both languages. A later change makes a new version.")),
  ];
  dialog(t("Sign this report"), body, t("Sign"), async () => {
    if (!state.me.id) setGuestName(values.name);
    const signing = post(`/examinations/${examination.number}/signatures`, { previous: status.previous, digest: status.digest });
    const { version } = await signing.finally(refresh);
    toast(t("Signed version {0} of a report", version));
  });
}

const sheetOf = (page) => `${addressOf(page)} ${page.status.digest}`;
const print = (page) => page.loaded === sheetOf(page) && document.querySelector("iframe").contentWindow.print();

function toolbar(page) {
  const { examination: { reports, previous }, status, place } = page;
  const choose = (values) => void go(page.address, { ...page.place, ...values }, { replace: true });
  const versions = [["", status.signed ? t("The latest") : t("The draft")], ...reports.map(({ number, version, author, at }) => [number, `${t("Version {0}", version)} · ${author} · ${moment(at)}`])];
  const isReady = page.loaded === sheetOf(page) && !page.stale;
  const canSign = may("editor") && !signedOf(page);
  return h("div.row.fields.summary", {},
    field(t("Language"), h("select", { value: place.language ?? language, oninput: ({ target }) => choose({ language: target.value }) }, options([["en", "English"], ["vi", "Tiếng Việt"]]))),
    reports.length > 0 && field(t("Version"), h("select", { value: place.report ?? "", oninput: ({ target }) => choose({ report: +target.value || null }) }, options(versions))),
    previous && !place.report && tick(t("With the last visit"), h("input", { type: "checkbox", checked: place.previous ?? status.previous, onchange: ({ target }) => choose({ previous: target.checked }) })),
    h("span.spacer"),
    canSign && button(t("Sign"), () => askSignature(page), ".primary", { disabled: !isReady }),
    button(t("Print"), () => print(page), canSign ? "" : ".primary", { disabled: !isReady }),
    h("a.button", { href: addressOf(page), download: "entrep-report.html" }, t("Download")));
}

function view(page) {
  const [{ patient, date, number }, sheet] = [page.examination, sheetOf(page)];
  const onload = ({ target }) => {
    target.style.setProperty("--height", `${target.contentDocument.documentElement.scrollHeight}px`);
    page.loaded = sheet;
  };
  return h("div.report", {},
    h("h1", {}, t("Report"), " · ", h("a", { href: `/examinations/${number}` }, `${patient.id} · ${day(date)}`)),
    toolbar(page),
    !signedOf(page) && page.status.warnings.length > 0 && h("ul.notice", { id: "warnings" }, page.status.warnings.map((warning) => h("li", {}, say(warning)))),
    h("iframe", { key: sheet, src: addressOf(page), title: t("Report"), onload }),
    may("admin") && h("p", {}, button(t("Change the heading"), askHeading)));
}

export const reportPage = { title: () => t("Report"), load, view, keys: (page) => ({ "ctrl+p": () => print(page) }) };
