"""Files as people save them."""

import csv
import gzip
import io
import json

import datasets
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gtl
from gtl.lines import LINE_LIMIT

pytestmark = pytest.mark.filterwarnings("ignore:.*skipped")

TEXTS = ["café, au lait", "NA", "007"]
FILES = {
    "a.txt": "café, au lait\n\nNA\r\n007",
    "a.csv": 'id,Text\n1,"café, au lait"\n2,NA\n3,007\n',
    "b.CSV": "id;text\r\n1;café, au lait\r\n;\r\n2;NA\r\n3;007\r\n",
    "c. Csv ": 'Export, March\n\n Id , TEXT \n1,"café, au lait"\n,\n2,NA\n3,007\n',
    "d.csv": "sep=;\nid;text\n1;café, au lait\n2;NA\n3;007",
    "e.csv": "My notes\ntext\ncafé, au lait\nNA\n007\n",
    "f.csv": ',text\r0,"café, au lait"\r1,NA\r2,007\r',
    "b.json": json.dumps({"version": 1, "data": [{"text": text} for text in TEXTS]}, indent=1),
    "c.json": pd.DataFrame({"id": range(3), "text": TEXTS}).to_json(force_ascii=False),
    "d.json": "\n".join(json.dumps({"text": text}) for text in TEXTS),
    "b.tsv": "id;text\n1;café, au lait\n2;NA\n3;007",
    "b.jsonl": json.dumps(TEXTS, indent=1),
    "a.tsv": "only\ncafé, au lait\nNA\n007\n",
    "a.json": json.dumps(TEXTS),
    "a.jsonl": "\n".join(json.dumps({"id": 1, "abstract": text}) for text in TEXTS),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", FILES)
def test_files_give_the_same_documents(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(FILES[name].encode(encoding))
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(FILES[name].encode(encoding)))
    assert gtl.read_documents(tmp_path / name) == gtl.read_documents(tmp_path / f"{name}.gz") == TEXTS


def test_a_folder_and_parquet(tmp_path):
    for i, text in enumerate(TEXTS):
        (tmp_path / f"{i}.txt").write_text(text, encoding="utf-8")
    datasets.Dataset.from_dict({"a": [*TEXTS, None], "b": ["x"] * 4}).to_parquet(tmp_path / "t.parquet")
    with pytest.warns(UserWarning, match="skipped 1 "):
        assert gtl.read_documents(tmp_path) == gtl.read_documents(tmp_path / "t.parquet", column="a") == TEXTS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"\n \n", "empty"),
        ("a.txt", b"\x00\x01", "not text"),
        ("a.csv", b"title,body\na,b\n", r"\['title', 'body'\]"),
        ("a.csv", b"id,text\n1,a,b\n", "line 2"),
        ("a.csv", b'id,text\n1,a\n2,"never closed\n3,b\n', "line 3"),
        ("a.csv", b"text,Text \na,b\n".replace(b"text,", b"TEXT,"), "cannot tell"),
        ("a.json", b'[\n"a",\n"b" "c"\n]', "line 3"),
        ("a.jsonl", b'"a"\n\n7\n', "line 3"),
        ("a.jsonl", b'"a"\n' + b"[" * 101 + b"]" * 101, "line 2.*limit of 100"),
        ("a.json", b"[" * 1_000_000, "limit of 100"),
        ("a.fasta", b"ACGT\n>one\nAC\n", "line 1"),
        ("a.txt", b"fine\n\x81\x8d", "line 2"),
        ("a.parquet", b"not parquet", "(?i:parquet)"),
        ("a.jsonl", b'"a"\n{oops\n', "line 2"),
        ("a.txt.gz", gzip.compress(b"cut short", mtime=0)[:-6], "ended"),
        ("a.docx", b"PK", "not supported"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_bad_file_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        gtl.read_documents(tmp_path / name)


def test_fasta_and_smiles(tmp_path):
    (tmp_path / "a.FA.gz").write_bytes(gzip.compress(b">one x\r\nMKT\r\nAY I\r\n\r\n>none\r\n;note\r\n>two\r\nNA"))
    (tmp_path / "a.smi").write_text("CCO ethanol\nc1ccccc1\tbenzene\n")
    with pytest.warns(UserWarning, match="skipped 1 "):
        assert gtl.read_documents(tmp_path / "a.FA.gz") == ["MKTAYI", "NA"]
    assert gtl.read_documents(tmp_path / "a.smi") == ["CCO", "c1ccccc1"]


def test_skipped_rows_are_counted_by_cause(tmp_path):
    (tmp_path / "a.csv").write_text("Title\nid,body\n1,a\n,\n2,\n3,b\n4,c\n")
    with pytest.warns(UserWarning, match=r"skipped 3 records \(1 above the header, 2 empty\)"):
        assert gtl.read_documents(tmp_path / "a.csv", column="BODY") == ["a", "b", "c"]


def test_a_label_that_reads_text_is_no_header(tmp_path):
    (tmp_path / "a.csv").write_text("kind,body\ntext,a\nimage,b\ntext,c\n")
    with pytest.raises(ValueError, match="'kind', 'body'"):
        gtl.read_documents(tmp_path / "a.csv")


def test_what_users_bring_is_within_the_limits(tmp_path):
    novel, limit = "{[word]} " * 300_000 + "end", csv.field_size_limit()
    (tmp_path / "a.csv").write_text(f"id,text\n1,{novel}\n")
    (tmp_path / "a.jsonl").write_text(f'{{"text": "{novel}", "meta": {"[" * 99}{"]" * 99}}}')
    assert gtl.read_documents(tmp_path / "a.csv") == gtl.read_documents(tmp_path / "a.jsonl") == [novel]
    assert csv.field_size_limit() == limit


def test_an_endless_line_is_refused_without_reading_it_all(tmp_path):
    member = gzip.compress(b"a" * 2**24)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"fine\n") + member * (LINE_LIMIT // 2**24 + 2) + b"broken")
    with pytest.raises(ValueError, match="line 2 is longer than the limit"):
        gtl.read_documents(tmp_path / "a.txt.gz")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab é,;\t"\n0', max_size=12).map(str.strip).filter(bool), min_size=1, max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from(["", "A title\r\n\r\n"]),
)
def test_any_table_round_trips(tmp_path_factory, texts, delimiter, title):
    saved, path = io.StringIO(), tmp_path_factory.getbasetemp() / "table.csv"
    csv.writer(saved, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    path.write_bytes((title + saved.getvalue()).encode("cp1252"))
    assert gtl.read_documents(path) == texts


def test_the_text_wins_over_its_neighbours(tmp_path):
    (tmp_path / "a.csv").write_text("smiles,text\nCCO,ethanol\n")
    (tmp_path / "b.csv").write_text("name,SMILES\nethanol,CCO\n")
    (tmp_path / "c.json").write_text('{"text": "one", "authors": [{"name": "two"}]}')
    assert [gtl.read_documents(file) for file in sorted(tmp_path.iterdir())] == [["ethanol"], ["CCO"], ["one"]]
