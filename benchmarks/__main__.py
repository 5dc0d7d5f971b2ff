"""Time paths and ten-fold cross-validation beside the fastest peer: `python -m benchmarks`."""

from benchmarks import runner
from benchmarks.workloads import WORKLOADS

GROUPS = {
    "squared loss, except tall": ["small", "square", "wide", "wide-enet", "sparse", "real"],
    "other smooth losses": ["logistic-*", "softmax*", "poisson"],
    "median": ["median*"],
}


def main():
    arguments = runner.parser(__doc__, WORKLOADS, budget=1.0).parse_args()
    names = runner.select(WORKLOADS, arguments.names)
    rows = runner.run({name: (WORKLOADS[name], ["path", "cv"]) for name in names}, arguments)
    print()
    for title, patterns in GROUPS.items():
        group = runner.select(WORKLOADS, patterns)
        for task in arguments.tasks:
            members = [row for row in rows if row.workload in group and row.task == task]
            runner.summarise(f"{title}, {task}", members)


if __name__ == "__main__":
    main()
