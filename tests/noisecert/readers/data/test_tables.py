import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import noisecert
from noisecert import InvalidRequestError
from tests.support import tabular
from tests.support.graphs import dense
from tests.support.input_files import read, written

X, LABELS = [[1.5, -0.25], [1234.5, 3]], [1, 0]
VARIANTS = {
    "clean": "a,b,label\n1.5,-0.25,1\n1234.5,3,0\n",
    "semicolons": "a;b;label\n1.5;-0.25;1\n1234.5;3;0\n",
    "decimal commas": "a;b;label\n1,5;-0,25;1\n1234,5;3;0\n",
    "quoted decimal commas": 'a,b,label\n"1,5","-0,25",1\n"1234,5",3,0\n',
    "tabs": "a\tb\tlabel\n1,5\t-0,25\t1,0\n1234,5\t3\t0,0\n",
    "spaces": "# a b label\n1.5e0   -2.5E-1 1\n1234.5 3 0\n",
    "padding": "a , b , label\n 1.5, -0.25, 1\n1234.5 , +3 , 0\n",
    "titles": "Test set, March 2024\nYear,2024\n\na,b,label\n1.5,-0.25,1\n1234.5,3,0\n",
    "a padded title": "Test set;;\n;;\na;b;label\n1,5;-0,25;1\n1234,5;3;0\n",
    "empty rows": "\na,b,label\n,,\n1.5,-0.25,1\n\n  \n1234.5,3,0\n,,\n",
    "a byte-order mark and CRLF": "\ufefflabel,a,b\r\n1,1.5,-0.25\r\n0,1234.5,3",
    "CR": "a,b,label\r1.5,-0.25,1\r1234.5,3,0\r",
    "Excel's hint": "sep=;\na;b;label\n1,5;-0,25;1\n1234,5;3;0\n",
    "capitals": "A,B, LABEL\n1.5,-0.25,1\n1234.5,3,0\n",
    "y": "a,b,Y\n1.5,-0.25,1\n1234.5,3,0\n",
    "y beside label": "x,y,label\n1.5,-0.25,1\n1234.5,3,0\n",
    "an index": ",a,b,label\n0,1.5,-0.25,1\n1,1234.5,3,0\n",
    "an index saved twice": ",Unnamed: 0,a,b,label\n0,7,1.5,-0.25,1\n1,9,1234.5,3,0\n",
    "an id at the end": "a,b,label,ID\n1.5,-0.25,1,p-7\n1234.5,3,0,p-9\n",
    "remarks": "file,a,b,label,Remarks\nimg7.png,1.5,-0.25,1,\nimg9.png,1234.5,3,0,checked\n",
    "pandas' own names": "0,1,label\n1.5,-0.25,1\n1234.5,3,0\n",
    "a margin": ",,a,b,label\n,,1.5,-0.25,1\n,,1234.5,3,0\n",
    "quotes": '"a","b\n(cm)","label"\n"1.5","-0.25","1"\n"1234.5","3","0"\n',
    "trailing separators": "a,b,label,\n1.5,-0.25,1,\n1234.5,3,0,,\n",
    "thousands with commas": 'a,b,label\n1.5,-0.25,1\n"1,234.50",3,0\n',
    "thousands with points": "a;b;label\n1,5;-0,25;1\n1.234,5;3;0\n",
    "thousands with spaces": "a;b;label\n1,5;\u22120,25;1\n1\u202f234,5;3;0\n",
    "negatives in brackets": "a,b,label\n1.5,(0.25),1\n1234.5,3,0\n",
    "a trailing minus": "a;b;label\n1,5;0,25-;1\n1234,5;3;0\n",
    "full-width digits": "a,b,label\n\uff11\uff0e\uff15,-0.25,1\n1234.5,\uff13,0\n",
    "a Markdown fence": "```csv\na,b,label\n1.5,-0.25,1\n1234.5,3,0\n```\n",
    "names for labels": "a,b,label\n1.5,-0.25,dog\n1234.5,3,cat\n",
    "truth values": "a,b,label\n1.5,-0.25,TRUE\n1234.5,3,FALSE\n",
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_reads_as_the_clean_file(name):
    dataset = read(VARIANTS[name])
    assert (dataset.x.tolist(), dataset.labels.tolist()) == (X, LABELS)


@pytest.mark.parametrize(
    ("text", "options", "x", "labels"),
    [
        ("1.5,-0.25\n1234.5,3", {}, X, None),
        ("\ufeff1,5;-0,25\n1234,5;3", {}, X, None),
        ("Inputs\n\n1.5,-0.25\n1234.5,3", {}, X, None),
        (",0,1\n0,1.5,-0.25\n1,1234.5,3", {}, X, None),
        ("0,1\n1.5,-0.25\n1234.5,3", {"header": True}, X, None),
        ("0,1\n2,3", {"header": False}, [[0, 1], [2, 3]], None),
        ("1,1.5,-0.25\n0,1234.5,3", {"labels": 0}, X, LABELS),
        ("1.5,-0.25,b\n1234.5,3,a", {"labels": -1}, X, LABELS),
        (
            "b,a,kind,note\n-0.25,1.5,p,ok\n3,1234.5,q,",
            {"inputs": ["A", "b"], "labels": "Kind", "classes": ["q", "p"]},
            X,
            LABELS,
        ),
        ("a,label\n1,Cat\n2,DOG\n3,cat", {"classes": ["dog", "cat"]}, [[1], [2], [3]], [1, 0, 1]),
        ("a,label\n1,a\n2,A", {"classes": ["A", "a"]}, [[1], [2]], [1, 0]),
        ("x,y\n1.5,-0.25\n1234.5,3", {"inputs": ["x", "y"]}, X, None),
        ("a;b\n1,234;2", {"decimal": ","}, [[1.234, 2]], None),
        ("a;b\n1,234;2", {"decimal": "."}, [[1234, 2]], None),
        ("a;b\n1,234;0,125", {}, [[1.234, 0.125]], None),
        ("a;b\n1.234;1.234,5", {}, [[1234, 1234.5]], None),
        ("a,b\n1.234,2", {}, [[1.234, 2]], None),
        ("(1),65-,label\n(2),3-,0-\n4,5,A-", {}, [[-2, -3], [4, 5]], [0, 1]),
        ("K,Na,Cl\n1,2,3", {}, [[1, 2, 3]], None),
        ("a,b\n4,9", {"divide_by": [2, 3], "subtract": 1}, [[1, 2]], None),
    ],
)
def test_other_tables(text, options, x, labels):
    dataset = read(text, **options)
    assert (dataset.x.tolist(), dataset.labels if labels is None else dataset.labels.tolist()) == (x, labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\n1,234;2", "line 2, column 'a': '1,234' is ambiguous"),
        ("a;b\n1.234;2", "'1.234' is ambiguous"),
        ('a,b\n0.5,"1,234"', "'1,234' is ambiguous"),
        ("a;b\n0,5;1.234", "'1.234' is ambiguous"),
        ("a;b\n0,5;2.5", "decimal mark ','"),
        ("0,1,2\n0.5,0.5,0.5", "the option header"),
        ("a,b\n1,5,2,5\n3,5,4,5", "quote decimal commas"),
        ("a,b\n1,2\n3,4\n5,6,7", "line 4: has 3 cells"),
        ("a,b\n1,2\n\n3", "line 4: fills 1 of the table's 2 columns"),
        ("1,2\n3,4,5\n6,7,8", "line 1: fills 2 of"),
        ("1,2,oops\n3,4,5", "'oops' is not a number"),
        ("NA,NA,cat\n1,2,cat", "line 1, column 2 (counted from 0): 'cat' is not a number"),
        ("NA,NA\n1,2", "line 1, column 0 (counted from 0): 'NA' is a missing value"),
        ("a,b\nNA,NA\n1,2", "line 2, column 'a': 'NA' is a missing value"),
        ("a,b,c\n1,,3", "'' is a missing value"),
        ("a,b\n1_0,2", "'1_0' is not a number"),
        ("a,b\n50%,2", "'50%' is not a number"),
        ("a,b,label\n1,5 kg,0", "'5 kg' is not a number"),
        ("a,b,label\n1,high,0\n2,3,1", "'high' is not a number"),
        ("a,pet\n1,cat", "the options inputs and labels"),
        ("a,b\n1e999,2", "must be finite"),
        ("id,a\n1,2\nTotal,2", "row of totals"),
        ("a,label\n1,0\n2,cat", "line 3, column 'label'"),
        ("a,label\n1,cat\n2,\n3,dog", "'' in line 3, column 'label' is a missing value"),
        ("a,label\n1,cat\n2,Cat\n3,dog", "'Cat' and 'cat' look like one"),
        ("a,label,Label\n1,0,1", "could both be meant"),
        ('a,b\n1,2\n"3,4', "check its quotes"),
        ("a,b\n", "no rows of numbers"),
        ("", "no rows of numbers"),
        ("a,b\n1,2\n3\x004,5", "line 3"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(text, message):
    with pytest.raises(InvalidRequestError, match=re.escape(message)):
        noisecert.certify(dense([([[1.0]], [0.0])]), read(text))


def test_words_and_blanks_are_kept_beside_the_numbers():
    data = read("a,city,b,label\n1,Oslo,,0\n2,Rome,4,1\n3,Oslo,5,1").first(2)
    assert (data.columns, data.texts.lines) == (["a", "b"], [2, 3])
    assert {each.name: [each.text(0), each.text(1)] for each in data.texts.columns} == {
        "b": ["", None],
        "city": ["Oslo", "Rome"],
    }
    with pytest.raises(InvalidRequestError, match="file0, line 2, column 'b': '' is a missing value"):
        _ = data.x


def test_a_model_that_names_its_columns_ignores_the_words_and_blanks_in_others():
    data = read("note,pressure,age,temp,humidity\nok,1000,,30,80\n5 kg,1100,7,20,80")
    assert noisecert.load(tabular.weather(tabular.COLUMNS)).predict(data).tolist() == [0, 2]


def test_words_in_a_column_that_the_model_does_not_take_may_be_its_labels():
    report = noisecert.certify(
        tabular.labelled(["cat", "dog"]), read("species,a,b\ndog,1,0\ndog,-1,0"), methods="crown"
    )
    assert [row.status for row in report.results] == ["certified", "misclassified"]


def test_blank_targets_matter_only_to_a_question_that_uses_them():
    model, data = dense([([[1.0]], [0.0])]), read("a,y\n1,3\n2,\n3,40")
    report = noisecert.certify(model, data, property={"kind": "tolerance", "absolute": 1}, methods="crown")
    assert [row.status for row in report.results] == ["certified"] * 3
    with pytest.raises(InvalidRequestError, match="'' in line 3, column 'y' is a missing value"):
        noisecert.certify(model, data)


def test_a_label_that_is_not_among_the_classes_is_refused():
    with pytest.raises(InvalidRequestError, match="lacks 'cats'; did you mean 'cat'"):
        read("a,label\n1,cats", classes=["cat", "dog"])


def test_what_was_left_out_is_reported():
    assert read("Run 7\nid,a,Label,by\n1,2,cat,Ann").notes == [
        "Line 1 was taken for a title.",
        "The inputs are the columns a.",
        "The labels are the column Label.",
        "Left out as row names: id.",
        "Left out as text: by.",
        "Classes are numbered in sorted order, which the option classes overrides: cat = 0.",
    ]


@given(
    arrays(float, array_shapes(min_dims=2, max_dims=2, min_side=2), elements=st.floats(-1e30, 1e30)),
    st.sampled_from([",.", " .", "\t.", ";.", "\t,", ";,"]),
)
def test_every_number_comes_back_exactly(x, marks):
    text = written(lambda buffer: np.savetxt(buffer, x, delimiter=marks[0])).decode().replace(".", marks[1])
    assert read(text).x.tolist() == x.tolist()
