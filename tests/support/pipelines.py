"""scikit-learn pipelines of a small table of loans, with the files that skl2onnx makes of them."""

import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import onnxruntime
import pandas as pd

INCOME = "income (k€)"


@cache
def loans():
    """Gives the table and its labels. It has a column of each type, and blanks in two."""
    generator = np.random.default_rng(0)
    count = 300
    table = pd.DataFrame(
        {
            "name": [f"client {number}" for number in range(count)],
            "age": generator.integers(18, 80, count),
            INCOME: generator.normal(40, 10, count).round(1).astype(np.float32),
            "city": generator.choice(["Köln", "New York", "NA", "Oslo"], count, p=[0.4, 0.3, 0.28, 0.02]),
            "2nd debt": generator.normal(5, 2, count).round(2).astype(np.float32),
            "grade": generator.integers(1, 4, count),
            "owner": generator.random(count) < 0.5,
            "job": generator.choice(["cook", "pilot", ""], count),
        }
    )
    merit = (table.age - 50) / 20 + (table[INCOME] - 40) / 10 - (table["2nd debt"] - 5) / 2
    merit += 2 * (table.city == "Köln") - (table.grade == 2) + table.owner + (table.job == "pilot") - 1.2
    table.loc[1::4, INCOME] = np.nan
    return table, (merit > 0).to_numpy(int)


class Exported(NamedTuple):
    pipeline: object
    content: bytes
    table: pd.DataFrame

    def run(self, table):
        """Gives the file's first output, as onnxruntime computes it."""
        session = onnxruntime.InferenceSession(self.content)
        columns = zip(session.get_inputs(), self.table.columns, strict=True)
        types = {name: object if kind.kind in "OT" else kind for name, kind in self.table.dtypes.items()}
        feed = {each.name: table[[name]].to_numpy(types[name]) for each, name in columns}
        return session.run(None, feed)[0].ravel()


def export(steps, last, table=None):
    from skl2onnx import to_onnx
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline

    table = loans()[0] if table is None else table
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        first = [ColumnTransformer(steps)] if isinstance(steps, list) else steps
        pipeline = make_pipeline(*first, last).fit(table, loans()[1])
        return Exported(pipeline, to_onnx(pipeline, table[:1]).SerializeToString(), table)


@cache
def exported(kind="linear"):
    from sklearn import ensemble, linear_model, neural_network
    from sklearn import preprocessing as steps
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    readings = [
        ("whole", steps.StandardScaler(), ["age"]),
        ("real", make_pipeline(SimpleImputer(), steps.StandardScaler()), [INCOME]),
        ("plain", "passthrough", ["2nd debt", "owner"]),
    ]
    filled = SimpleImputer(missing_values="", strategy="most_frequent")
    one_hot = [
        ("city", steps.OneHotEncoder(handle_unknown="ignore"), ["city"]),
        ("grade", steps.OneHotEncoder(drop="first"), ["grade"]),
        ("job", make_pipeline(filled, steps.OneHotEncoder()), ["job"]),
    ]
    ordinal = [
        ("city", steps.OrdinalEncoder(min_frequency=20), ["city"]),
        ("rest", steps.TargetEncoder(), ["job"]),
        ("grade", steps.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), ["grade"]),
    ]
    encoders, last = {
        "linear": (one_hot, linear_model.LogisticRegression()),
        "network": (ordinal, neural_network.MLPClassifier((6,), solver="lbfgs", max_iter=30, random_state=0)),
        "forest": (one_hot, ensemble.RandomForestClassifier(5, max_depth=4, random_state=0)),
        "regressor": (ordinal, linear_model.Ridge()),
    }[kind]
    return export([*readings, *encoders], last)
