"""transformers loads what we write, and we load what it writes, with the same outputs."""

import dataclasses
import json

import numpy as np
import pytest

import xlnet_tf
from run_scripts.convert_checkpoint import main as convert_checkpoint
from tests import support
from tests.checkpoints.support import SQUARE, assert_same_weights, cut_off
from xlnet_tf.checkpoints.bundle import Checkpoint
from xlnet_tf.checkpoints.folder import StoredTask, write_description
from xlnet_tf.checkpoints.locate import locate
from xlnet_tf.checkpoints.source import ModelSource
from xlnet_tf.checkpoints.weights import named_weights, restore
from xlnet_tf.model.language_model import XLNetLanguageModel
from xlnet_tf.tasks import TASKS

pytestmark = pytest.mark.slow

torch = pytest.importorskip("torch", reason="needs PyTorch and transformers")
transformers = pytest.importorskip("transformers", reason="needs PyTorch and transformers")

IDS = np.random.default_rng(0).integers(9, 500, (4, 9))
SEGMENTS = np.tile([0, 0, 0, 0, 1, 1, 1, 1, 2], (4, 1))
REAL = np.arange(9) >= np.array([[0], [3], [1], [0]])  # transformers pads on the left.
OURS = {"token_ids": IDS, "segment_ids": SEGMENTS, "padding_mask": REAL}
THEIRS = {
    "input_ids": torch.tensor(IDS),
    "token_type_ids": torch.tensor(SEGMENTS),
    "attention_mask": torch.tensor(REAL).float(),
}
UNPADDED = [0, 3]
"""The rows on which transformers' `first` and `mean` summaries do not read padding."""


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def their_tokenizer(tiny_vocabulary):
    folder = tiny_vocabulary.parent
    return transformers.XLNetTokenizer.from_pretrained(folder, model_input_names=list(THEIRS))


def make(architecture, **options):
    """Returns one of their models, with every weight random and large enough to matter."""
    sizes = {"vocab_size": 500, "d_model": 32, "n_layer": 2, "n_head": 4, "d_inner": 48}
    model = getattr(transformers, architecture)(transformers.XLNetConfig(**sizes, **options))
    generator = torch.Generator().manual_seed(0)
    for name, weight in model.named_parameters():
        weight.data.normal_(float(name.lower().endswith("norm.weight")), 0.3, generator=generator)
    return model.eval()


def written(path, target, **flags):
    """Converts one of our models, and returns it as transformers loads it."""
    flags |= {"model_dir": path, "output_dir": target, "output_format": "huggingface"}
    support.run(convert_checkpoint, **flags)
    [architecture] = support.read_json(target / "config.json")["architectures"]
    model, report = getattr(transformers, architecture).from_pretrained(
        target, output_loading_info=True
    )
    assert not any(report.values())
    return model


@pytest.fixture
def there_and_back(tmp_path, their_tokenizer):
    """Saves their model. Returns the folder, and the model before and after a trip through ours."""

    def travel(model):
        model.save_pretrained(tmp_path / "theirs")
        their_tokenizer.save_pretrained(tmp_path / "theirs")
        support.run(convert_checkpoint, model_dir=tmp_path / "theirs", output_dir=tmp_path / "ours")
        back = written(tmp_path / "ours", tmp_path / "back")
        assert type(back) is type(model)
        torch.testing.assert_close(back.state_dict(), model.state_dict(), rtol=0, atol=0)
        return tmp_path / "theirs", (model, back)

    return travel


def assert_close(ours, theirs, where=...):
    np.testing.assert_allclose(np.array(ours)[where], np.array(theirs)[where], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"ff_activation": "gelu_new"}, {"ff_activation": "relu", "clamp_len": 3}]
)
def test_backbone(there_and_back, options):
    path, models = there_and_back(make("XLNetModel", mem_len=5, **options))
    backbone = xlnet_tf.XLNetBackbone.from_checkpoint(path, mem_len=5)
    first = backbone({"token_ids": IDS})
    second = backbone(OURS | {"memory": first["memory"]})
    for model in models:
        assert_close(backbone(OURS)["hidden"], model(**THEIRS).last_hidden_state, REAL)
        memory = [layer[-5:] for layer in model(THEIRS["input_ids"]).mems]
        assert_close(second["hidden"], model(**THEIRS, mems=memory).last_hidden_state, REAL)


def test_attention_weights_from_embeddings(tmp_path):
    model = make("XLNetModel", mem_len=5)
    model.save_pretrained(tmp_path)
    backbone = xlnet_tf.XLNetBackbone.from_checkpoint(tmp_path, mem_len=5)
    memory = backbone({"token_ids": IDS})["memory"]
    embeddings = np.random.default_rng(1).normal(size=(4, 9, 32)).astype(np.float32)
    more = {"embeddings": embeddings, "memory": memory, "target_positions": np.full((4, 1), 5)}
    ours = backbone(OURS | more | {"token_ids": None}, attention_weights=True)
    target = torch.eye(9)[5].expand(4, 1, 9)
    theirs = model(
        **THEIRS | {"input_ids": None},
        inputs_embeds=torch.tensor(embeddings),
        mems=list(torch.tensor(memory.numpy()).permute(1, 2, 0, 3)),
        target_mapping=target,
        perm_mask=target.expand(4, 9, 9),
        output_attentions=True,
    )
    for layer, (content, query) in enumerate(theirs.attentions):
        by_query = np.swapaxes(ours["attention_weights"][:, layer], 1, 2)
        assert_close(by_query, content.transpose(1, 2), REAL)
        assert_close(ours["query_attention_weights"][:, layer], query[:, :, 5:6])


