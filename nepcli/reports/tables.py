"""The comparison for a terminal, in Markdown and in LaTeX."""

import re
from collections.abc import Iterator

import regex
from rich.console import RenderableType

from nepcli.reports import terminal
from nepcli.reports.comparison import Comparison, ScoreColumn
from nepcli.reports.study import STAR

NAME_ROOM = 28
SCRIPTS = ("Devanagari", "Tamil", "Telugu", "Kannada")

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~$^@]|:(?=\S)|(?<=www)\.")  # the last three would make links and emoji
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    # In braces, these characters form no ligature, and are not read as an argument of the \\ before them.
    | {sign: f"{{{sign}}}" for sign in "[]*-"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "'": r"\textquotesingle{}"}
    | {"`": r"\textasciigrave{}", "–": "--", "“": "``", "”": "''", STAR: r"$\star$"}
)
_SCRIPT_RUN = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}}[\p{{scx={name}}}\u200c\u200d]*)" for name in SCRIPTS))


def _names(comparison: Comparison) -> list[str]:
    return [
        f"{name} ({remark})" if remark else name
        for name, remark in zip(comparison.names, comparison.remarks, strict=True)
    ]


def _width(columns: list[ScoreColumn]) -> int:
    """The width of one group of columns. The group's name stands over its first column."""
    widths = [max(len(column.title), *map(len, column.cells)) for column in columns]
    return sum(widths) + max(0, len(columns[0].group) - widths[0]) + 2 * len(widths)


def _fitted(comparison: Comparison, room: int) -> Iterator[list[ScoreColumn]]:
    """As many columns at a time as fit, since a number that wraps is unreadable. Groups stay whole if they can."""
    shelf: list[ScoreColumn] = []
    used = 0
    for _, rest in comparison.groups:
        while rest:
            count = next((count for count in range(len(rest), 1, -1) if _width(rest[:count]) <= room), 1)
            if shelf and used + _width(rest[:count]) > room:
                yield shelf
                shelf, used = [], 0
            shelf, used, rest = shelf + rest[:count], used + _width(rest[:count]), rest[count:]
    yield shelf


def for_terminal(comparison: Comparison) -> Iterator[RenderableType]:
    """Names stand last, where Indic text cannot push the numbers out of line."""
    names = [f"{STAR} {name}" if row == comparison.best else name for row, name in enumerate(_names(comparison))]
    for columns in _fitted(comparison, terminal.width() - min(NAME_ROOM, max(map(len, names)))):
        headers = [
            terminal.plain("" if k and column.group == columns[k - 1].group else column.group) + f"\n{column.title}"
            for k, column in enumerate(columns)
        ]
        rows = zip(*(column.cells for column in columns), names, strict=True)
        table = terminal.table("", [*headers, "run"], rows, left=[len(columns)])
        for column in table.columns[:-1]:
            column.no_wrap = True
        if comparison.best is not None:
            table.rows[comparison.best].style = "bold"
        yield table
    yield terminal.plain(comparison.caption)
    yield from map(terminal.plain, comparison.failures)


def _in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)


def markdown(comparison: Comparison) -> str:
    names = [_in_markdown(name.strip()) for name in _names(comparison)]
    if comparison.best is not None:
        names[comparison.best] = f"**{names[comparison.best]}** {STAR}"
    several = len({column.group for column in comparison.columns} - {"training"}) > 1
    titles = [
        f"{column.group} {column.title}".strip() if several or column.group == "training" else column.title
        for column in comparison.columns
    ]
    rows = [["run", *titles], [":--", *["--:"] * len(titles)]]
    rows += [[name, *comparison.cells(row)] for row, name in enumerate(names)]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([table, *map(_in_markdown, [comparison.caption, *comparison.failures])]) + "\n"


def _in_latex(text: str) -> str:
    """TeX has no font fallback, and would drop the letters that its font lacks."""
    return _SCRIPT_RUN.sub(
        lambda run: rf"{{\fontspec{{Noto Sans {run.lastgroup}}}[Script={run.lastgroup}]{run[0]}}}",
        re.sub(r"(?<=\w)\{-\}(?=\w)", "-", text.translate(_LATEX)),
    )


def latex(comparison: Comparison) -> str:
    names = list(map(_in_latex, _names(comparison)))
    if comparison.best is not None:
        names[comparison.best] = rf"\textbf{{{names[comparison.best]}}} $\star$"
    spans, rules, first = [""], "", 2
    for group, columns in comparison.groups:
        spans.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{group}}}")
        rules += rf"\cmidrule(lr){{{first}-{first + len(columns) - 1}}}" * bool(group)
        first += len(columns)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_in_latex(comparison.caption)}}}",
        r"\medskip",
        r"\begin{adjustbox}{max width=\linewidth}",
        rf"\begin{{tabular}}{{l{'r' * len(comparison.columns)}}}",
        r"\toprule",
        " & ".join(spans) + rf" \\ {rules}",
        " & ".join(["run", *(_in_latex(column.title) for column in comparison.columns)]) + r" \\",
        r"\midrule",
        *(" & ".join([name, *map(_in_latex, comparison.cells(row))]) + r" \\" for row, name in enumerate(names)),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]
    body = "\n".join(lines)
    needs = r"\usepackage{fontspec}, and XeLaTeX" if r"\fontspec{" in body else r"\usepackage[T1]{fontenc}"
    return f"% Needs \\usepackage{{booktabs,adjustbox}} {needs}\n{body}\n"
