"""Exports a model of any task, or a bare backbone, for TensorFlow Serving, ONNX Runtime or LiteRT.

    xlnet-tf export_model --model_dir=runs/sst-2 --export_dir=exports/sst-2
    xlnet-tf export_model --model_dir=runs/sst-2 --export_dir=exports/sst-2-int8 \\
        --format=onnx --quantize=int8 --check_file=glue/SST-2

The export becomes the next numbered version once it has answered as `predict` does. Settings such
as --max_seq_length are the model's own unless given. A checkpoint of the 2019 code stores none:
give the flags that it was trained with.
"""

import shlex
import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.exports.options import ExportOptions
from xlnet_tf.inference.export_folder import SAVED_MODEL, read_description
from xlnet_tf.jobs.exporting import FLAGS, export
from xlnet_tf.options import Values, resolve


def run(given: Values) -> None:
    options, version = resolve(ExportOptions, given), export(given)
    if options.format != SAVED_MODEL:
        command = "predict" if read_description(version).task else "extract_features"
        print(f"Checked and wrote {version}. To run it without TensorFlow:\n")
        flags = [f"--model_dir={version}", "--input_file=IN", "--output_file=OUT"]
        print(shlex.join(["xlnet-tf", command, *flags]))
        return

    from xlnet_tf.exports.client import curl_line, docker_line, read_warm_up

    print(f"Checked and wrote {version}. To serve it, and to call it:\n")
    print(docker_line(options.export_dir))
    print(curl_line(options.export_dir, read_warm_up(version)[0]))


main = Command(__doc__, run, FLAGS)

if __name__ == "__main__":
    sys.exit(main())
