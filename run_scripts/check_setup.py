"""Checks that this machine's devices train, predict and save as they should.

    xlnet-tf check_setup
    xlnet-tf check_setup --use_tpu --use_bfloat16 --model_dir=gs://BUCKET/runs

It takes about two minutes, and leaves no file. Paste what it prints into a bug report.
"""

import sys

from xlnet_tf.cli.command import Command
from xlnet_tf.config.devices import DeviceOptions, SetupOptions
from xlnet_tf.config.given import Given
from xlnet_tf.errors import XLNetError
from xlnet_tf.jobs import outputs


def check(given: Given) -> None:
    if model_dir := given.get(SetupOptions).model_dir:
        outputs.check_model_folder(model_dir)


def run(given: Given) -> None:
    from xlnet_tf.jobs.check_setup import check_setup

    failed = []
    for subject, passed, detail in check_setup(given.get(DeviceOptions), given.get(SetupOptions)):
        print(f"{'ok' if passed else 'FAILED':<8}{subject:<16}{detail}", flush=True)
        if not passed:
            failed.append(subject)
    print(f"Verdict: this setup {'does NOT work' if failed else 'works'}.", flush=True)
    if failed:
        raise XLNetError(f"These checks failed: {', '.join(failed)}.")


main = Command(__doc__, run, [SetupOptions, DeviceOptions], check=check)

if __name__ == "__main__":
    sys.exit(main())
