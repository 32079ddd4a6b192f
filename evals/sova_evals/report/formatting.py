"""Formats and orders results, the same for the terminal and the HTML page."""

from sova_evals.log import Comparison, MethodLabel, MetricResult, Summary
from sova_evals.units import is_proportion

MIN_CASE_COUNT = 30


def get_scale(metric: str) -> int:
    """Return the factor that converts a value of `metric` to its displayed unit."""
    return 100 if is_proportion(metric) else 1


def format_value(result: MetricResult) -> str:
    """Format the value of `result`, or "-" if nothing was scored."""
    if result.value is None:
        return "-"
    return f"{result.value * get_scale(result.metric):.1f}" + (
        "%" if get_scale(result.metric) > 1 else ""
    )


def format_interval(result: MetricResult) -> str:
    """Format the interval of `result`, or "" if nothing was scored."""
    if result.low is None or result.high is None:
        return ""
    scale, digits = get_scale(result.metric), int(result.metric.endswith("seconds"))
    return f"{result.low * scale:.{digits}f} to {result.high * scale:.{digits}f}"


def format_difference(comparison: Comparison) -> tuple[str, str]:
    """Format the value and the interval of `comparison`, in percentage points."""
    if comparison.value is None or comparison.low is None or comparison.high is None:
        return "-", ""
    low, high = comparison.low * 100, comparison.high * 100
    return f"{comparison.value * 100:+.1f}", f"{low:+.1f} to {high:+.1f}"


def format_percent(share: float | None) -> str:
    """Format `share` as a whole percentage, or "-" for None."""
    return "-" if share is None else f"{share:.0%}"


def sort_runs(summary: Summary) -> Summary:
    """Return a copy in display order: direct, the other baselines, SoVA, its ablations."""

    def get_sort_key(run: MethodLabel) -> tuple[bool, bool, str]:
        return run.method != "direct", run.method.startswith("sova"), run.label

    ordered = {
        name: sorted(getattr(summary, name), key=get_sort_key) for name in ("runs", "results")
    }
    return summary.model_copy(update=ordered)


def get_baselines(summary: Summary) -> dict[str, float]:
    """Return the baselines of the run with the most cases."""
    run = max(summary.runs, key=lambda run: run.cases, default=None)
    return run.baselines if run else {}


def select_comparisons(summary: Summary) -> list[Comparison]:
    """Return SoVA against each method, or if it did not run, each method against `direct`."""
    sova_comparisons = [c for c in summary.comparisons if c.first.split()[0] == "sova"]
    return (
        sova_comparisons
        or [c for c in summary.comparisons if c.second == "direct"]
        or summary.comparisons
    )


def collect_warnings(summary: Summary) -> list[str]:
    """Return a line for each reason to distrust the results in `summary`."""
    warnings = []
    for run in summary.runs:
        if any(result.has_many_unscored for result in summary.results if result.label == run.label):
            warnings.append(
                f"! {run.label}: over 5% of a figure's cases are unscored "
                f"({run.unscored_replies} replies could not be scored)."
            )
        if run.degraded:
            warnings.append(f"! {run.label}: some scoring failed on {run.degraded} questions.")
    if small_runs := [run.label for run in summary.runs if run.cases < MIN_CASE_COUNT]:
        labels = ", ".join(small_runs)
        warnings.append(f"Under {MIN_CASE_COUNT} cases, too few to quote: {labels}.")
    return warnings
