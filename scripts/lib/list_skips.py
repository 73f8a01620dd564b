"""Prints the skipped cases in a folder of GoogleTest XML reports, grouped by reason."""

import re
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

NAMES_SHOWN = 5


def summarise(reports: Path) -> str:
    total = 0
    skips = defaultdict(list)
    for report in sorted(reports.glob("*.xml")):
        for case in ElementTree.parse(report).iter("testcase"):
            total += 1
            skipped = case.find("skipped")
            if skipped is not None:
                reason = re.sub(r"^.*:\d+\n", "", skipped.get("message", "")).strip()
                name = f"{report.stem}: {case.get('classname')}.{case.get('name')}"
                skips[reason or "no reason given"].append(name)
    lines = []
    for reason, names in skips.items():
        lines.append(f"Skipped ({len(names)}): {reason}")
        lines += [f"    {name}" for name in names[:NAMES_SHOWN]]
        if len(names) > NAMES_SHOWN:
            lines.append(f"    and {len(names) - NAMES_SHOWN} more")
    count = sum(len(names) for names in skips.values())
    return "\n".join([*lines, f"GoogleTest cases: {total - count} run, {count} skipped", ""])


if __name__ == "__main__":
    print(summarise(Path(sys.argv[1])))
