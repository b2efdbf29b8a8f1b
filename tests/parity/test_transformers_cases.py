"""Models as people really keep them for transformers and peft, from raw text to answers."""

import contextlib
import json
import os
import re
import shutil

import numpy as np
import pytest

import xlnet_tf
from run_scripts.convert_checkpoint import main as convert_checkpoint
from tests import support
from tests.checkpoints.support import SQUARE, change_config, weights_of
from xlnet_tf import XLNetError

pytestmark = pytest.mark.slow

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
torch = pytest.importorskip("torch", reason="needs PyTorch, transformers and peft")
transformers = pytest.importorskip("transformers", reason="needs PyTorch, transformers and peft")
peft = pytest.importorskip("peft", reason="needs PyTorch, transformers and peft")

CASES = support.ROOT / "tests/cases"
BASE = CASES / "hf-peft-adapter/base"
A, B = "The ferry left the quay before dawn.", "A cold supper, and no tea."
D = "Bram oiled the old hinge on Monday."
Classifier = transformers.XLNetForSequenceClassification


def their_logits(model, folder, *texts, **options):
    row = transformers.AutoTokenizer.from_pretrained(folder)(*texts, return_tensors="pt", **options)
    with torch.no_grad():
        return model.eval()(**row).logits[0].numpy()


def our_logits(path, text):
    return xlnet_tf.load(path).predict([text])[0]["logits"]


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def copy_of(folder, target):
    return shutil.copytree(folder, target, copy_function=shutil.copyfile, dirs_exist_ok=True)


def for_transformers(path, target, **options):
    return xlnet_tf.convert(path, target, output_format="huggingface", **options)


def change_json(path, **changes):
    path.write_text(json.dumps(support.read_json(path) | changes))


# What transformers wrote.


def test_exact_gelu():
    ours = our_logits(folder := CASES / "hf-exact-gelu", A)
    assert_close(ours, their_logits(Classifier.from_pretrained(folder), folder, A))
    assert_close(ours, [1.1266, 0.3149], 1e-3)


def test_a_model_that_never_saw_segments_reads_none_here_or_back_there(tmp_path):
    ours = our_logits(folder := CASES / "hf-no-segment-ids", (A, B))
    assert_close(ours, their_logits(Classifier.from_pretrained(folder), folder, A, B))
    assert_close(ours, [0.3226, 0.9314, 0.9303], 1e-3)
    back = for_transformers(folder, tmp_path / "back")
    assert_close(ours, their_logits(Classifier.from_pretrained(back), back, A, B))
    assert_close(ours, our_logits(back, (A, B)))


@pytest.mark.parametrize("evidence", ["listed as the log advises", "version 4"])
def test_a_model_that_saw_segments_reads_them(tmp_path, evidence):
    folder = copy_of(CASES / "hf-no-segment-ids", tmp_path / "model")
    expected = their_logits(
        Classifier.from_pretrained(folder), folder, A, B, return_token_type_ids=True
    )
    if evidence == "version 4":
        change_config(folder, transformers_version="4.57.1")
        (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "XLNetTokenizer"}')
    else:
        change_json(folder / "tokenizer_config.json", model_input_names=["token_type_ids"])
    assert_close(our_logits(folder, (A, B)), expected)


def test_a_multi_label_model_is_known_by_its_class():
    model = xlnet_tf.load(folder := CASES / "hf-multi-label")
    [answer] = model.predict([A])
    logits = their_logits(Classifier.from_pretrained(folder), folder, A)
    assert answer["label"] == ["time"]
    assert_close(answer["probabilities"], 1 / (1 + np.exp(-logits)))
    assert_close(answer["probabilities"], [0.4225, 0.4045, 0.1619, 0.8967], 1e-3)
    assert model.task.options.max_seq_length == 512


@pytest.mark.parametrize(
    "tags", ["O B-PER I-PER B-DAY", "I-PER O I-DAY B-DAY", "NOUN VERB DET ADP", "O S-A B-A E-A"]
)
def test_a_tagger_gives_their_tags_whichever_it_has(tmp_path, tags):
    folder, tags = copy_of(CASES / "hf-tagger-without-i", tmp_path / "model"), tags.split()
    change_config(folder, id2label=dict(enumerate(tags)))
    words = re.findall(r"\w+|\.", D)
    model = transformers.XLNetForTokenClassification.from_pretrained(folder)
    row = transformers.AutoTokenizer.from_pretrained(folder)(words, is_split_into_words=True)
    logits = their_logits(model, folder, words, is_split_into_words=True)
    theirs = [tags[logits[row.word_to_tokens(n).start].argmax()] for n in range(len(words))]
    [answer] = xlnet_tf.load(folder).predict([D])
    if tags[0] == "I-PER":  # An entity of ours begins with B-.
        assert [tag[2:] for tag in answer["tags"]] == [tag[2:] for tag in theirs]
    else:
        assert answer["tags"] == theirs
    if tags[1] == "B-PER":
        assert answer["tags"][:6] == ["B-DAY", "B-DAY", "B-PER", "B-DAY", "B-DAY", "B-DAY"]
    back = type(model).from_pretrained(for_transformers(folder, tmp_path / "back"))
    assert list(back.config.id2label.values()) == tags
    torch.testing.assert_close(back.state_dict(), model.state_dict(), rtol=0, atol=0)


