"""Label files as people have them give the clean file's names, or a message that names the cause."""

import pytest

from armnnpy import InvalidArgumentError
from armnnpy.parsers.labels import fit_labels, parse_labels
from armnnpy.tools import read_labels

LABELS = {
    "plain": "cat\ncafé, bar\ndog",
    "BOM and CRLF": "\ufeffcat\r\ncafé, bar \r\ndog\r\n\r\n",
    "indices": "0 cat\n1  café, bar\n2\tdog\n",
    "exponents": "0E+00 cat\n1.000e+00 café, bar\n2E+00 dog\n",
    "full-width digits": "\uff10 cat\n\uff11 café, bar\n\uff12 dog\n",
    "shuffled": "2:dog\n0:cat\n1:café, bar\n",
    "spreadsheet": 'id,name\n0,cat\n1,"café, bar"\n2,dog\n',
    "more columns": 'index,mid,display_name\n0,/m/01,cat\n1,/m/02,"café, bar"\n2,/m/03,dog\n',
    "index last": "Label;Class ID\ndog;2\ncat;0\ncafé, bar;1\n",
    "untidy": '# My classes\nReport,\n,\n0.0,cat,\n1.0,"café, bar",\n2.0,dog,\n,,\n',
    "comments": "# My classes\n\ncat\n# the odd one\ncafé, bar\ndog",
    "title above a header": 'My classes\n\nindex,mid,display_name\n0,a,cat\n1,b,"café, bar"\n2,c,dog',
    "Excel's hint": "sep=;\nindex;mid;display_name\n0;a;cat\n1;b;café, bar\n2;c;dog",
    "no indices": 'mid,display_name\na,cat\nb,"café, bar"\nc,dog',
    "pandas": ',label\n0,cat\n1,"café, bar"\n2,dog',
    "empty column": 'cat,\n"café, bar",\ndog,',
    "name then index": 'dog,2\ncat,0\n"café, bar",1',
    "name then index, with a header": "animal\tnumber\ndog\t2\ncat\t0\ncafé, bar\t1",
    "name, space, index": "cat 0\ncafé, bar 1\ndog 2",
    "Hugging Face": '{"model_type": "vit", "id2label": {"0": "cat", "1": "café, bar", "2": "dog"}}',
    "pbtxt": "item { id: 0 name: 'cat' }\nitem {name: 'm' id: 1 display_name: \"café, bar\"}\nitem{id:2 name:'dog'}",
    "by index": '{"2": "dog", "0": ["n01", "cat"], "1": "café, bar"}',
    "by name": '{"dog": 2, "cat": 0, "café, bar": 1}',
    "list": '["cat", "café, bar", "dog"]',
}


@pytest.mark.parametrize(("form", "encoding"), [*((form, "utf-8") for form in LABELS), ("plain", "utf-16")])
def test_label_files(tmp_path, form, encoding):
    (tmp_path / "labels").write_bytes(LABELS[form].encode(encoding))
    assert read_labels(tmp_path / "labels") == ["cat", "café, bar", "dog"]


@pytest.mark.parametrize(
    "names",
    [
        ["30 km/h", "50 km/h"],
        ["a", ",", "[", ";"],
        ["#", "a", "b"],
        ["#cats", "#dogs"],
        ["[PAD]", "the", "##ing", "[SEP]"],
        ["digit 0", "digit 1"],
        ["Boeing 737", "Airbus 320"],
        ["0", "1", "2"],
        ["tench, Tinca", "ray, skate"],
    ],
)
def test_numbers_and_punctuation_that_are_names_stay(tmp_path, names):
    (tmp_path / "labels").write_text("\n".join(names))
    assert read_labels(tmp_path / "labels") == names


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 cat\n1 dog\neel\n3 fox\n", "'eel' does not"),
        ("id,name\n0,cat\n1,dog, big\n", "'1,dog,big' .* quote any name"),
        ("id,name\n0,cat\n0,dog\n", "'0,dog' .* an index of its own"),
        ('["cat", "dog",]', "not valid JSON"),
        ('{"classes": ["cat", "dog"]}', "is not like"),
        ("label\ncat\ndog", "starts with 'label', which could be a heading or a class"),
        ("#COCO labels\ncat\ndog", "could be a heading"),
        ("My classes:\ncat\ndog", "could be a heading"),
        ("My classes\n\ncat\ndog", "could be a heading"),
        ("My classes\nlabel\ncat\ndog", "could be a heading"),
        ("cat,n/a\ndog,1\neel,2", "give every line its own index"),
        ("cat,0\ndog\neel,2", "give every line its own index"),
        ("0 cat\n1 dog\n1 eel", "two have the same"),
        ("0,/m/a,cat\n1,/m/b,dog", "3 columns"),
        ("n01,cat\nn02,dog", "2 columns"),
        ("cat,523\ndog,87", "may or may not be their indices"),
        ("names:\n  0: cat\n  1: dog", "is YAML"),
        ("nc: 2\nnames: [cat, dog]", "is YAML"),
        ("- cat\n- dog", "is YAML"),
        ("item { id: 1 name: 'cat' keypoints { id: 0 label: 'ear' } }", ".pbtxt label map"),
        ("{0: 'cat',\n 1: 'dog'}", "not valid JSON"),
        ('{"cat": 0, "dog": 0}', "is not like"),
        ("<!DOCTYPE html>\n<p>Not found", "web page"),
        (" \n\n", "has no labels"),
    ],
)
def test_a_bad_label_file_is_refused_with_the_cause(tmp_path, text, message):
    (tmp_path / "labels").write_text(text)
    with pytest.raises(InvalidArgumentError, match=message):
        read_labels(tmp_path / "labels")


def test_a_spreadsheets_one_column_has_a_header_and_a_packed_list_has_none():
    for data in (b"label\ncat\ndog", b'Report\n\n"Class name"\ncat\n\ndog', b"```csv\nlabel\ncat\ndog\n```"):
        assert parse_labels(data, "classes.csv") == ["cat", "dog"]
    assert parse_labels(b"label\ncat\ndog", "labels.txt", is_packed=True) == ["label", "cat", "dog"]


def test_a_background_class_may_be_missing_on_either_side():
    assert fit_labels(["cat", "dog"], 3) == ["background", "cat", "dog"]
    assert fit_labels(["background", "cat", "dog"], 2) == ["cat", "dog"]
    assert fit_labels(["background", "cat"], 3) is None
    assert fit_labels(["cat", "dog", "eel"], 2) is None
