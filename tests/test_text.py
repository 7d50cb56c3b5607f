"""Documents, windows, corpora and text metrics."""

import gzip
import json

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gtl
from gtl.metrics import Judge, distinct_ngrams
from gtl.text import _window_starts, split_documents

TEXTS = ["café, au lait", "NA", "007"]
FILES = {
    "a.txt": "café, au lait\n\nNA\r\n007",
    "a.csv": 'id,Text\n1,"café, au lait"\n2,NA\n3,007\n',
    "b.CSV": "id;text\r\n1;café, au lait\r\n;\r\n2;NA\r\n3;007\r\n",
    "a.tsv": "only\ncafé, au lait\nNA\n007\n",
    "a.json": json.dumps(TEXTS),
    "a.jsonl": "\n".join(json.dumps({"id": 1, "abstract": text}) for text in TEXTS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FILES)
def test_files_give_the_same_documents(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(FILES[name].encode(encoding))
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(FILES[name].encode(encoding)))
    assert gtl.read_documents(tmp_path / name) == gtl.read_documents(tmp_path / f"{name}.gz") == TEXTS


def test_a_folder_and_parquet(tmp_path):
    for i, text in enumerate(TEXTS):
        (tmp_path / f"{i}.txt").write_text(text, encoding="utf-8")
    datasets.Dataset.from_dict({"a": [*TEXTS, None], "b": ["x"] * 4}).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="skipped 1"):
        assert gtl.read_documents(tmp_path) == gtl.read_documents(tmp_path / "t.parquet", column="a") == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"\n \n", "empty"),
        ("a.txt", b"\x00\x01", "not text"),
        ("a.csv", b"title,body\na,b\n", r"\['title', 'body'\]"),
        ("a.csv", b"text\na,b\n", "line 2"),
        ("a.jsonl", b'"a"\n{oops\n', "line 2"),
        ("a.txt.gz", gzip.compress(b"cut short")[:-6], "ended"),
        ("a.docx", b"PK", "not supported"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        gtl.read_documents(tmp_path / name)


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 60), st.integers(1, 20), st.sets(st.integers(0, 80)))
def test_windows_cover_a_document_and_stay_inside_it(extra, length, sentences):
    starts = _window_starts(length + extra, length, sorted(sentences | {0}))
    assert {start + i for start in starts for i in range(length)} == set(range(length + extra))


def test_copies_stay_on_one_side():
    train, held_out = split_documents([f"text{' ' * copy} {i}" for i in range(50) for copy in range(3)])
    assert (len(train), len(held_out)) == (120, 30)
    assert not {text.split()[1] for text in train} & {text.split()[1] for text in held_out}


@pytest.mark.parametrize("form", ["jsonl", "shards"])
def test_arxiv_domains_are_clean_and_its_parts_disjoint(tmp_path, form):
    kinds = ["cs.LG", "math.NT cs.CR", "hep-th cs.LG", "math-ph math.MP", "cs.LG quant-ph", "q-bio.NC"]
    rows = [
        {"id": "1", "title": "t", "abstract": f" {kind}\n{i}", "categories": kind} for kind in kinds for i in range(20)
    ]
    data, path = datasets.Dataset.from_list(rows * 2), tmp_path / "arxiv.jsonl"
    data.to_json(path)
    for index in range(2):
        data.shard(2, index).to_parquet(tmp_path / f"{index}.parquet")
    corpus = gtl.load_corpus("arxiv", path if form == "jsonl" else tmp_path, n_target=28)
    source, target = (
        corpus.source + corpus.judge_source + corpus.test_source,
        corpus.target + corpus.judge_target + corpus.test_target,
    )
    for texts, expected in [(source, kinds[:2]), (target, kinds[2:4])]:
        assert sorted(texts) == sorted(f"{kind} {i}" for kind in expected for i in range(20))


def test_metrics(documents):
    assert distinct_ngrams(["a b a b", "A, b"]) == 2 / 4
    assert Judge(*documents).target_share(["a moon", "the comet", "an atom", "one cow"]) == 0.75