def test_other_ids_of_special_tokens_are_refused_with_advice_that_keeps_the_numbers(tmp_path):
    folder = CASES / "hf-other-special-ids"
    with pytest.raises(XLNetError, match=r"other-special-ids/tokenizer\.json gives") as refusal:
        xlnet_tf.XLNetTokenizer.from_checkpoint(folder)
    advised = re.findall(r"--\w+", str(refusal.value))
    assert convert_checkpoint([f"--model_dir={folder}", f"--output_dir={tmp_path}", *advised]) == 0

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    backbone = xlnet_tf.XLNetBackbone.from_checkpoint(tmp_path)
    for text in (A, "The ﬁrst café"):
        ids = [*tokenizer(text).input_ids, tokenizer.sep_token_id, tokenizer.cls_token_id]
        assert text != A or (len(ids), ids[:3], ids[-2:]) == (33, [7, 36, 9], [5, 6])
        theirs = transformers.XLNetModel.from_pretrained(folder)(torch.tensor([ids]))
        row = xlnet_tf.XLNetTokenizer.from_checkpoint(tmp_path)([text], max_seq_length=len(ids))
        ours = backbone({"token_ids": row["token_ids"]})["hidden"]
        assert_close(ours, theirs.last_hidden_state.detach())


def test_a_head_whose_rows_were_packed_in_another_way_is_refused(tmp_path):
    folder = copy_of(CASES / "hf-no-segment-ids", tmp_path)
    change_json(folder / "tokenizer_config.json", tokenizer_class="TokenizersBackend")
    assert len(our_logits(folder, A)) == 3
    change_json(folder / "tokenizer.json", post_processor=None)
    with pytest.raises(XLNetError, match="does not end a row with <sep> and <cls>"):
        xlnet_tf.load(folder)


def test_tokens_that_were_added_there_get_the_same_ids(tmp_path):
    model, tokenizer = (
        Classifier.from_pretrained(BASE),
        transformers.AutoTokenizer.from_pretrained(BASE),
    )
    tokenizer.add_tokens(["[E1]", "[/E1]"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<user>"]}, False)
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=16, mean_resizing=False)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    text = "<user> left the [E1]ferry[/E1]."
    assert_close(our_logits(tmp_path, text), their_logits(model, tmp_path, text))


# What peft wrote.


def adapted(target, base=BASE, model_options=None, **options):
    """Saves an adapter whose every weight matters, and returns the model that has it."""
    options = {"target_modules": ["layer_1", "layer_2"], "task_type": "SEQ_CLS"} | options
    torch.manual_seed(0)
    model = Classifier.from_pretrained(base, **model_options or {})
    model = peft.get_peft_model(model, peft.LoraConfig(r=2, lora_alpha=5, **options))
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(target, save_embedding_layers=False)
    return model


@pytest.mark.parametrize("beside_its_base", [False, True])
def test_an_adapter(tmp_path, beside_its_base):
    folder = adapter = CASES / "hf-peft-adapter/adapter"
    if beside_its_base:
        folder = copy_of(adapter, copy_of(BASE, tmp_path))
    model = peft.PeftModel.from_pretrained(Classifier.from_pretrained(BASE), adapter)
    assert_close(ours := our_logits(folder, A), their_logits(model, BASE, A))
    assert_close(ours, [-0.1772, -1.7848], 1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"use_rslora": True, "rank_pattern": {"layer_1": 3}, "alpha_pattern": {"1.ff.layer_2": 1}},
        {"use_dora": True, "bias": "all"},
        {"lora_bias": True, "layers_to_transform": [1], "layers_pattern": "layer"},
        {"target_modules": ["word_embedding", "summary"], "modules_to_save": ["logits_proj"]},
    ],
    ids=["ranks", "dora", "one layer", "embeddings"],
)
def test_kinds_of_lora(tmp_path, options):
    model = adapted(tmp_path, **options)
    assert_close(our_logits(tmp_path, (A, B)), their_logits(model, BASE, A, B))


