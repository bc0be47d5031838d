"""The command that fits Model2Vec."""

from dataclasses import asdict

from task2vec.cli import options
from task2vec.cli.output import print_json, print_line


def fit(zoo: options.ZooFolder = None, json: options.Json = False) -> None:
    """Learn which expert suits which task. It needs the outcomes of `zoo evaluate`."""
    from task2vec.zoo.fitting import fit_zoo

    report = fit_zoo(zoo)
    if json:
        print_json(asdict(report))
        return
    print_line(
        f"Fitted {report.experts} experts on {report.tasks} tasks of {report.datasets} data sets: "
        f"alpha {report.alpha:.3f}, temperature {report.temperature:.3f}."
    )
    print_line(
        f"Held-out regret: {100 * report.regret:.2f} points, against "
        f"{100 * report.unfitted_regret:.2f} unfitted."
    )
    print_line("The zoo now ranks with it." if report.used else "It is worse, so nothing changes.")
