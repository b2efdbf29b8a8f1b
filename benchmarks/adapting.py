"""What pretraining on BANKING77's texts gains, when a tenth of them have labels.

    python -m benchmarks.adapting RELEASE BANKING77_FOLDER

Each accuracy is on the test texts, which neither pretraining nor fine-tuning reads.
"""

import sys
import tempfile

import xlnet_tf
from benchmarks.better_models import COMMON, SEEDS, by_intent, joined

PRETRAINING: dict = {"learning_rate": 3e-3, "num_epochs": 8}
FINE_TUNING = {**COMMON, "train_steps": 600}


def main(release: str, data_dir: str) -> None:
    train, test = (joined(by_intent(f"{data_dir}/{s}.csv").values()) for s in ("train", "test"))
    texts = [row["text"] for number, row in enumerate(train) if number % 20]
    held_out = [row["text"] for row in train[::20]]
    with tempfile.TemporaryDirectory() as folder:
        options: dict = {"init_checkpoint": release, "model_dir": f"{folder}/adapted"}
        adapted = xlnet_tf.pretrain(texts, held_out, **options, **PRETRAINING)
        before, after = adapted.scores["eval_loss_before"], adapted.scores["eval_loss"]
        print(f"held-out loss: {before:.2f} before, {after:.2f} after", flush=True)
        for seed in SEEDS:
            for name, model in {"as released": release, "adapted": adapted}.items():
                options = {"init_checkpoint": model, "model_dir": f"{folder}/{name} {seed}"}
                options |= {**FINE_TUNING, "seed": seed}
                run = xlnet_tf.fine_tune("classification", train[seed::10], **options)
                accuracy = xlnet_tf.evaluate(run, test)["eval_accuracy"]
                print(f"seed {seed}, {name}: accuracy {accuracy:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
