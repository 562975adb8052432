"""Questions for the user, where the data has two explanations that need opposite treatment."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bench.core.errors import BenchError
from bench.core.text import counted


@dataclass(frozen=True)
class Question:
    finding: str  # whole sentences on what the data shows
    answers: Mapping[str, str]  # for each explanation, as a clause, the options that state it

    def __str__(self) -> str:
        lines = (f"   If {case}, give {options}." for case, options in self.answers.items())
        return "\n".join([self.finding, *lines])


class UndecidedError(BenchError):
    """The data cannot decide. Its arguments are the questions, all of which need an answer."""

    def __str__(self) -> str:
        numbered = (f"{number}. {question}" for number, question in enumerate(self.args, 1))
        opening = f"Nothing was trained, as the data leaves {counted(len(self.args), 'question')}."
        return "\n".join([opening, *numbered])


def ask(questions: Iterable[Question]) -> None:
    """Stop with one error that holds all the questions, if there are any."""
    if open_questions := list(questions):
        raise UndecidedError(*open_questions)
