import entrep
from entrep.cli import options
from entrep.cli.output import note_report, print_json, print_table
from entrep.core.progress import note, printable

_MAX_LINES = 5


def _print_list(heading: str, lines: list[str]) -> None:
    print(f"{heading}: {len(lines)}")
    for line in lines[:_MAX_LINES]:
        print(f"  {printable(line)}")
    if len(lines) > _MAX_LINES:
        print("  … --json lists them all")


def _brief(paths: list[str]) -> str:
    return ", ".join(paths[:2]) + (f" and {len(paths) - 2} more" if len(paths) > 2 else "")


def run(
    data: options.Data,
    labels: options.Labels = None,
    report: options.Report = None,
    column: options.Columns = None,
    json: options.Json = False,
) -> None:
    """Show a dataset's classes, groups, duplicates and leaks."""
    from entrep.core.atomic import check_page_path
    from entrep.data.summary import summarise
    from entrep.evaluation.data_report import write_data_report

    if report:
        check_page_path(report)
    columns = options.column_mapping(column)
    dataset = entrep.read_dataset(data, labels=labels, columns=columns)
    summary = summarise(dataset, columns)
    if report:
        write_data_report(report, dataset, summary)
        note(f"Wrote {report}.")
    if json:
        print_json(summary)
        return
    kind = "synthetic frames" if summary.synthetic else "frames"
    print(f"{summary.frames} {kind}; classes of {printable(summary.label_set)}\n")
    rows = [{"class": name, **counts} for name, counts in summary.classes.items()]
    print_table([*rows[0]] if rows else [], rows)
    print(f"\nTypes: {', '.join(f'{count} {name}' for name, count in summary.types.items()) or 'none'}")
    print(f"Described frames: {summary.described}")
    print(f"Queries: {summary.image_queries} by image, {summary.text_queries} by text")
    print(f"Groups: {summary.groups} ({summary.frames_without_group} frames name none)")
    _print_list("Sets of duplicates or near-duplicates", [_brief(paths) for paths in summary.duplicates])
    leaks = [
        f"{_brief(leak.groups or leak.frames)}: in {' and '.join(leak.splits)}" for leak in summary.leaks
    ]
    _print_list("Groups that leak between splits", leaks)
    note_report(summary.report)
