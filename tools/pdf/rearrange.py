"""Changes to a page's tree that suit it to paper."""

import re

from bs4 import BeautifulSoup, Tag

from ..pages.exercises import Exercise

QUESTION = re.compile(r"\d+\.")


def number_exercises(tree: BeautifulSoup, exercises: dict[str, Exercise]) -> None:
    """Head each statement as the site does, and bring the link to its solution into the box."""
    for box in tree.select("box.exercise"):
        if not (exercise := exercises.get(str(box["label"]))):
            continue
        title = box.select("header")[0]
        title.insert(0, f"Exercise {exercise.number} (")
        title.append(")")
        after = box.find_next_sibling()
        if isinstance(after, Tag) and after.a and after.get_text().strip() == "Solution":
            after.name = "footer"
            box.append(after)


def link_statement(tree: BeautifulSoup, exercise: Exercise) -> None:
    """Head a solution's copy of the statement with the way back, and not with its title again."""
    for title in tree.select("box.exercise > header", limit=1):
        href = f"/{exercise.chapter.docname}.md#{exercise.label}"
        title.clear()
        title.append(tree.new_tag("a", href=href, string=f"Exercise {exercise.number}"))
    for line in tree.select("box.exercise + p", limit=1):
        line.decompose()  # the site's way back


def gather_answers(tree: BeautifulSoup) -> None:
    """Paper cannot fold an answer away, so those to numbered questions go to the chapter's end."""
    answers, last = [], None
    for box in tree.select("box.dropdown"):
        if (number := _question_number(box)) and box.p:
            box.select("header")[0].decompose()
            box.p.insert(0, " ")
            box.p.insert(0, tree.new_tag("strong", string=number))
            last = box.find_previous_sibling()
            answers.append(box.extract())
    if not last:
        return
    pointer = '<footer><a href="#answers-to-the-questions">Answers</a></footer>'
    last.insert_after(BeautifulSoup(pointer, "html.parser"))
    tree.append(
        tree.new_tag("h2", id="answers-to-the-questions", string="Answers to Check yourself")
    )
    section = tree.new_tag("small")
    tree.append(section)
    for answer in answers:
        section.extend(list(answer.contents))


def _question_number(box: Tag) -> str | None:
    """The bold number that opens the question, if the box is under the heading Check yourself."""
    heading = box.find_previous("h2")
    if not heading or heading.get_text() != "Check yourself":
        return None
    for earlier in box.find_previous_siblings():
        if earlier is heading:
            break
        if earlier.strong and QUESTION.fullmatch(number := earlier.strong.get_text()):
            return number
    return None