@pytest.mark.parametrize("untie_r", [True, False])
def test_a_release(tiny_vocabulary, tmp_path, untie_r):
    release = support.write_release(tmp_path / "release", tiny_vocabulary, SQUARE)
    if not untie_r:
        tied = xlnet_tf.XLNetBackbone(dataclasses.replace(SQUARE, untie_r=False), init_std=0.3)
        Checkpoint.write(release / "xlnet_model.ckpt", named_weights(tied))
        (release / "xlnet_config.json").write_text(json.dumps(tied.config.to_dict()))
    model = written(release, tmp_path / "hf")
    ours = xlnet_tf.XLNetBackbone.from_checkpoint(release)(OURS)["hidden"]
    assert_close(ours, model.base_model(**THEIRS).last_hidden_state, REAL)
    model.save_pretrained(tmp_path / "saved there")
    assert_same_weights(tmp_path / "saved there", release)


def test_language_model(there_and_back):
    path, models = there_and_back(make("XLNetLMHeadModel"))
    ours = XLNetLanguageModel(xlnet_tf.XLNetBackbone.from_checkpoint(path))
    restore(named_weights(ours), locate(path))
    logits = ours(OURS | {"target_positions": np.full((4, 1), 5)})["logits"]
    target = torch.eye(9)[5].expand(4, 1, 9)
    for model in models:
        theirs = model(**THEIRS, target_mapping=target, perm_mask=target.expand(4, 9, 9))
        assert_close(logits, theirs.logits)


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({}, ("LABEL_0", "LABEL_1")),
        ({"num_labels": 1}, ()),
        ({"id2label": dict(enumerate("kjihgfedcba")), "clamp_len": 2}, tuple("kjihgfedcba")),
        ({"summary_type": "first", "num_labels": 1}, ()),
        ({"summary_type": "mean", "num_labels": 1}, ()),
        ({"summary_use_proj": False, "summary_activation": "linear", "num_labels": 1}, ()),
    ],
)
def test_classifier(there_and_back, options, labels):
    path, models = there_and_back(make("XLNetForSequenceClassification", **options))
    ours = xlnet_tf.load(path)
    assert ours.task.options.labels == labels
    for model in models:
        rows = UNPADDED if "summary_type" in options else ...
        assert_close(ours.model(OURS), model(**THEIRS).logits, rows)


def test_multiple_choice(there_and_back):
    path, models = there_and_back(make("XLNetForMultipleChoice"))
    ours = xlnet_tf.load(path).model({name: x.reshape(2, 2, 9) for name, x in OURS.items()})
    for model in models:
        assert_close(ours, model(**{name: x.view(2, 2, 9) for name, x in THEIRS.items()}).logits)


@pytest.mark.parametrize("tags", ["O B-PER I-PER B-LOC I-LOC", "B-PER B-LOC I-PER I-LOC O"])
def test_tagger(there_and_back, tags):
    tags = tags.split()
    path, models = there_and_back(
        make("XLNetForTokenClassification", id2label=dict(enumerate(tags)))
    )
    ours = xlnet_tf.load(path)
    assert ours.task.options.labels == ("PER", "LOC")
    for model in models:
        order = [
            [*model.config.id2label.values()].index(tag) for tag in ours.task.options.logit_names
        ]
        assert_close(ours.model(OURS), model(**THEIRS).logits[..., order], REAL)


@pytest.mark.parametrize(
    ("kind", "settings", "problem_type"),
    [
        ("classification", {"labels": ["a", "b"]}, "single_label_classification"),
        ("classification", {"labels": ["a"], "multi_label": True}, "multi_label_classification"),
        ("ranking", {"use_summ_proj": False}, "regression"),
        ("tagging", {"labels": ["PER"], "head_scope": "tagging_news"}, None),
    ],
)
def test_a_task_of_ours_comes_back_as_itself(
    tiny_vocabulary, tmp_path, kind, settings, problem_type
):
    tokenizer = xlnet_tf.XLNetTokenizer.from_file(tiny_vocabulary)
    task = TASKS[kind](TASKS[kind].options_type.from_dict(settings), tokenizer)
    ours = task.build_model(xlnet_tf.XLNetBackbone(SQUARE, init_std=0.3, query_stream=False))
    stored = StoredTask(kind, task.settings)
    Checkpoint.write(tmp_path / "run/model.ckpt-1", named_weights(ours))
    write_description(tmp_path / "run", SQUARE, tokenizer.vocabulary, stored)
    model = written(tmp_path / "run", tmp_path / "hf")
    assert model.config.problem_type == problem_type
    assert_close(ours(OURS), model(**THEIRS).logits, REAL if kind == "tagging" else ...)
    assert_same_weights(tmp_path / "hf", tmp_path / "run")
    assert xlnet_tf.load(tmp_path / "hf").task.settings == task.settings


