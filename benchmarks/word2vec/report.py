"""The comparison as a Markdown table, with a verdict on each target."""

from collections.abc import Sequence

from benchmarks.suite import OURS
from benchmarks.word2vec.comparison import Result

TARGET_SPEEDUP = 10.0
MAX_POINTS_BEHIND = 1.5

_HEADER = (
    "| mode | contender | M words/s | with vocabulary | accuracy | by seed | analogies |",
    "| --- | --- | ---: | ---: | ---: | ---: | ---: |",
)
_LEGEND = (
    "Words are the text's, before subsampling, times the epochs. gensim turns words into ids in\n"
    "every epoch, so both of its speeds include that. gpuops does so once, with the vocabulary,\n"
    "so only its second speed does. `gensim` trains from lists in memory, and `gensim-file` from\n"
    "its `corpus_file` format."
)


def as_markdown(setting: str, results: Sequence[Result]) -> str:
    ours = {result.mode: result for result in results if result.contender == OURS}
    verdicts = [
        verdict(ours[peer.mode], peer)
        for peer in results
        if peer.contender != OURS and peer.mode in ours
    ]
    table = "\n".join([*_HEADER, *map(_row, results)])
    return "\n\n".join(block for block in (setting, table, _LEGEND, "\n".join(verdicts)) if block)


def verdict(ours: Result, peer: Result) -> str:
    speedup = ours.words_per_second / peer.words_per_second
    overall = ours.words_per_second_with_vocabulary / peer.words_per_second_with_vocabulary
    lead = ours.accuracy - peer.accuracy
    return (
        f"- {ours.mode} against {peer.contender}: at least {TARGET_SPEEDUP:g}x in training "
        f"{_outcome(speedup >= TARGET_SPEEDUP)} ({speedup:.2f}x; {overall:.2f}x with the "
        f"vocabulary), at most {MAX_POINTS_BEHIND:g} points behind "
        f"{_outcome(lead >= -MAX_POINTS_BEHIND)} ({lead:+.2f})"
    )


def _outcome(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def _row(result: Result) -> str:
    cells = (
        result.mode,
        result.contender,
        f"{result.words_per_second / 1e6:.2f}",
        f"{result.words_per_second_with_vocabulary / 1e6:.2f}",
        f"{result.accuracy:.2f}%",
        ", ".join(f"{accuracy:.1f}" for accuracy in result.accuracies),
        f"{result.runs[0].asked:,}",
    )
    return f"| {' | '.join(cells)} |"
