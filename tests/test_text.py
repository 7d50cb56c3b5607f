"""Windows, corpora and text metrics."""

import math

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gtl
from gtl.metrics import Judge, copied_share, distinct_ngrams, token_entropy
from gtl.text import _window_starts, split_documents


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
    assert copied_share(["a b c d", "x y"], ["z A, b c", "c d"], 3) == 1 / 2
    assert token_entropy([[1, 1, 2, 2], [3], []]) == pytest.approx(math.log(2) / 3)
