"""Measures how well a classifier's explanations add up, and whether their words matter.

python -m benchmarks.explanations runs/small glue/SST-2/dev.tsv
"""

import sys
from collections.abc import Iterable

import numpy as np

import xlnet_tf
from xlnet_tf.inference.explanation import Explanation


def without(answer: Explanation, places: Iterable[int]) -> str:
    """Returns the text less the words at these places."""
    text = answer.texts[0]
    for place in sorted(places, reverse=True):
        text = text[: answer["starts"][place]] + text[answer["ends"][place] :]
    return text


def main(model_dir: str, path: str) -> None:
    model = xlnet_tf.load(model_dir)
    records = xlnet_tf.read("classification", path, text_column="sentence", quoting=False)
    answers = model.explain([record["text"] for record in records])
    left = np.abs([answer["unexplained"] for answer in answers])
    shares = left / np.abs([answer["logit"] - answer["baseline_logit"] for answer in answers])
    print(f"{len(answers)} texts. Unexplained: at most {left.max():.4f} of a logit.")
    print(f"As a share of the change: {np.median(shares):.2%} median, {shares.max():.2%} at most.")

    draw = np.random.default_rng(0)
    orders = {
        "heaviest": [np.argsort(answer["weights"])[::-1] for answer in answers],
        "random": [draw.permutation(len(answer["words"])) for answer in answers],
    }
    for name, order in orders.items():
        shorter = model.predict([without(a, o[:2]) for a, o in zip(answers, order, strict=True)])
        changed = np.mean([a["label"] != b["label"] for a, b in zip(answers, shorter, strict=True)])
        print(f"Deleting two {name} words changes {changed:.0%} of the labels.")


if __name__ == "__main__":
    main(*sys.argv[1:])
