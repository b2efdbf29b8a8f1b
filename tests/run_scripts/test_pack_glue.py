import zipfile

import pytest

from run_scripts.pack_glue import main
from tests import support
from xlnet_tf.tasks.classification.benchmarks import BENCHMARKS
from xlnet_tf.tasks.classification.submission import TEST_ROWS


@pytest.fixture
def runs(tmp_path):
    for name, rows in TEST_ROWS.items():
        (folder := tmp_path / name[:4] / "submission").mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("index\tprediction\n" + "0\t1\n" * rows)
    return sorted(map(str, tmp_path.iterdir()))


def test_the_zip_has_every_tasks_file_at_its_top(runs, tmp_path):
    for _ in range(2):  # It replaces its own.
        assert main([*runs, f"--output_file={tmp_path}/glue.zip"]) == 0
    with zipfile.ZipFile(tmp_path / "glue.zip") as packed:
        assert {*packed.namelist()} == {b.submission for b in BENCHMARKS.values()} - {None}
        assert packed.read("MNLI-mm.tsv") == (tmp_path / "MNLI/submission/MNLI-mm.tsv").read_bytes()


def test_what_the_server_would_refuse_needs_partial(runs, tmp_path, capsys):
    (tmp_path / "WNLI/submission/WNLI.tsv").write_text("index\tprediction\n0\t1\n")
    flags = {"predict_dir": ",".join(runs[1:]), "output_file": tmp_path / "glue.zip"}
    message = support.refusal(main, capsys, **flags)
    assert "WNLI.tsv has 1 rows and not 146, AX.tsv is missing" in message
    assert not flags["output_file"].exists()
    support.run(main, **flags, partial=True)
    assert len(zipfile.ZipFile(flags["output_file"]).namelist()) == 10


def test_two_runs_of_a_task_a_run_of_none_and_anothers_file_are_refused(runs, tmp_path, capsys):
    def refusal(*folders):
        return support.refusal(main, capsys, predict_dir=",".join(folders), output_file=target)

    target = tmp_path / "glue.zip"
    assert "are for one task" in refusal(*runs, runs[0])
    assert "has no predictions" in refusal(str(tmp_path))
    target.write_text("mine")
    assert "--overwrite" in refusal(*runs)
    support.run(main, predict_dir=",".join(runs), output_file=target, overwrite=True)
    assert zipfile.is_zipfile(target)
