"""Packs runs' test predictions into the one zip that GLUE's server takes.

    xlnet-tf pack_glue runs/glue/* --output_file=glue.zip

Each folder has the `submission/` that `run_classifier --do_predict --eval_split=test` writes.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.options import Values, flags_of, resolve
from xlnet_tf.tasks.classification.submission import SubmissionOptions, pack_submission


def run(given: Values) -> None:
    options = resolve(SubmissionOptions, given)
    print(f"Wrote {options.output_file}, with {', '.join(pack_submission(options))}.")


main = Command(__doc__, run, flags_of(SubmissionOptions), operands="predict_dir")

if __name__ == "__main__":
    sys.exit(main())
