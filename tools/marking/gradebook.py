"""Each student's marks, automatic and by hand, part by part."""

import csv
import io
from dataclasses import dataclass

from ..pages.book import BookError
from .autograde import Finding, Result
from .hand_marks import HandMark, row_name
from .scheme import Answer
from .submissions import Submission
from .task import Task


@dataclass(frozen=True)
class PartMark:
    part: str
    row: str  # in the file of hand marks
    out_of: float
    findings: list[tuple[Answer, Finding]]
    by_hand: HandMark
    handed_in: bool

    @property
    def automatic(self) -> float:
        return sum(finding.marks for _, finding in self.findings)

    @property
    def hand_out_of(self) -> float:
        return self.out_of - sum(answer.marks for answer, _ in self.findings)

    @property
    def waiting(self) -> bool:
        return self.handed_in and self.hand_out_of > 0 and self.by_hand.mark is None

    @property
    def total(self) -> float:
        return self.automatic + (self.by_hand.mark or 0)


@dataclass(frozen=True)
class Script:
    """One student's marked work."""

    student: str
    notes: list[str]
    results: dict[str, Result]
    parts: dict[Task, list[PartMark]]

    @property
    def all_parts(self) -> list[PartMark]:
        return [part for parts in self.parts.values() for part in parts]

    @property
    def total(self) -> float:
        return sum(part.total for part in self.all_parts)


def script(
    submission: Submission,
    tasks: list[Task],
    results: dict[str, Result],
    hand_marks: dict[str, HandMark],
) -> Script:
    def mark(task: Task, part: str) -> PartMark:
        result = results.get(task.label, Result())
        findings = [(a, result.findings.get(a.name, Finding())) for a in task.scheme.of_part(part)]
        row = row_name(task.label, part, submission.student)
        by_hand = hand_marks.get(row, HandMark())
        marked = PartMark(part, row, task.marks[part], findings, by_hand, task.label in results)
        if not 0 <= marked.total <= marked.out_of + 1e-9:
            raise BookError(
                f"The hand mark for {row} is {by_hand.mark:g}. With {marked.automatic:g} "
                f"automatic marks, the total must lie between 0 and {marked.out_of:g}."
            )
        return marked

    notes = [f"{label}: {note}" for label, result in results.items() for note in result.notes]
    parts = {task: [mark(task, part) for part in task.marks] for task in tasks}
    return Script(submission.student, submission.notes + notes, results, parts)


def gradebook(tasks: list[Task], scripts: list[Script]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    columns = [f"{t.label}_{part}" if part else t.label for t in tasks for part in t.marks]
    writer.writerow(["id", "total", *columns])
    for marked in scripts:
        # A spreadsheet would run such an id as a formula. A roster cannot have one; a folder can.
        quote = "'" * marked.student.lstrip().startswith(("=", "+", "-", "@"))
        marks = [marked.total, *(part.total for part in marked.all_parts)]
        writer.writerow([quote + marked.student, *(f"{mark:g}" for mark in marks)])
    content = text.getvalue()
    return content.encode("utf-8" if content.isascii() else "utf-8-sig")  # as Excel needs
