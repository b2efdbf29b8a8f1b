import pytest

from xlnet_tf import XLNetBackbone, XLNetClassifier, XLNetError
from xlnet_tf.checkpoints.folder import StoredTask
from xlnet_tf.checkpoints.weights import named_weights
from xlnet_tf.jobs.loading import member_named
from xlnet_tf.model.headed import ManyHeads


def stored(*names):
    def entry(name):
        settings = {"task_name": name, "head_scope": f"classification_{name}"}
        return {"task": "classification", "settings": settings}

    return StoredTask("multitask", {"tasks": {name: entry(name) for name in names}})


@pytest.mark.parametrize("name", ["mnli_matched", "MNLI_mismatched", "ax"])
def test_mnlis_tasks_find_the_head_that_they_share(name):
    assert member_named(stored("rte", "mnli_matched"), name).settings["task_name"] == "mnli_matched"


def test_another_benchmark_finds_none():
    with pytest.raises(XLNetError, match="Unknown task 'qnli'"):
        member_named(stored("rte", "mnli_matched"), "qnli")


@pytest.mark.parametrize("settings", [{}, {"tasks": []}, {"tasks": {"a": {"task": "squad"}}}])
def test_a_damaged_task_file_is_named(settings):
    with pytest.raises(XLNetError, match=r"task\.json"):
        member_named(StoredTask("multitask", settings), "a")


def test_models_share_the_layers_that_have_one_name(tiny_release):
    backbone = XLNetBackbone.from_checkpoint(tiny_release)
    first, second = XLNetClassifier(backbone, 2, "a"), XLNetClassifier(backbone, 3, "b")
    weights = named_weights(ManyHeads({"a": first, "b": second}))
    assert weights["model/sequnece_summary/summary/kernel"] is second.pooling.projection.kernel
    assert first.pooling is second.pooling
    assert weights["model/a/logit/kernel"] is first.logit.kernel
    assert weights["model/b/logit/kernel"] is second.logit.kernel
