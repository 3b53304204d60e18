"""A made-up task in which only the order of two words decides the label."""

import json
import random
from pathlib import Path

SYLLABLES = [consonant + vowel for consonant in "कखगचजटडतदनपबमरलस" for vowel in ("", "ा", "ि", "ु", "े", "ो")]


def write(folder: Path, train_rows: int = 4_000, test_rows: int = 1_000) -> None:
    """Both words are in every document, anywhere in it but never side by side, so bigrams cannot tell."""
    rng = random.Random(0)
    fillers = ["".join(rng.choices(SYLLABLES, k=3)) for _ in range(300)]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("train", train_rows), ("test", test_rows)):
        with (folder / f"{name}.jsonl").open("w", encoding="utf-8") as file:
            for _ in range(rows):
                words = rng.choices(fillers, k=rng.randint(8, 20))
                first, second = rng.sample(range(len(words) - 1), 2)
                words[first + (first > second)], words[second + (second > first)] = "बाघ", "हात्ती"
                record = {"text": " ".join(words), "label": "tiger first" if first < second else "elephant first"}
                print(json.dumps(record, ensure_ascii=False), file=file)
