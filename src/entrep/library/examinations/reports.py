"""Draft a report, sign it, and give back a signed one exactly as it was."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from entrep.core.atomic import check_page_path, write_atomically
from entrep.core.database import now
from entrep.core.errors import Conflict, EntrepError, NotFound
from entrep.core.files import PathLike
from entrep.core.names import name_key, normalize_text
from entrep.language.ontology import LANGUAGES
from entrep.library.examinations.edits import NO_FRAMES
from entrep.library.examinations.layout import Examination, lay_out
from entrep.library.examinations.report_content import ReportContent, report_content
from entrep.library.examinations.report_page import (
    layout_for,
    print_picture,
    with_pictures_inside,
    write_page,
)
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.session import LibrarySession
from entrep.library.storage.changes import log, signed
from entrep.library.storage.examinations import (
    SignedReport,
    examination_subject,
    numbered_examination,
    save_signed_report,
    signed_reports,
    stored_report,
)
from entrep.library.storage.store import SIGNATURE, LibraryStore


@dataclass(frozen=True)
class ReportStatus:
    """What would be printed now. `signed` is the latest version if it says just that, and otherwise None.

    `digest` stands for what it says, and `warnings` tell what it leaves out or leaves in doubt.
    """

    signed: SignedReport | None
    previous: bool
    digest: str
    warnings: list[str]


@dataclass(frozen=True)
class ExaminationReport:
    """`html` is a page that needs no other file. `signed` is None for a draft."""

    html: str = field(repr=False)
    signed: SignedReport | None
    warnings: list[str]

    def save(self, out: PathLike) -> Path:
        check_page_path(path := Path(out))
        write_atomically(path, self.html.encode(errors="replace"))
        return path


def _warnings(examination: Examination, content: ReportContent) -> list[str]:
    shown = examination.regions
    current = {examined.frame.frame for examined in shown}
    counts = {
        "Frames printed without a confirmed region or side": sum(
            bool(printed.unconfirmed) for printed in content.frames if printed.frame in current
        ),
        "Suggestions that nobody has accepted, and that are not printed": sum(
            bool(examined.line.suggested) and not examined.line.conflicts for examined in shown
        ),
        "Lines that name another side or organ, and are not printed": sum(e.line.conflicts for e in shown),
        "Lines that are stored in one language, and printed in it in both": sum(
            len(e.line.stored) == 1 for e in shown
        ),
        "Lines whose two languages may not say the same": sum(examined.line.differs for examined in shown),
        "Descriptions of other frames that are not printed": sum(len(e.line.unprinted) for e in shown)
        + sum(bool(frame.description) for frame in examination.unplaced),
        "Frames whose sides conflict": len(examination.conflicts),
    }
    warnings = [f"{what}: {count}" for what, count in counts.items() if count]
    warnings += [NO_FRAMES] * (not shown and not examination.unplaced)
    fits = all(layout_for(content, language) for language in LANGUAGES)
    warnings += ["The text may be too long for one page."] * (not fits)
    warnings += ["The clinic's heading is not set."] * (not content.heading)
    return warnings + ["There is no conclusion."] * (not content.conclusion)


def _draft(
    snapshot: LibrarySnapshot, number: int, previous: bool | None
) -> tuple[ReportContent, ReportStatus]:
    """`previous` None means as in the latest signed version."""
    examination = lay_out(snapshot, numbered_examination(snapshot.store, number))
    latest = next(iter(examination.reports), None)
    content = report_content(
        snapshot, examination, bool(latest and latest.previous if previous is None else previous)
    )
    is_signed, warnings = (
        latest and latest.digest == content.digest,
        _warnings(examination, content),
    )
    if latest and not is_signed:
        warnings.insert(0, f"This differs from version {latest.version}, which was signed and is kept.")
    if previous and not content.previous_date:
        warnings.append("There is no earlier visit to print beside this one.")
    return content, ReportStatus(
        latest if is_signed else None, bool(content.previous_date), content.digest, warnings
    )


def report_status(snapshot: LibrarySnapshot, number: int, previous: bool | None) -> ReportStatus:
    return _draft(snapshot, number, previous)[1]


def _pictures(store: LibraryStore, content: ReportContent) -> dict[int, bytes]:
    return {printed.frame: print_picture(store, printed.frame) for printed in content.frames}


def check_language(language: str) -> None:
    if language not in LANGUAGES:
        raise EntrepError(f'"{language[:20]}" is not a language of reports. Choose en or vi.')


def signed_page(store: LibraryStore, report: int, language: str) -> str:
    check_language(language)
    pages, pictures = stored_report(store, report)
    return with_pictures_inside(pages[language], pictures)


def signed_version(
    store: LibraryStore, number: int, version: int, language: str, patient: str
) -> ExaminationReport:
    """After a merge, two reports may have one version. The one that was signed under this ID is meant."""
    reports = signed_reports(store, numbered_examination(store, number))
    for report in sorted(reports, key=lambda other: name_key(other.patient) != name_key(patient)):
        if report.version == version:
            return ExaminationReport(signed_page(store, report.number, language), report, [])
    versions = ", ".join(map(str, sorted({report.version for report in reports}))) or "none"
    raise NotFound(f"That examination has no signed version {version}. It has: {versions}.")


def current_report(
    snapshot: LibrarySnapshot, number: int, language: str, previous: bool | None, author: str | None
) -> ExaminationReport:
    """Return the latest signed version if nothing has changed since, and otherwise a draft."""
    check_language(language)
    store, (content, status) = snapshot.store, _draft(snapshot, number, previous)
    if status.signed:
        page = signed_page(store, status.signed.number, language)
    else:
        page = with_pictures_inside(
            write_page(content, language, author or "", None), _pictures(store, content)
        )
    return ExaminationReport(page, status.signed, status.warnings)


def sign(
    session: LibrarySession, number: int, previous: bool | None, author: str | None, seen: str | None = None
) -> SignedReport:
    """`seen` is the digest of the draft that the author read. Signing the same again makes no new version."""
    if not normalize_text(author or ""):
        raise EntrepError("A signature cannot be undone, so it needs the author's name. Give it.")
    store, name = session.store, signed(author)
    with session.reading() as snapshot:
        content, status = _draft(snapshot, number, previous)
        if seen not in (None, status.digest):
            raise Conflict(
                "The examination has changed since this draft was shown. Read it again before you sign."
            )
        if not content.date:
            raise EntrepError("This examination has no date. Give it one before you sign.")
        if not content.frames:
            raise EntrepError("This examination has no frame of a known region, so there is nothing to sign.")
        pictures = _pictures(store, content)
    with store.writing():
        examination = numbered_examination(store, number)
        reports = signed_reports(store, examination)
        if reports and (reports[0].digest, reports[0].author) == (status.digest, name):
            return reports[0]
        for frame in pictures:
            store.frame(frame)  # One that was removed meanwhile must not live on in a report.
        version = 1 + max((report.version for report in reports), default=0)
        report = SignedReport(0, content.patient, version, name, now(), status.previous, status.digest)
        pages = {language: write_page(content, language, name, report) for language in LANGUAGES}
        log(store, SIGNATURE, name, {"version": version}, subject=examination_subject(examination.number))
        return replace(report, number=save_signed_report(store, examination, report, pages, pictures))
