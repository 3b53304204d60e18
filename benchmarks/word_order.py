"""A made-up task in which only the order of two words decides the label."""

import random

SYLLABLES = [consonant + vowel for consonant in "कखगचजटडतदनपबमरलस" for vowel in ("", "ा", "ि", "ु", "े", "ो")]


def records(count: int) -> list[dict[str, str]]:
    """Both words are in every document, anywhere in it but never side by side, so no bigram can tell."""
    rng = random.Random(0)
    fillers = ["".join(rng.choices(SYLLABLES, k=3)) for _ in range(300)]
    made = []
    for _ in range(count):
        words = rng.choices(fillers, k=rng.randint(8, 20))
        tiger, elephant = rng.sample(range(len(words) - 1), 2)
        words[tiger + (tiger > elephant)], words[elephant + (elephant > tiger)] = "बाघ", "हात्ती"
        made.append({"text": " ".join(words), "label": "tiger first" if tiger < elephant else "elephant first"})
    return made
