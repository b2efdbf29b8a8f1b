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
    print(f"The weights add up to within 1% of the change in {np.mean(shares <= 0.01):.1%}.")

    is_found = []
    for answer in answers:
        shorter = model.predict([without(answer, [place]) for place in range(len(answer["words"]))])
        deciding = [place for place, a in enumerate(shorter) if a["label"] != answer["label"]]
        if len(deciding) == 1:
            is_found.append(np.argmax(answer["weights"]) == deciding[0])
    print(f"The only word whose deletion changes a label weighs most in {sum(is_found)}", end=" ")
    print(f"of {len(is_found)} texts.")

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
