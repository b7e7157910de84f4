"""From each round's figures to medians, ratios and a table."""

import statistics

Figures = dict[str, float]


def summarize(samples: dict[str, list[Figures]]) -> dict[str, Figures]:
    """For each figure, each side's median, and as `kubedag/SIDE` kubedag's divided by that side's."""
    summary: dict[str, Figures] = {}
    for side, rounds in samples.items():
        for figure in dict.fromkeys(figure for each in rounds for figure in each):
            summary.setdefault(figure, {})[side] = statistics.median(each[figure] for each in rounds if figure in each)
    for row in summary.values():
        if "kubedag" in row:
            row |= {f"kubedag/{side}": row["kubedag"] / row[side] for side in row if side != "kubedag" and row[side]}
    return summary


def table(results: dict[str, dict[str, Figures]], sides: list[str]) -> str:
    columns = [*sides, *(f"kubedag/{side}" for side in sides if side != "kubedag" and "kubedag" in sides)]
    lines = [" " * 33 + "".join(f"  {column:>7}" for column in columns)]
    for name, summary in results.items():
        for figure, row in summary.items():
            cells = ((f"{row[column]:.2f}" if column in row else "").rjust(max(7, len(column))) for column in columns)
            lines.append("  ".join([f"{name:13}{figure.replace('_', ' '):20}", *cells]).rstrip())
    return "\n".join(lines)
