"""Checks that this machine's devices train, predict and save as they should.

    xlnet-tf check_setup
    xlnet-tf check_setup --use_tpu --use_bfloat16 --model_dir=gs://BUCKET/runs

It takes about two minutes, and leaves no file. Paste what it prints into a bug report.
"""

import sys
from dataclasses import dataclass

from xlnet_tf.cli.command import Command
from xlnet_tf.devices.environment import prepare, start_tensorflow
from xlnet_tf.devices.options import DeviceOptions
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs
from xlnet_tf.options import Values, flags_of, option, resolve


@dataclass(frozen=True)
class SetupOptions(DeviceOptions):
    model_dir: str = option(
        "", "A folder in which to try saving, such as a bucket's; by default, a temporary one."
    )
    init_checkpoint: str = option(
        "", "The released Base model, by any name, to hold to its published continuation."
    )


def run(given: Values) -> None:
    options, failed = resolve(SetupOptions, given), []
    if options.model_dir:
        outputs.check_model_folder(options.model_dir)
    prepare(options)
    start_tensorflow()
    from xlnet_tf.setup_check.checks import check_setup

    for subject, passed, detail in check_setup(options, options.model_dir, options.init_checkpoint):
        print(f"{'ok' if passed else 'FAILED':<8}{subject:<16}{detail}", flush=True)
        if not passed:
            failed.append(subject)
    print(f"Verdict: this setup {'does NOT work' if failed else 'works'}.", flush=True)
    if failed:
        raise XLNetError(f"These checks failed: {', '.join(failed)}.")


main = Command(__doc__, run, flags_of(SetupOptions))

if __name__ == "__main__":
    sys.exit(main())
