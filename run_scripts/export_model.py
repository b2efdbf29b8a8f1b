"""Exports a model of any task, or a bare backbone, for TensorFlow Serving.

    xlnet-tf export_model --model_dir=runs/sst-2 --export_dir=exports/sst-2

The export takes raw text. It becomes the next numbered version once it has answered as `predict`
does. Settings such as --max_seq_length are the model's own unless given. A checkpoint of the 2019
code stores none: give the flags that it was trained with.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.config.export import MODEL_SETTINGS, ExportOptions
from xlnet_tf.config.given import Given
from xlnet_tf.jobs.api import check_export, run_export


def run(given: Given) -> None:
    from xlnet_tf.serving.instructions import curl_line, docker_line
    from xlnet_tf.serving.request import read_warm_up

    options, version = given.get(ExportOptions), run_export(given)
    print(f"Checked and wrote {version}. To serve it, and to call it:\n")
    print(docker_line(options.export_dir))
    print(curl_line(options.export_dir, read_warm_up(version)[0]))


main = Command(__doc__, run, [ExportOptions, *MODEL_SETTINGS], check=check_export)

if __name__ == "__main__":
    sys.exit(main())
