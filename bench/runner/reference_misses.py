"""Why a trial is not among the precomputed ones."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bench.core.spec import TrialSpec
from bench.core.text import listed
from bench.store import Trial
from bench.store.reference import reference_store

MOST_REASONS = 4
OTHER_VERSION = "were made by another version of the code"
IN_WORDS = {
    "data_hash": "used another copy of the data",
    "encoder_hash": "used other pretrained weights",
    **dict.fromkeys(("method_revision", "core_revision"), OTHER_VERSION),
    **dict.fromkeys(("prior_revision", "recipe_revision"), OTHER_VERSION),
}
# A difference in one of these brings others with it, which would only hide the cause.
BRINGS = {
    "budget": {"settings", "test_rows"},
    "recipe": {"settings", "backbone", "augmentations", "recipe_revision"},
    "without": {"settings", "augmentations"},
    "backbone": {"settings", "encoder_hash", "backbone_hash", "augmentations"},
    "protocol": {"settings", "validation"},
    "prior": {"prior_revision"},
}


def explain_misses(missed: Sequence[Trial]) -> list[str]:
    """A sentence for each cause. A user's own methods are never precomputed, so they need none."""
    shipped: dict[str, dict[str, list[Trial]]] = defaultdict(lambda: defaultdict(list))
    for plan in reference_store().plans():
        for trial in plan.trials:
            shipped[trial.spec.dataset][trial.spec.method].append(trial)
    by_reason: dict[str, list[TrialSpec]] = defaultdict(list)
    for trial in (trial for trial in missed if not trial.spec.code_hash):
        candidates = shipped[trial.spec.dataset][trial.spec.method]
        by_reason[_reason(trial, candidates)].append(trial.spec)
    sentences = [
        f"{_names(s.method for s in specs)} on {_names(s.dataset for s in specs)}: {reason}."
        for reason, specs in by_reason.items()
    ]
    if len(sentences) > MOST_REASONS:
        sentences[MOST_REASONS:] = [f"Others differ in {len(sentences) - MOST_REASONS} more ways."]
    return sentences


def _names(names: Iterable[str]) -> str:
    return listed(dict.fromkeys(names), most=4)


def _reason(trial: Trial, candidates: Sequence[Trial]) -> str:
    if not candidates:
        return "no trials are precomputed"
    own = _facts(trial)
    differences = [_differences(own, _facts(other)) for other in candidates]
    nearest = min(differences, key=lambda found: (len(found), found.keys() != {"seed"}))
    if nearest.keys() == {"seed"}:
        seeds = sorted({str(d["seed"]) for d in differences if d.keys() == {"seed"}})
        return f"only these seeds are precomputed: {', '.join(seeds)}"
    if not nearest:
        return "the precomputed trial did not finish"
    causes = (_cause(name, own[name], value) for name, value in nearest.items() if name != "seed")
    return f"the nearest precomputed trials {' and '.join(dict.fromkeys(causes))}"


def _facts(trial: Trial) -> dict[str, object]:
    return {"budget": trial.metadata.budget, **dict(trial.spec)}


def _differences(own: dict[str, object], other: dict[str, object]) -> dict[str, object]:
    """The other's values, where they differ."""
    names = [name for name in own if own[name] != other[name]]
    brought = {each for name in names for each in BRINGS.get(name, ())}
    return {name: other[name] for name in names if name not in brought}


def _cause(name: str, ours: object, theirs: object) -> str:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        changed = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        return f"have other settings ({listed(changed, most=3)})"
    shown = ("none" if value in ("", None) else value for value in (theirs, ours))
    return IN_WORDS.get(name) or "have {}={} (yours: {})".format(name, *shown)
