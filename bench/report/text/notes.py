"""What a reader must know to trust a table: a few lines in print, and the rest as details."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from statistics import fmean

from bench.core.metrics import THRESHOLD_ACCURACY
from bench.core.options import Rule
from bench.core.pu_math import KM_CEILING, PRIOR_LIMITS
from bench.core.spec import TrialSpec
from bench.core.text import listed
from bench.report.layout.matrix import Cell, Column, Matrix
from bench.report.parts import Notes
from bench.report.text import wording
from bench.report.text.machines import origin_notes
from bench.report.text.marks import mark_notes
from bench.report.text.parameters import INGREDIENTS, phrase
from bench.store.contents import Entry

NOT_APPLICABLE_NOTE = f"{wording.NOT_APPLICABLE}: needs labeled negatives."
ABSENT_NOTE = f"{wording.ABSENT}: these trials do not have this measure."
PROXY_NOTE = "Proxy accuracy uses the class prior, so with it every method depends on the prior."
THRESHOLD_NOTE = (
    "Tuned threshold: the epoch and the threshold are both chosen on the validation set."
)
RARE_NOTE = "Positives are rare: always answering negative can score 90% or more in accuracy."
TUNED_NOTE = "The tuned settings may have been chosen with labeled negatives."
RECIPE_NOTES = {
    "plain": "The plain recipe adds no augmentation or schedule to what a method defines.",
    "modern": "The modern recipe gives every network method data augmentation, AdamW with warm-up "
    "and decay, and averaged weights for evaluation.",
}
MOST_PRINTED, MOST_LISTED = 2, 12  # of a list's items, in the printed notes and in the details


def table_notes(matrix: Matrix, rules: Sequence[Rule], metrics: Sequence[str] = ()) -> Notes:
    finished = [cell for cell in matrix.cells.values() if cell.records]
    is_pu = matrix.protocol == "pu"
    printed = {
        RARE_NOTE: matrix.by_ranking,
        ABSENT_NOTE: not all(c.values(m, r) for c in finished for m in metrics for r in rules),
        THRESHOLD_NOTE: THRESHOLD_ACCURACY in metrics,
        NOT_APPLICABLE_NOTE: any(not entry.applicable for entry in matrix.entries),
        TUNED_NOTE: is_pu and any(entry.metadata.tuned for entry in matrix.entries),
    }
    by_rule = " ".join(f"{rule}: at {wording.CHOSEN_EPOCH[rule]}." for rule in rules)
    uses_proxy = "proxy" in rules or ("val_threshold" in rules and is_pu)
    return (
        setup_notes(matrix)
        + Notes([by_rule if len(rules) > 1 else ""], [PROXY_NOTE if uses_proxy else ""])
        + mark_notes(matrix, rules)
        + Notes([note for note, applies in printed.items() if applies])
        + data_notes(matrix)
        + _trouble_notes(matrix, rules)
        + origin_notes(matrix)
    )


def setup_notes(matrix: Matrix, with_priors: bool = True) -> Notes:
    """Describe the recipe, backbone, labels, protocol and tuning."""
    specs = [entry.spec for entry in matrix.entries]
    parts, details = [_recipe(matrix)], [RECIPE_NOTES[spec.recipe] for spec in specs]
    details.append(
        f"{wording.sentence_case(wording.seed_list(spec.seed for spec in specs))}, the "
        f"{matrix.budget} budget and the {matrix.protocol} protocol."
    )
    if not all(cell.has_own_model for cell in matrix.cells.values()):
        parts.append(_backbones(matrix))
        details.append(_by_column(matrix, "Backbone", lambda spec: spec.backbone))
    if not {"labeled", "labeled_share"} & {*matrix.params}:
        parts.append(f"{wording.span([spec.labeled for spec in specs])} labeled positives")
        details.append(_by_column(matrix, "Labeled positives", lambda spec: f"{spec.labeled:,}"))
    if matrix.protocol == "pu":
        parts.append("no labeled negatives")
        details.append("The labeled positives include those in the validation set.")
    said = ("recipe", "without", "labeled", "prior")
    parts += [phrase(name, value) for name, value in matrix.options.items() if name not in said]
    if "prior" not in matrix.params:
        # In a named case, a method that takes no prior may bring its trial from another.
        given = (e for e in matrix.entries if "prior" in e.metadata.needs or not e.metadata.case)
        sources = (e.spec.prior for e in given if e.spec.prior != "true" or e.metadata.case)
        parts += [phrase("prior", source) for source in dict.fromkeys(sources)]
    if matrix.budget in ("long", "paper"):
        parts.append("long training" if matrix.budget == "long" else "the authors' schedules")
    setup = wording.sentence_case(", ".join(filter(None, parts))) + "."
    for column in matrix.columns if with_priors else ():
        details += _prior_details(matrix, column)
    return Notes([setup], details) + _tuning_notes(matrix) + _shortened_notes(matrix)


def data_notes(matrix: Matrix) -> Notes:
    notes = Notes()
    for column in matrix.columns:
        entries = matrix.only(column).entries
        spec, name = entries[0].spec, entries[0].metadata.dataset_title
        printed = {
            f"{spec.backbone} is pretrained on outside data, and frozen.": spec.encoder_hash,
            **dict.fromkeys(_unofficial_copies(name, entries), True),
        }
        details = {
            f"On {name}, the labels are real.": spec.labeling == "natural",
            f"{name} is scored on at most {spec.test_rows} test rows.": spec.test_rows,
        }
        notes += Notes(*([note for note in each if each[note]] for each in (printed, details)))
    return notes


def _unofficial_copies(name: str, entries: Sequence[Entry]) -> list[str]:
    """Describe each unofficial copy, and name the methods that used it unless all of them did."""
    users: dict[str, set[str]] = defaultdict(set)
    for entry in [entry for entry in entries if entry.record] or entries:
        users[entry.metadata.data_caveat].add(entry.metadata.title)
    notes = []
    for caveat in filter(None, users):
        whose = f" for {listed(sorted(users[caveat]))}" if len(users) > 1 else ""
        notes.append(f"{name} is not the official data{whose}: {caveat}.")
    return notes


def _recipe(matrix: Matrix) -> str:
    if "recipe" in matrix.params:
        return ""
    if "without" in matrix.params:
        return "modern training recipe"
    spec = matrix.entries[0].spec
    left_out = [name for name in INGREDIENTS if name in spec.without]
    return f"{spec.recipe} training recipe" + (
        f" without {wording.joined(left_out)}" if left_out else ""
    )


def _backbones(matrix: Matrix) -> str:
    by_recipe: dict[str, list[str]] = {}
    for entry in matrix.entries:
        by_recipe.setdefault(entry.spec.recipe, []).append(entry.spec.backbone)
    names = {recipe: wording.joined(backbones) for recipe, backbones in by_recipe.items()}
    if len(set(names.values())) == 1:
        return f"backbone {names.popitem()[1]}"
    return "backbone " + ", ".join(f"{each} for {recipe}" for recipe, each in names.items())


def _by_column(matrix: Matrix, what: str, show: Callable[[TrialSpec], str]) -> str:
    """List a fact by column. If all columns agree, the printed note says it instead."""
    columns: dict[str, list[str]] = {}
    for column in matrix.columns:
        columns.setdefault(show(matrix.only(column).entries[0].spec), []).append(column.label)
    parts = (f"{value} on {' / '.join(labels)}" for value, labels in columns.items())
    return f"{what}: {'; '.join(parts)}." if len(columns) > 1 else ""


def _tuning_notes(matrix: Matrix) -> Notes:
    """Say how many tuning trials the PU methods had."""
    counts: dict[str, list[int | None]] = {}
    for row in matrix.pu_rows:
        cells = (matrix.cell(row, column) for column in matrix.columns)
        counts[row.label] = [entry.metadata.tuning_trials for c in cells for entry in c.entries]
    if not any(map(any, counts.values())):
        return Notes()
    spans = {
        label: "unrecorded" if None in own else wording.span([count or 0 for count in own])
        for label, own in counts.items()
    }
    ((usual, _),) = Counter(spans.values()).most_common(1)
    others = [label for label in spans if spans[label] != usual]
    if len(others) > MOST_PRINTED or usual in ("0", "unrecorded"):
        every = wording.span([n for own in counts.values() for n in own if n is not None])
        listed = "; ".join(f"{label} {spans[label]}" for label in spans)
        return Notes(
            [f"The settings come from {every} tuning trials."], [f"Tuning trials: {listed}."]
        )
    exceptions = [f"{k} ({'not tuned' if spans[k] == '0' else spans[k]})" for k in others]
    ending = f", except for {wording.joined(exceptions)}." if others else "."
    return Notes([f"The settings come from {usual} tuning trials{ending}"])


def _shortened_notes(matrix: Matrix) -> Notes:
    """Say where the PU methods' tuning trials were shorter than the trials in the table."""
    lengths: dict[str, dict[float, list[str]]] = defaultdict(lambda: defaultdict(list))
    for column, row in product(matrix.columns, matrix.pu_rows):
        for about in (entry.metadata for entry in matrix.cell(row, column).entries[:1]):
            if about.tuning_trials:
                lengths[about.dataset_title][about.tuning_length or 1].append(row.label)
    datasets: dict[str, list[str]] = defaultdict(list)
    for dataset, by_length in lengths.items():
        for length in sorted(by_length.keys() - {1}):
            own = by_length[length]
            others = [label for each in by_length.values() if each is not own for label in each]
            if len(own) <= len(others):
                whose = f" for {wording.joined(own)}"
            else:
                whose = f", except for {wording.joined(others)}" if others else ""
            datasets[f"were cut to {length:.0%} of their length{whose}"].append(dataset)
    return Notes(
        [f"The tuning trials on {wording.joined(names)} {cut}." for cut, names in datasets.items()]
    )


