"""Why a trial is not among the precomputed ones, or cannot be compared with them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from bench.core.spec import TrialSpec
from bench.core.text import listed
from bench.store.record import Trial
from bench.store.reference import shipped_plans

MOST_REASONS = 4
OTHER_VERSION = "were made by another version of the code"
IN_WORDS = {
    "encoder_hash": "used other pretrained weights",
    **dict.fromkeys(("method_revision", "core_revision"), OTHER_VERSION),
    **dict.fromkeys(("prior_revision", "recipe_revision"), OTHER_VERSION),
}
# A difference in one of these brings others with it, which would only hide the cause.
BRINGS = {
    "budget": {"settings", "test_rows"},
    "recipe": {"settings", "backbone", "augmentations", "recipe_revision"},
    "without": {"settings", "augmentations"},
    "backbone": {"settings", "encoder_hash", "backbone_hash", "augmentations", "no_flips"},
    "augmentations": {"no_flips"},
    "protocol": {"settings", "validation", "presets"},
    "presets": {"settings"},
    "prior": {"prior_revision"},
    "data_hash": {"labeled", "validation", "prior"},
}
FACTS = ("budget", "presets", *(n for n in TrialSpec.model_fields if n not in ("method", "seed")))
# What the methods of one table have in common.
CONDITIONS = tuple(
    name for name in FACTS if name not in ("method_revision", "settings", "code_hash")
)


def explain_misses(missed: Sequence[Trial]) -> list[str]:
    """Return a sentence for each reason why built-in methods' trials are not precomputed."""
    shipped: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in _shipped():
        shipped[trial.spec.dataset, trial.spec.method].append(trial)
    return _sentences(
        (trial.spec, _why_missed(trial, shipped[trial.spec.dataset, trial.spec.method]))
        for trial in missed
        if not trial.spec.code_hash
    )


def explain_unmatched(own: Iterable[Trial]) -> list[str]:
    """Return a sentence for each reason why a user's trials have no baselines beside them."""

    def conditions(trial: Trial) -> tuple[object, ...]:
        return tuple(fact(trial, name) for name in CONDITIONS)

    shipped: dict[str, dict[object, Trial]] = defaultdict(dict)
    for trial in _shipped():
        shipped[trial.spec.dataset][conditions(trial)] = trial
    return _sentences(
        (trial.spec, _why_unlike(trial, shipped[trial.spec.dataset].values(), CONDITIONS))
        for trial in own
        if conditions(trial) not in shipped[trial.spec.dataset]
    )


def _shipped() -> list[Trial]:
    return [trial for plan in shipped_plans() for trial in plan.trials]


def _sentences(reasons: Iterable[tuple[TrialSpec, str]]) -> list[str]:
    by_reason: dict[str, list[TrialSpec]] = defaultdict(list)
    for spec, reason in reasons:
        by_reason[reason].append(spec)
    sentences = [
        f"{_names(s.method for s in specs)} on {_names(s.dataset for s in specs)}: {reason}."
        for reason, specs in by_reason.items()
    ]
    if len(sentences) > MOST_REASONS:
        sentences[MOST_REASONS:] = [f"Others differ in {len(sentences) - MOST_REASONS} more ways."]
    return sentences


def _names(names: Iterable[str]) -> str:
    return listed(dict.fromkeys(names), most=4)


def _why_missed(trial: Trial, candidates: Sequence[Trial]) -> str:
    seeds = sorted({other.spec.seed for other in candidates if not _unequal(trial, other, FACTS)})
    if trial.spec.seed in seeds:
        return "the precomputed trial did not finish"
    if seeds:
        return f"only these seeds are precomputed: {', '.join(map(str, seeds))}"
    return _why_unlike(trial, candidates, FACTS)


def _why_unlike(trial: Trial, candidates: Collection[Trial], facts: Sequence[str]) -> str:
    if not candidates:
        return "no trials are precomputed"
    nearest = min(candidates, key=lambda other: _distance(_unequal(trial, other, facts)))
    names = _root_causes(_unequal(trial, nearest, facts))
    causes = dict.fromkeys(_cause(name, trial, nearest) for name in names)
    return f"the nearest precomputed trials {' and '.join(causes)}"


def fact(trial: Trial, name: str) -> object:
    if name == "presets":
        return trial.metadata.options.get(name, "tuned")
    return getattr(trial.metadata if name == "budget" else trial.spec, name)


def _unequal(own: Trial, other: Trial, facts: Sequence[str]) -> list[str]:
    return [name for name in facts if fact(own, name) != fact(other, name)]


def _root_causes(unequal: Sequence[str]) -> list[str]:
    brought = {each for name in unequal for each in BRINGS.get(name, ())}
    return [name for name in unequal if name not in brought]


def _distance(unequal: Sequence[str]) -> tuple[int, int]:
    return len(_root_causes(unequal)), len(unequal)


def _cause(name: str, own: Trial, other: Trial) -> str:
    ours, theirs = fact(own, name), fact(other, name)
    if isinstance(ours, dict) and isinstance(theirs, dict):
        changed = sorted(key for key in ours | theirs if ours.get(key) != theirs.get(key))
        return f"have other settings ({listed(changed, most=3)})"
    if name == "data_hash":
        caveat = other.metadata.data_caveat
        return "used another copy of the data" + (f" ({caveat})" if caveat else "")
    shown = ("none" if value in ("", None, ()) else value for value in (theirs, ours))
    return IN_WORDS.get(name) or "have {}={} (yours: {})".format(name, *shown)
