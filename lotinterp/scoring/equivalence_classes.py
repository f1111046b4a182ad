"""Equivalence classes of answers, as NoveltyBench forms them."""

from collections.abc import Callable, Hashable, Iterable, Sequence


def partition[Item: Hashable](
    sets: Sequence[Sequence[Item]], same: Callable[[list[tuple[Item, Item]]], Iterable[bool]]
) -> list[list[int]]:
    """The class of each answer: that of the first class whose first member it matches, or a new one.

    In round k each set's first unplaced answer founds class k. So one call to `same` serves all the sets,
    and asks only what comparing one pair at a time would ask, and no pair twice.
    """
    classes = [[0] * len(answers) for answers in sets]
    unplaced = {number: list(range(len(answers))) for number, answers in enumerate(sets)}
    verdicts: dict[tuple[Item, Item], bool] = {}
    while unplaced := {number: rest for number, rest in unplaced.items() if len(rest) > 1}:
        pairs = {(n, i): (sets[n][rest[0]], sets[n][i]) for n, rest in unplaced.items() for i in rest[1:]}
        if new := [pair for pair in dict.fromkeys(pairs.values()) if pair not in verdicts]:
            verdicts.update(zip(new, same(new), strict=True))
        for number, rest in unplaced.items():
            unplaced[number] = [index for index in rest[1:] if not verdicts[pairs[number, index]]]
            for index in unplaced[number]:
                classes[number][index] += 1
    return classes
