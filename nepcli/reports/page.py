"""One HTML page with the table and the figures. It holds all that it needs, and runs nothing."""

from html import escape

from nepcli import __version__
from nepcli.reports import fonts
from nepcli.reports.canvas import Canvas
from nepcli.reports.comparison import Comparison
from nepcli.reports.study import STAR, TIED
from nepcli.reports.text import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; font-src data:"
_STYLE = """
body{margin:0;background:#f5f7fa;color:#1f2933;font:15px/1.5 var(--fonts)}
main{max-width:1180px;margin:auto;padding:32px 16px}
h1{font-size:28px;margin:0 0 20px}
h2{font-size:18px;margin:0}
section{background:#fff;border:1px solid #e4e7eb;border-radius:10px;padding:20px 24px;margin-bottom:20px}
p,footer{color:#616e7c;font-size:14px;margin:4px 0 16px;overflow-wrap:anywhere}
p.failure{color:#c0392b;margin:12px 0 0}
.wide{overflow-x:auto}
svg{display:block;margin:auto;max-width:100%;height:auto}
table{border-collapse:collapse;width:100%;font-size:14px;font-variant-numeric:tabular-nums}
th,td{padding:6px 8px;text-align:right;white-space:nowrap;border-bottom:1px solid #e4e7eb}
thead th{color:#616e7c;font-weight:600;font-size:13px}
th[colspan]{text-align:center;color:#1f2933;border-bottom-color:#9aa5b1}
th[colspan]:empty,thead td{border-bottom:0}
.first{border-left:12px solid #fff}
.name{text-align:left;white-space:pre-wrap;overflow-wrap:anywhere;min-width:12em}
tbody th{font-weight:400}
.best>*{background:#eaf2fb;font-weight:600}
.best>.first{border-left-color:#eaf2fb}
.remark{background:#fdf0ec;color:#c0392b;border-radius:9px;padding:1px 8px;font-size:12px;white-space:nowrap}
.tied{background:#eaf2fb;color:#1f2933}
@media(max-width:700px){section{padding:14px}svg{max-width:none}}
@media print{body{background:none}main{padding:0}section{border:0;padding:0;break-inside:avoid}svg{max-width:100%}}
"""


def _table(comparison: Comparison) -> str:
    groups = comparison.groups
    edges = ["" if k else ' class="first"' for _, columns in groups for k in range(len(columns))]
    spans = "".join(f'<th class="first" colspan="{len(columns)}">{group}</th>' for group, columns in groups)
    titles = "".join(f"<th{edge}>{escape(of.title)}</th>" for edge, of in zip(edges, comparison.columns, strict=True))
    rows = []
    for row, (name, remark) in enumerate(zip(comparison.names, comparison.remarks, strict=True)):
        opening, star = ('<tr class="best">', f" {STAR}") if row == comparison.best else ("<tr>", "")
        note = remark and f' <span class="remark{" tied" * (remark == TIED)}">{remark}</span>'
        cells = "".join(
            f"<td{edge}>{escape(cell)}</td>" for edge, cell in zip(edges, comparison.cells(row), strict=True)
        )
        rows.append(f'{opening}<th class="name" scope="row">{escape(name)}{star}{note}</th>{cells}</tr>\n')
    head = f'<tr><td></td>{spans}</tr><tr><th class="name">run</th>{titles}</tr>'
    return f"<table><thead>{head}</thead>\n<tbody>{''.join(rows)}</tbody></table>"


def _section(title: str, caption: str, content: str, after: str = "") -> str:
    heading = f"<h2>{escape(title)}</h2><p>{escape(printable(caption))}</p>"
    return f'<section>{heading}<div class="wide">{content}</div>{after}</section>\n'


def page(comparison: Comparison, canvases: list[Canvas]) -> bytes:
    failures = "".join(f'<p class="failure">{escape(failure)}</p>' for failure in comparison.failures)
    sections = [_section("Runs", comparison.caption, _table(comparison), failures)]
    sections += [_section(canvas.title, canvas.subtitle, canvas.inline_svg()) for canvas in canvases]
    texts = [text for canvas in canvases for text in canvas.texts]
    texts += [*comparison.names, comparison.caption, *comparison.failures]
    used = fonts.covering(texts)
    # The first holds only the letters of the figures, so the page's own Latin text must not reach it.
    # The others lead, since behind system-ui Chromium can draw boxes in their place.
    families = ",".join([*(f"'{font.family}'" for font in used[1:]), "system-ui", "sans-serif"])
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>Classification report</title>
<style>:root{{--fonts:{families}}}{_STYLE}{fonts.embedded(used, "".join(texts))}</style></head>
<body><main><h1>Classification report</h1>
{"".join(sections)}<footer>Made with nep {__version__}</footer></main></body></html>
""".encode()
