"""A row's figures, set against its targets, as data and as a line of a table."""

import statistics

LINE = "{:<27}{:>17}  {:<26}{:>7}  {:<17}{}"
HEADER = LINE.format("row", "Tenure", "against", "ratio", "must reach", "aim for")


def judge(row, runs):
    """`runs` maps "tenure", "other" or both to figures. A ratio with one side missing is not judged."""
    tenure, other = (statistics.median(runs[side]) if side in runs else None for side in ("tenure", "other"))
    ratio = tenure / other if tenure is not None and other else None
    score = ratio if row.other else tenure

    def met(target):
        if score is None or target is None:
            return None
        return score >= target if row.is_rate else score <= target

    return {
        "row": row.name,
        "unit": row.unit,
        "tenure": tenure,
        "other": other,
        "other_name": row.other_name,
        "ratio": ratio,
        "must": row.must,
        "must_met": met(row.must),
        "aim": row.aim,
        "aim_met": met(row.aim),
        "runs": runs,
    }


def line(row, result):
    def target(kind):
        if result[kind] is None:
            return ""
        verdict = {True: "met", False: "MISSED" if kind == "must" else "not met", None: ""}
        bound = f"{'>=' if row.is_rate else '<='} {result[kind]:.3g}{'x' if row.other else ''}"
        return f"{bound} {verdict[result[f'{kind}_met']]}"

    other = "" if result["other"] is None else f"{row.other_name} {figure(result['other'], row.unit)}"
    ratio = "" if result["ratio"] is None else f"{result['ratio']:.2f}x"
    tenure = "" if result["tenure"] is None else figure(result["tenure"], row.unit)
    return LINE.format(row.name, tenure, other, ratio, target("must"), target("aim")).rstrip()


def figure(value, unit):
    return f"{value:,.{0 if value >= 100 else 2}f} {unit}"
