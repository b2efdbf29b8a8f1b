"""Predicting SST-2's dev set as usual, and with every row padded to `max_seq_length`.

    python -m benchmarks.padding MODEL_DIR SST2_FOLDER

Each way first predicts enough to have compiled its shapes. Run it on an idle machine.
"""

import sys
import time

import numpy as np

import xlnet_tf

BATCH_SIZE = 32


def main(model_dir: str, data_dir: str) -> None:
    records = xlnet_tf.read("classification", f"{data_dir}/dev.tsv", text_column="sentence")
    texts = [record["text"] for record in records]
    logits = []
    for padded in (False, True):
        model = xlnet_tf.load(model_dir, BATCH_SIZE, pad_to_max_length=padded)
        model.predict(texts[: BATCH_SIZE + len(texts) % BATCH_SIZE] if padded else texts)
        start = time.perf_counter()
        logits.append([answer["logits"] for answer in model.predict(texts)])
        print(f"pad_to_max_length={padded}: {time.perf_counter() - start:.1f} s")
    print(f"largest difference in logits: {np.abs(np.diff(logits, axis=0)).max():.1e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
