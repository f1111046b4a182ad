"""A translated benchmark whose prompts ask for the answer in a box, which is read alike in every language."""

from collections.abc import Iterator, Sequence
from string import ascii_uppercase
from typing import Any

from lotinterp.readers.source import column_key
from lotinterp.tasks import instructions
from lotinterp.tasks.golds import gold_letter
from lotinterp.tasks.sources import Record, Sheet
from lotinterp.tasks.table_task import TableTask

# The spellings of the two columns that every such benchmark has.
COLUMNS = {"question": "question", "problem": "question", "answer": "answer", "gold": "answer"}


class BoxedTask(TableTask):
    """Its `kind` is `math` or `choice`. With `group = "subject"`, its `columns` give a subject."""

    columns = COLUMNS

    def options(self, row: Record) -> Sequence[str]:
        """Empty if there are none, or the question holds them."""
        return ()

    def identity(self, row: Record) -> dict[str, Any]:
        """`question_id`, which translations share, and any other columns that describe the question."""
        return {"question_id": f"{self.name}-{row.identifier()}"}

    def questions(self, sheet: Sheet) -> Iterator[dict[str, Any]]:
        is_choice = self.kind == "choice"
        instruction = instructions.BOXED_LETTER if is_choice else instructions.BOXED_RESULT
        for row in sheet.records():
            options = "\n".join(map("{}. {}".format, ascii_uppercase, self.options(row), strict=False))
            # An odd gold is kept, and checking counts it as unreadable.
            gold = row.text_or_blank("answer")
            yield {
                **self.identity(row),
                "prompt": "\n\n".join(filter(None, [row.text("question"), options, instruction[row.language]])),
                "input_language": row.language,
                "gold": (is_choice and gold_letter(gold)) or gold,
                **({"subject": column_key(row.text("subject"))} if self.group == "subject" else {}),
            }
