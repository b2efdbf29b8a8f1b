"""Runs a trained model of any task, or its export in ONNX or LiteRT, over a file.

    xlnet-tf predict --model_dir=runs/sst-2 --input_file=reviews.txt --output_file=labels.jsonl
    xlnet-tf predict --model_dir=runs/sst-2 --text="A fine film."
    xlnet-tf predict --model_dir=runs/sst-2 --input_file=new.txt --output_file=why.html --explain

The input is a table with the task's fields, such as text and text_pair; or, for one field, plain
text with an example a line. The output has a row for each of the input's, in order.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.jobs.prediction import FLAGS, predict_file

main = Command(__doc__, predict_file, FLAGS)

if __name__ == "__main__":
    sys.exit(main())
