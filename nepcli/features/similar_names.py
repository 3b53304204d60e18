"""Finds label names that are probably two spellings of one name, such as "sport" and "sports"."""

import re
from itertools import pairwise

# Vowel length, the three sibilants, ब and व, and nasal signs: the usual slips in Nepali and Hindi.
_SOUNDS = str.maketrans("ीूईऊशषवँ", "िुइउससबं", " _-")
_EDGES = ".,;:!?।'\""
SHORTEST_MISTYPED = 6  # characters; shorter names differ by one letter on purpose
LONGEST_MISTYPED = 40
RARITY = 5  # a mistyped name is at least this many times rarer than the right one


def similar_pairs(names: list[str], counts: list[int]) -> list[tuple[int, int]]:
    """Pairs of places in `names`, with the commoner name first."""
    pairs = set()
    first_with: dict[str, int] = {}
    first_near: dict[str, int] = {}
    for place in sorted(range(len(names)), key=lambda place: -counts[place]):
        name = _outline(names[place])
        if (other := first_with.setdefault(name, place)) != place:
            pairs.add((other, place))
        elif SHORTEST_MISTYPED <= len(name) <= LONGEST_MISTYPED and not re.search(r"\d", name):
            # Two names differ by one typing mistake if they are equal after a letter is removed from one or both.
            for variant in {name, *(name[:start] + name[end:] for start, end in pairwise(range(len(name) + 1)))}:
                if counts[other := first_near.setdefault(variant, place)] >= RARITY * counts[place] and other != place:
                    pairs.add((other, place))
    return sorted(pairs)


def _outline(name: str) -> str:
    """The name without the details in which spellings often differ, such as vowel length or a plural ending."""
    if not any(map(str.isalpha, name)):  # -1 and 1, or + and -
        return name
    name = name.strip(_EDGES)
    name = name[:-1].translate(_SOUNDS) + (name[-1] if name[-1] == "-" else name[-1].translate(_SOUNDS))  # the grade A-
    return re.sub("(?<=...)(ies|es|[sey]|हरु)$", "", name)
