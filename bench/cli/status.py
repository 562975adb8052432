"""`bench status`."""

from collections import Counter, defaultdict

from bench.cli.options import Results
from bench.core.options import DEFAULT_RESULTS

STATES = ("ok", "failed", "running", "paused", "waiting")


def status(results: Results = DEFAULT_RESULTS) -> None:
    """Count the trials that are finished, failed or still to run."""
    from tabulate import tabulate

    from bench.store import Store
    from bench.store.contents import read_contents

    store = Store(results)
    contents = read_contents(store)
    if not (contents.entries or contents.tuning):
        print(f"{results} holds no trials. Try `bench run --methods all --datasets digits`.")
        return
    counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for entry in sorted(contents.entries, key=lambda entry: (entry.dataset, entry.metadata.order)):
        spec, state = entry.spec, entry.status
        if not entry.applicable:
            continue
        if state != "ok" and store.is_claimed(spec.id):
            state = "running"
        elif state == "missing":
            state = "paused" if store.checkpoint_path(spec.id).exists() else "waiting"
        counts[spec.method, entry.dataset, entry.metadata.budget][state] += 1
    rows = [[*key, *(count[state] for state in STATES)] for key, count in counts.items()]
    total = sum(counts.values(), Counter[str]())
    rows.append(["total", "", "", *(total[state] for state in STATES)])
    print(tabulate(rows, ["method", "dataset", "budget", *STATES]))
    if contents.tuning:
        print(f"\nTuning trials: {len(contents.tuning)}")
    for record in (entry.record for entry in contents.entries if entry.record):
        if record.status == "failed":
            print(f"Failed: {record.spec}. {record.error.splitlines()[0]}")
        elif record.collapsed(record.rule()):
            print(f"Collapsed to one class: {record.spec}.")
