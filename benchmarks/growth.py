"""Large corpora made from a real one, with a vocabulary that keeps growing as real text's does."""

import random
from collections import Counter
from collections.abc import Iterator
from typing import Any


def enlarged(records: list[dict[str, Any]], count: int) -> Iterator[dict[str, Any]]:
    """The records again and again. In each later round, a word that the corpus has only once or twice
    may take a new ending, at a rate that makes distinct words grow about as size to the power 0.6."""
    rng = random.Random(0)
    documents = [record["text"].split() for record in records]
    counts = Counter(word for words in documents for word in words)
    rare = [[place for place, word in enumerate(words) if counts[word] <= 2] for words in documents]
    for number in range(count):
        round_number, row = divmod(number, len(records))
        words = documents[row].copy()
        if round_number:
            letters = "abcdefghijklmnopqrstuvwxyz" if words[0].isascii() else "कखगघचछजझटठडढतथदधनपफबभमयरलव"
            ending = letters[round_number % 26] + letters[round_number // 26 % 26]
            for place in rare[row]:
                if rng.random() < 0.7 * round_number**-0.4:
                    words[place] += ending
            # Or the rounds would be copies of each other, and share all their bigrams.
            first, second = rng.randrange(len(words)), rng.randrange(len(words))
            words[first], words[second] = words[second], words[first]
        yield {"id": number, "text": " ".join(words), "label": records[row]["label"]}
