"""Accuracy on word analogies, by the rule of gensim's `evaluate_word_analogies`."""

from collections.abc import Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

# Four words: a is to b as c is to d.
Question = tuple[str, ...]

# Bounds the matrix of similarities, which has a column for each word.
QUESTIONS_AT_ONCE = 512


def read_questions(file: Path) -> list[Question]:
    """Lower-cased lines of four words. A line that starts with a colon is a heading."""
    lines = file.read_text(encoding="utf-8").lower().splitlines()
    questions = [tuple(line.split()) for line in lines if line.strip() and line[0] != ":"]
    if not questions or any(len(question) != 4 for question in questions):
        raise ValueError(f"{file} must hold analogies, four words a line")
    return questions


def score(vectors: Tensor, words: Sequence[str], questions: Sequence[Question]) -> tuple[int, int]:
    """How many questions are answered correctly, and how many have all four words in `words`.

    The answer is the word, other than a, b and c, nearest in angle to b - a + c in unit vectors.
    """
    row_of = {word: row for row, word in enumerate(words)}
    asked = [
        [row_of[word] for word in question]
        for question in questions
        if all(word in row_of for word in question)
    ]
    if not asked:
        raise ValueError("no analogy has all four of its words in the vocabulary")
    units = F.normalize(vectors, dim=1)
    correct = 0
    for rows in torch.tensor(asked, device=vectors.device).split(QUESTIONS_AT_ONCE):
        a, b, c, d = rows.unbind(1)
        similarities = (units[b] - units[a] + units[c]) @ units.T
        answers = similarities.scatter_(1, rows[:, :3], -torch.inf).argmax(1)
        correct += int((answers == d).sum())
    return correct, len(asked)
