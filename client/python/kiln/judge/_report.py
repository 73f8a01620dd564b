"""A batch's table, and its page."""

import collections
from collections.abc import Iterable, Sequence
from html import escape

from kiln.judge._batch import Entry
from kiln.judge._verdict import VERDICTS, Verdict

_THRESHOLDS = (0, 0.5, 1, 1.5, 2)
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { margin: 2em auto; max-width: 90em; padding: 0 1em }
table { border-collapse: collapse; margin: 1em 0 2em }
th, td { border-bottom: 1px solid #8884; padding: .3em .8em; text-align: left; vertical-align: top }
td:last-child { font-family: ui-monospace, monospace; font-size: 85%; white-space: pre-wrap }
tr.correct td:nth-child(4) { color: #2a8a3e }
tr:not(.correct) td:nth-child(4) { color: #cc4a33 }
"""


def _totals(verdicts: Sequence[Verdict]) -> list[tuple[str, int, str]]:
    """fast_p is the share of all pairs that are correct, and more than p times as fast as eager."""
    found = collections.Counter(one.verdict for one in verdicts)
    counts = {name: found[name] for name in VERDICTS}
    is_timed = any(one.speedup for one in verdicts)
    counts["fast_0"] = found["correct"]
    for least in _THRESHOLDS[1:] if is_timed else ():
        counts[f"fast_{least}"] = sum((one.speedup or 0) > least for one in verdicts)
    return [(name, count, f"{count / len(verdicts):.1%}") for name, count in counts.items()]


def table(verdicts: Sequence[Verdict]) -> str:
    return "\n".join(f"{name:<14}{count:>7}{share:>8}" for name, count, share in _totals(verdicts))


def _row(cells: Iterable[object], tag: str = "td", kind: str = "") -> str:
    text = "".join(f"<{tag}>{escape(str(one or ''))}</{tag}>" for one in cells)
    return f'<tr class="{escape(kind)}">{text}</tr>\n'


def page(entries: Sequence[Entry], verdicts: Sequence[Verdict]) -> str:
    totals = [_row([name, str(count), share]) for name, count, share in _totals(verdicts)]
    heads = "Line,Task,Solution,Verdict,Speed-up,Time,Eager's,Own kernels,Largest error,Reason"
    rows = []
    for entry, one in zip(entries, verdicts, strict=True):
        names = (entry.fields[role] for role in ("task", "solution"))
        cells = (
            entry.line,
            *("(text)" if "\n" in name else name for name in names),
            one.verdict,
            one.speedup and f"{one.speedup:.2f}",
            one.solution_us,
            one.eager_us,
            one.own_share is not None and f"{one.own_share:.0%}",
            one.max_abs_error is not None and f"{one.max_abs_error:.2g}",
            one.reason,
        )
        rows.append(_row(cells, kind=one.verdict))
    devices = ", ".join(sorted({one.device for one in verdicts}))
    return (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>Verdicts</title>\n'
        f"<style>{_STYLE}</style>\n<h1>Verdicts on {len(verdicts):,} pairs</h1>\n"
        f"<p>On {escape(devices)}. Times are medians, with their quartiles.</p>\n"
        f"<table>{''.join(totals)}</table>\n"
        f"<table>{_row(heads.split(','), 'th')}{''.join(rows)}</table></html>\n"
    )
