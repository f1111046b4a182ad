"""The thinking protocol, on token ids: open thinking, insert the prefix, mask, close, insert the answer prefix."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from lotinterp.errors import InputError
from lotinterp.formats import FORMATS, THINKING_TAG, Sampling
from lotinterp.generation.controls import Control
from lotinterp.generation.engine import Dialogue, Request, Trace
from lotinterp.hashing import hashed_seed
from lotinterp.interventions.edits import EditedSpan
from lotinterp.loops import find_loop
from lotinterp.models.chat import Chat
from lotinterp.scripts.mask import MaskSpec
from lotinterp.scripts.unicode import unfinished_tail
from lotinterp.traces import LOOP


def _openings(chat: Chat, prompt: str, control: Control) -> tuple[list[int], list[int]]:
    """What comes before the prefix while thinking, and while answering."""
    framing = control.system_prompt, control.instruction
    return chat.opening(prompt, *framing), chat.opening(prompt, *(control.answer_framing or framing))


def _inserted(chat: Chat, prompt: str, control: Control) -> int:
    """The most tokens of a sequence that the model does not write."""
    fixed = chat.continuation(control.prefix) + chat.closing(control.answer_prefix, with_before=True)
    return max(map(len, _openings(chat, prompt, control))) + len(fixed)


def longest_sequence(chat: Chat, prompt: str, control: Control) -> int:
    inserted = _inserted(chat, prompt, control)
    if inserted + 2 > chat.context_length:
        raise InputError(
            f"The prompt {prompt[:40]!r}... takes {inserted:,} tokens, which leaves no room to think in the "
            f"model's context of {chat.context_length:,}."
        )
    return min(inserted + control.max_thinking_tokens + control.max_answer_tokens, chat.context_length)


def think(chat: Chat, prompt: str, control: Control, seed: int, sampling: Sampling) -> Dialogue:
    opening, answer_opening = _openings(chat, prompt, control)
    prefix, marker, ends = chat.continuation(control.prefix), chat.format.marker, tuple(sorted(chat.end_ids))
    longest = longest_sequence(chat, prompt, control)
    budget = min(control.max_thinking_tokens, longest - _inserted(chat, prompt, control) - 1)
    # A model that has a closing marker must write it, and may not end its turn instead.
    mask = MaskSpec(control.scripts, tuple(chat.continuation(marker)), () if marker else ends)
    given, is_closed = _given_thinking(chat, control, budget)
    written, thinking_loops, is_asked = given, False, is_closed is None and len(given) < budget
    if is_asked:
        edited = _edited(control, opening + prefix, budget)
        ids, own_mask = opening + prefix + given, mask if control.scripts else None
        request = Request(ids, budget - len(given), seed, marker, own_mask, edited, sampling=sampling)
        written, thinking_loops = yield from _until_a_loop(request, control, given)

    thinking = given if is_closed else _before_marker(chat, written) if marker else None
    closed_itself = thinking is not None
    if thinking is None:
        thinking, ended = _without_ending(chat, written)
        closed_itself = ended and not marker
    start, end = len(opening + prefix), len(opening + prefix + thinking)
    trace = {"prefix_start": len(opening), "thinking_start": start, "thinking_end": end}
    if not marker:
        _refuse_own_markers(chat, opening, thinking)
        if closed_itself and is_asked and not control.answer_prefix:
            # Without markers, the reply is both the reasoning and the answer.
            return _finished(
                chat, opening + prefix + written, trace | {"answer_start": start, "answer_end": end}, "stop", True
            )

    middle = prefix + thinking + chat.closing(control.answer_prefix, with_before=not closed_itself)
    budget = max(1, min(control.max_answer_tokens, longest - max(len(opening), len(answer_opening)) - len(middle)))
    answer_mask = MaskSpec(control.scripts, ends=ends) if control.mask_answer else None
    # The answer reads the thinking as it was edited, also where its states have to be computed again.
    edited = _edited(control, answer_opening + prefix, len(thinking))
    seed = hashed_seed(seed, "answer")
    request = Request(answer_opening + middle, budget, seed, "", answer_mask, edited, sampling=sampling)
    written, answer_loops = yield from _until_a_loop(request, control, [])
    answer, ended = _without_ending(chat, written)
    ids = opening + middle
    trace |= {"answer_start": len(ids), "answer_end": len(ids) + len(answer)}
    # Thinking that a continuation closes on purpose has not run out of budget.
    cut = control.continuation
    as_asked = closed_itself or (cut and (cut.closes or (is_closed is not None and cut.closed_itself)))
    finish = "budget" if not as_asked else "stop" if ended else "length"
    if (thinking_loops and not closed_itself) or (answer_loops and not ended):
        finish = LOOP
    return _finished(chat, ids + (written if ended else answer), trace, finish, ended)


def _given_thinking(chat: Chat, control: Control, budget: int) -> tuple[list[int], bool | None]:
    """What a continuation keeps and inserts. Then None if the model thinks on, or else whether it had closed there."""
    if (cut := control.continuation) is None:
        return [], None
    is_ours = cut.ids is not None and cut.tokenizer in ("", chat.vocabulary.fingerprint)
    whole = np.asarray(cut.ids).tolist() if is_ours else chat.continuation(cut.thinking)
    kept = whole[: int(cut.share * len(whole) + 1e-9)]
    if cut.share == 1 and not cut.inserted and len(whole) <= budget and chat.format.marker:
        # Thinking that was imported as text has lost the white space before its marker.
        return whole, cut.closed_itself and is_ours
    if cut.inserted:
        kept = _without_ending(chat, kept)[0] + chat.continuation(cut.inserted)
    return kept[:budget], False if cut.closes else None


def _until_a_loop(
    request: Request, control: Control, given: list[int]
) -> Generator[Request, list[int], tuple[list[int], bool]]:
    """The given and the new ids, and whether they loop. They are cut here, since engines stop at different delays."""
    written = given + (yield replace(request, stops_loops=not control.keeps_loops))
    position = find_loop(written)
    return written if control.keeps_loops else written[:position], position is not None


def _edited(control: Control, before: list[int], tokens: int) -> EditedSpan | None:
    if (edit := control.intervention) is None:
        return None
    # The first position's state is huge whatever its token, and no direction is measured there.
    start = len(before) if edit.span == "thinking" else 1
    return EditedSpan(edit, start, len(before) + tokens * (edit.span != "prompt"))


def _finished(chat: Chat, ids: list[int], positions: dict[str, int], finish: str, ended: bool) -> Trace:
    thinking, answer = (ids[positions[f"{part}_start"] : positions[f"{part}_end"]] for part in ("thinking", "answer"))
    return {
        "thinking": chat.decode(thinking),
        "answer": chat.decode(answer).strip(),
        "finish": finish,
        "answer_cut": not ended,
        "token_ids": np.array(ids, dtype=np.int32),
        **positions,
        "tokenizer": chat.vocabulary.fingerprint,
    }


def _refuse_own_markers(chat: Chat, prompt: list[int], reply: list[int]) -> None:
    start = chat.decode(reply[:32]).lstrip()
    refusal = "The model was taken for a plain one, but opens its own thinking with"
    for name, row in reversed(FORMATS.items()):
        if row.marker and start.startswith(row.opening.strip()):
            raise InputError(f"{refusal} {row.opening.strip()}. Name its format: --thinking-format {name}")
    # A plain model may write a tag that its prompt asks for.
    if (tag := THINKING_TAG.match(start)) and tag[0] not in chat.decode(prompt):
        raise InputError(f"{refusal} {tag[0]}. Name its markers: --thinking-markers OPEN CLOSE")


def _before_marker(chat: Chat, written: list[int]) -> list[int] | None:
    """The ids before the closing marker, if the model wrote one, in whichever tokens."""
    data = chat.vocabulary.join(written)
    offset = data.find(chat.format.marker.encode())
    if offset < 0:
        return None
    ends = np.cumsum([0, *(len(chat.vocabulary.join([token])) for token in written)])
    whole = int(np.searchsorted(ends, offset, side="right")) - 1
    # One token can end the thinking and begin the marker, as ".</" does.
    return written[:whole] + chat.continuation(data[ends[whole] : offset].decode(errors="ignore"))


def _without_ending(chat: Chat, written: list[int]) -> tuple[list[int], bool]:
    """The ids less an end token or a character that the budget cut short, and whether the model ended."""
    if written and written[-1] in chat.end_ids:
        return written[:-1], True
    kept = len(written)
    while kept and unfinished_tail(chat.vocabulary.join(written[max(0, kept - 3) : kept])):
        kept -= 1
    return written[:kept], False
