"""The plot of the paper's experiment."""

from typing import Any

from common import ROOT
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

STAGES = ["1(a)", "1(b)", "2(a)"]
# The images, of 2,311, that the paper's section 4 reports after each stage, at thresholds 0.5 and 0.8.
REPORTED = [[2196, 1397, 611, 19], [2311, 2021, 1622, 1049]]
COLUMNS = {
    "paper": ("2,311 pictures, 5 lines, --plan paper", "paper"),
    "million": ("A million images, defaults", "auto"),
}


def paper(lines: list[dict[str, Any]]) -> str:
    """Draws docs/paper.png, and returns how the plans' times compare with a scan's."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    panels, ranges = figure.subplots(2, 2, sharex="col", squeeze=False), []
    for (collection, (title, shown)), left, time in zip(COLUMNS.items(), *panels, strict=True):
        plans = {
            plan: [line for line in lines if (line["collection"], line["plan"]) == (collection, plan)]
            for plan in ("scan", "paper", "auto")
        }
        returned = [100 * line["share"] for line in plans["scan"]]
        for stage, name in enumerate(STAGES):
            left.semilogx(
                returned,
                [100 * line["left"][stage] for line in plans[shown]],
                ".-",
                color=f"C{stage}",
                label=f"after {name}",
            )
            if collection == "paper":
                reported = [[100 * counts[column] / 2311 for counts in REPORTED] for column in (3, stage)]
                left.plot(
                    *reported, "x", color=f"C{stage}", markersize=9, label=f"after {name}, in the paper"
                )
        for plan, colour in (("paper", "C4"), ("auto", "C3")):
            ratios = [
                own["seconds"] / scan["seconds"] for own, scan in zip(plans[plan], plans["scan"], strict=True)
            ]
            time.semilogx(returned, ratios, ".-", color=colour, label=f"--plan {plan}")
            ranges.append(f"| {title.split(', --')[0]} | `{plan}` | {ratios[0]:.2f} | {max(ratios):.2f} |")
        time.axhline(1, color="grey", linewidth=0.8)
        left.set(title=title, ylabel="images left (%)", ylim=(-2, 104))
        time.set(xlabel="images returned (%)", ylabel="time over --plan scan's", ylim=(0, None))
        time.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        for panel in (left, time):
            panel.legend(fontsize=8)
            panel.grid(alpha=0.25)
    figure.savefig(ROOT / "docs" / "paper.png", dpi=90)
    return "\n".join(
        [
            "| Collection | Plan | Time over a scan's, narrowest search | At worst |",
            "| --- | --- | --- | --- |",
            *ranges,
        ]
    )