def test_question_answering(there_and_back):
    path, models = there_and_back(make("XLNetForQuestionAnswering", start_n_top=3, end_n_top=2))
    ours = xlnet_tf.load(path).model({name: x[UNPADDED] for name, x in OURS.items()})
    hidden = torch.tensor([0.0, 0, 0, 1, 1, 1, 1, 1, 0]).expand(2, 9)  # All but passage and <cls>.
    for model in models:
        theirs = model(**{name: x[UNPADDED] for name, x in THEIRS.items()}, p_mask=hidden)
        assert_close(ours["no_answer_logit"], theirs.cls_logits)
        assert_close(ours["start_positions"], theirs.start_top_index)
        # Their "log_probs" are probabilities, and their ends are laid out [B, E, S].
        assert_close(ours["start_log_probs"], theirs.start_top_log_probs.log())
        assert_close(ours["end_log_probs"], theirs.end_top_log_probs.view(2, 2, 3).mT.log())
        assert_close(ours["end_positions"], theirs.end_top_index.view(2, 2, 3).mT)


def test_the_original_s_classifier_gives_its_logits_there_from_raw_text(shared, tmp_path):
    run, release = shared / "golden/runs/sts-b", shared / "golden/release"
    described = {
        "model_config_path": release / "xlnet_config.json",
        "spiece_model_file": release / "spiece.model",
    }
    model = written(run, tmp_path, **described)
    lines = (shared / "data/glue/STS-B/dev.tsv").read_text(encoding="utf-8").splitlines()[1:101]
    first, second = ([line.split("\t")[column] for line in lines] for column in (7, 8))
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    batch = tokenizer(first, second, padding=True, return_tensors="pt", return_token_type_ids=True)
    assert_close(support.read_json(run / "sts-b.logits.json")[:100], model(**batch).logits)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_shards_in_half_precision(tmp_path, dtype):
    model = make("XLNetLMHeadModel").to(getattr(torch, dtype))
    model.save_pretrained(tmp_path / "shards", max_shard_size="20KB")
    assert len(list(tmp_path.glob("shards/*.safetensors"))) > 1
    model.float().save_pretrained(tmp_path / "whole")
    assert_same_weights(tmp_path / "shards", tmp_path / "whole")


@pytest.mark.parametrize("as_in_2019", [False, True])
def test_a_pickle_of_weights(tmp_path, as_in_2019):
    model = make("XLNetLMHeadModel")
    model.save_pretrained(tmp_path / "safe")
    model.config.save_pretrained(tmp_path / "pickled")
    pickle = tmp_path / "pickled/pytorch_model.bin"
    torch.save(model.state_dict(), pickle, _use_new_zipfile_serialization=not as_in_2019)
    assert_same_weights(tmp_path / "pickled", tmp_path / "safe")
    cut_off(pickle)
    with pytest.raises(xlnet_tf.XLNetError, match="cut off"):
        locate(tmp_path / "pickled")


def test_a_pickle_s_code_is_never_run(tmp_path):
    class Touches:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    transformers.XLNetConfig().save_pretrained(tmp_path)
    torch.save({"mask_emb": Touches()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(xlnet_tf.XLNetError, match="holds more than weights"):
        locate(tmp_path)
    assert not (tmp_path / "touched").exists()


def test_the_casing_travels_with_a_backbone(tiny_vocabulary, tmp_path):
    release = support.write_release(tmp_path / "release", tiny_vocabulary, SQUARE)
    written(release, tmp_path / "hf", uncased=True)
    ours = xlnet_tf.XLNetTokenizer.from_checkpoint(tmp_path / "hf")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "hf")
    assert ours.encode("The Class") == ours.encode("the class")
    assert theirs("The Class").input_ids == [*ours.encode("The Class"), 4, 3]


@pytest.mark.parametrize("comma_penalty", [0, 100])  # transformers 5 and 4
def test_the_official_vocabulary_is_rebuilt_from_their_tokenizer(shared, tmp_path, comma_penalty):
    make("XLNetModel").save_pretrained(tmp_path)
    tokenizer = transformers.XLNetTokenizer.from_pretrained(shared / "golden/release")
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "spiece.model").unlink(missing_ok=True)
    stored = support.read_json(tmp_path / "tokenizer.json")
    for entry in stored["model"]["vocab"]:
        entry[1] -= comma_penalty * (entry[0].endswith(",") and entry[0][-2:-1].isdigit())
    (tmp_path / "tokenizer.json").write_text(json.dumps(stored))
    ours = xlnet_tf.XLNetTokenizer.from_file(ModelSource.open(tmp_path).vocabulary_path)
    with open(shared / "golden/tokens.jsonl", encoding="utf-8") as lines:
        for case in map(json.loads, lines):
            assert ours.encode(case["text"]) == case["cased"]