def test_an_adapter_on_a_language_model_needs_its_whole_head(tmp_path):
    base = copy_of(BASE, tmp_path / "base")
    transformers.XLNetLMHeadModel.from_pretrained(BASE).save_pretrained(base)
    adapted(tmp_path / "part", base, modules_to_save=["logits_proj"])
    with pytest.raises(XLNetError, match="saved without sequence_summary") as refusal:
        xlnet_tf.load(tmp_path / "part")
    advised = json.loads(re.search(r"modules_to_save=(\[.*\])", str(refusal.value))[1])
    model = adapted(tmp_path / "whole", base, {"num_labels": 3}, modules_to_save=advised)
    assert_close(our_logits(tmp_path / "whole", A), their_logits(model, BASE, A))


@pytest.mark.parametrize(
    "options",
    [{"init_lora_weights": "pissa"}, {"trainable_token_indices": {"word_embedding": [9]}}],
    ids=["pissa", "tokens"],
)
def test_another_kind_of_adapter_is_merged_as_advised(tmp_path, options):
    model = adapted(tmp_path / "adapter", **options)
    expected = their_logits(model, BASE, A)
    with pytest.raises(XLNetError, match=next(iter(options))) as refusal:
        xlnet_tf.load(tmp_path / "adapter")
    eval(str(refusal.value).split("`")[1], {"model": model, "FOLDER": tmp_path / "merged"})
    transformers.AutoTokenizer.from_pretrained(BASE).save_pretrained(tmp_path / "merged")
    assert_close(our_logits(tmp_path / "merged", A), expected)


def test_an_adapter_without_its_base_is_told_where_to_name_it(tmp_path):
    folder = copy_of(CASES / "hf-peft-adapter/adapter", tmp_path / "adapter")
    with pytest.raises(XLNetError, match=r'adapter_config.json, set "base_model_name_or_path"'):
        xlnet_tf.load(folder)
    change_json(folder / "adapter_config.json", base_model_name_or_path=str(BASE))
    assert_close(our_logits(folder, A), [-0.1772, -1.7848], 1e-3)


# What we write.

MARKED = ["The [E1]Class[/E1] binds a café name.", "[E1] a loop [/E1] in 1994, or two"]
TAGGED = [{"words": ["a", "[E1]", "Class", "is", "bound"], "tags": ["O", "O", "B-C", "O", "O"]}] * 4


@pytest.fixture(scope="module")
def client(tmp_path_factory, tiny_vocabulary):
    """A folder whose name must not get out, with a release in it."""
    client = tmp_path_factory.mktemp("secret-client")
    support.write_release(client / "xlnet-base-cased", tiny_vocabulary, SQUARE)
    return client


def trained(client, name, kind, data, **options):
    usual = {"train_steps": 2, "learning_rate": 1e-2, "init_std": 0.3, "global_batch_size": 4}
    paths = {"init_checkpoint": client / "xlnet-base-cased", "model_dir": client / name}
    run = xlnet_tf.fine_tune(kind, data, data, **usual, **paths, **options)
    return run, for_transformers(run, client / f"{name}-for-the-hub")