def _prior_details(matrix: Matrix, column: Column) -> list[str]:
    cells = [cell for cell in matrix.only(column).cells.values() if not cell.has_other_prior]
    records = [e.record for cell in cells for e in cell.entries if e.record]
    priors = list({r.spec.seed: r.prior for r in records if r.prior is not None}.values())
    if not priors:
        return []
    spec, found = records[0].spec, []
    if spec.prior != "true":
        spread = f" ({min(priors):.3f} to {max(priors):.3f})" if len(set(priors)) > 1 else ""
        truths = {r.spec.seed: r.true_prior for r in records if r.true_prior is not None}
        truth = f", and the true one is {fmean(truths.values()):.3f}" if truths else ""
        found.append(f"the methods got the prior {fmean(priors):.3f}{spread}{truth}")
    if spec.prior in ("km1", "km2") and max(priors) / spec.prior_factor >= KM_CEILING:
        found.append("an estimate of the prior is the highest that its estimator can give")
    found += [f"a prior was clipped to {limit:g}" for limit in PRIOR_LIMITS if limit in priors]
    return [f"On {column.label}, {text}." for text in found]


def _trouble_notes(matrix: Matrix, rules: Sequence[Rule]) -> Notes:
    gaps, others = [], []
    for column in matrix.columns:
        for row in matrix.rows:
            cell, where = matrix.cell(row, column), f"{row.label} on {column.label}"
            if found := _seeds_with(failed=cell.seeds("failed"), missing=cell.seeds("missing")):
                gaps.append(f"{where}: {'; '.join(found)}.")
            collapsed = [seed for rule in rules for seed in cell.collapsed(rule)]
            if found := _seeds_with(collapsed=collapsed) + _mixtures(cell):
                others.append(f"{where}: {'; '.join(found)}.")
    if len(gaps) > MOST_PRINTED:
        gaps, others = [f"Seeds failed or are missing in {len(gaps)} cells."], gaps + others
    if len(others) > MOST_LISTED:
        others[MOST_LISTED:] = [f"For {len(others) - MOST_LISTED} more cells, see trials.csv."]
    return Notes(gaps, others)


def _seeds_with(**seeds: list[int]) -> list[str]:
    return [f"{wording.seed_list(which)} {what}" for what, which in seeds.items() if which]


def _mixtures(cell: Cell) -> list[str]:
    runs = [record.run for record in cell.records]
    facts = {"precisions": {run.precision for run in runs}}
    for library in {name for run in runs for name in run.versions}:
        facts[f"{library} versions"] = {run.versions.get(library, "none") for run in runs}
    found = [
        f"its seeds mix {name} ({', '.join(sorted(values))})"
        for name, values in sorted(facts.items())
        if len(values) > 1
    ]
    if len({record.metadata.plugin_hash for record in cell.records}) > 1:
        found.append("its plugin file was edited between seeds")
    return found
