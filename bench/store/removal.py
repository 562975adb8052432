"""Taking trials out of a store, and out of its plans, which would show them as missing."""

from collections.abc import Collection
from typing import get_args

from bench.core.errors import BenchError
from bench.core.options import Kept
from bench.store.folder import Store


def remove_trials(store: Store, ids: Collection[str]) -> None:
    if any(map(store.is_claimed, ids)):
        raise BenchError("Another command is training some of these trials. Wait for it to end.")
    store.unpack()
    for key, plan in store.plans_by_key().items():
        left = [trial for trial in plan.trials if trial.spec.id not in ids]
        if not left:
            store.plan_path(key).unlink()
        elif len(left) < len(plan.trials):
            store.write_plan(key, plan.model_copy(update={"trials": left}))
    for trial_id in ids:
        kept = [store.kept_path(trial_id, what) for what in get_args(Kept)]
        for path in (store.record_path(trial_id), store.checkpoint_path(trial_id), *kept):
            path.unlink(missing_ok=True)