@pytest.fixture(scope="module")
def classifier(client):
    rows = zip(MARKED * 2, ["a private line", "b"] * 2, ["<b>yes</b>", "no | ```"] * 2, strict=True)
    records = [{"text": text, "text_pair": pair, "label": label} for text, pair, label in rows]
    (data := client / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    return trained(client, "pairs", "classification", data, add_tokens=["[E1]", "[/E1]"])


def printed_by_the_card(folder, capsys):
    with contextlib.chdir(folder), open("README.md", encoding="utf-8") as card:
        [snippet] = re.findall(r"```python\n(.*?)\n```", card.read(), re.DOTALL)
        capsys.readouterr()
        exec(snippet, {})
    return capsys.readouterr().out


def test_their_pipeline_takes_batches(classifier):
    pipeline = transformers.pipeline("text-classification", classifier[1])
    texts = [*MARKED, A, "b"]
    together, alone = pipeline(texts, batch_size=4), pipeline(texts)
    assert [a["score"] for a in together] == pytest.approx([a["score"] for a in alone], abs=1e-5)


def test_their_pipeline_gives_our_answers_on_pairs_with_added_tokens(classifier, tmp_path):
    run, folder = classifier
    pairs, model = list(zip(MARKED, MARKED[::-1], strict=True)), run.load()
    answers, pipeline = model.predict(pairs), transformers.pipeline("text-classification", folder)
    inputs = [{"text": first, "text_pair": second} for first, second in pairs]
    found = pipeline(inputs, top_k=None, function_to_apply="none", batch_size=2)
    for ours, theirs in zip(answers, found, strict=True):
        logits = {entry["label"]: entry["score"] for entry in theirs}
        assert theirs[0]["label"] == ours["label"]
        assert_close([logits[label] for label in model.labels], ours["logits"])
    pipeline.save_pretrained(tmp_path)
    for path in (folder, tmp_path):
        assert_close(our_logits(path, pairs[0]), answers[0]["logits"])


def test_their_pipeline_gives_our_tags_with_added_tokens(client, capsys):
    run, folder = trained(
        client, "tags", "tagging", TAGGED, add_tokens=["[E1]"], lora_rank=2, uncased=True
    )
    text = "a [E1] Class is bound to the [E1] name"
    [ours] = run.load().predict([text])
    pipeline = transformers.pipeline("token-classification", folder, ignore_labels=[])
    theirs = {}
    for token in pipeline(text):
        theirs.setdefault(token["start"], token["entity"])
    assert len(ours["tags"]) == len(text.split())
    assert [tag[2:] for tag in ours["tags"]] == [theirs[start][2:] for start in ours["starts"]]
    assert len(set(ours["tags"])) > 1
    assert printed_by_the_card(folder, capsys).startswith("[")


def test_a_regression_gives_the_user_s_units_there_and_comes_back(client):
    rows = [{"text": text, "low": 2e5 * n, "high": 9 - n} for n, text in enumerate([A, B, D, "a"])]
    options = {"is_regression": True, "label_column": "low,high"}
    run, folder = trained(client, "prices", "classification", rows, **options)
    ours = our_logits(run, A)
    theirs = transformers.pipeline("text-classification", folder, top_k=None)([A])[0]
    assert abs(ours[0]) > 1e4
    theirs = [entry["score"] for entry in sorted(theirs, key=lambda entry: entry["label"])]
    np.testing.assert_allclose(theirs, ours, rtol=1e-4)
    back = weights_of(folder)
    for name, weight in weights_of(run).items():
        assert_close(back[name], weight, 1e-6)
    np.testing.assert_allclose(our_logits(folder, A), ours, rtol=1e-5)


@pytest.mark.parametrize("casing", [{}, {"uncased": True}, {"keep_accents": True}])
def test_their_tokenizer_gives_the_ids_of_the_official_vocabulary(shared, tmp_path, casing):
    release = shared / "golden/release"
    theirs = transformers.AutoTokenizer.from_pretrained(
        for_transformers(release, tmp_path, **casing)
    )
    ours = xlnet_tf.XLNetTokenizer.from_checkpoint(release, **casing)
    for text in ("In 1994, ``Café'' Zoë  paid €20,000, (or so).", "The ﬁrst Việt\ttext 2, 30, 7,"):
        assert theirs(text).input_ids == [*ours.encode(text), 4, 3]
    back = xlnet_tf.XLNetTokenizer.from_checkpoint(tmp_path)
    assert (back.uncased, back.keep_accents) == (ours.uncased, ours.keep_accents)


def test_the_card_describes_the_model_and_its_snippet_runs(classifier, capsys):
    from huggingface_hub import ModelCard

    run, folder = classifier
    card = ModelCard.load(f"{folder}/README.md")
    assert card.data.pipeline_tag == "text-classification"
    assert card.data.base_model == "xlnet/xlnet-base-cased"
    assert "# XLNet for classification" in card.text
    assert '```json\n["<b>yes</b>", "no | ```"]\n```' in card.text
    assert f"| dev | eval_loss | {run.scores['eval_loss']:.6g} |" in card.text
    assert "The numbers of examples were 4 in train, 4 in dev." in card.text
    assert "Of the examples in dev, 4 were also trained on." in card.text
    [ours] = run.load().predict([(A, "A boat set out early.")])
    assert repr(ours["label"]) in printed_by_the_card(folder, capsys)


@pytest.mark.parametrize("output_format", ["checkpoint", "huggingface"])
def test_a_copy_holds_no_path_and_no_text(classifier, tmp_path, output_format):
    xlnet_tf.convert(classifier[0], tmp_path, output_format=output_format)
    assert {"about.json", "README.md"} & {path.name for path in tmp_path.iterdir()}
    for path in tmp_path.iterdir():
        assert not re.search(rb"secret-client|private line|binds a", path.read_bytes()), path.name


@pytest.mark.parametrize("head", ["LMHeadModel", "ForMultipleChoice", "ForQuestionAnswering"])
def test_the_snippets_of_the_other_heads_run(tmp_path, capsys, head):
    model = getattr(transformers, f"XLNet{head}")(transformers.AutoConfig.from_pretrained(BASE))
    model.save_pretrained(copy_of(BASE, tmp_path / "theirs"))
    folder = for_transformers(tmp_path / "theirs", tmp_path / "ours")
    assert support.read_json(f"{folder}/config.json")["architectures"] == [f"XLNet{head}"]
    assert printed_by_the_card(folder, capsys).endswith("\n")
