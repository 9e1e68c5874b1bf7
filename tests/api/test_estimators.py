import dataclasses

import joblib
import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from smd_jax import InputError
from smd_jax.api.estimators import PairClassifier, PairRegressor
from smd_jax.models.settings import Settings

THINGS = ["dog", "piano", "river", "tax", "bread", "train", "doctor", "winter", "chess", "lamp"]
ALIKE = [(f"a {thing}", f"the {thing}") for thing in THINGS]
UNLIKE = [(f"a {x}", f"the {y}") for x, y in zip(THINGS, THINGS[1:] + THINGS[:1], strict=True)]
X = [pair for both in zip(ALIKE, UNLIKE, strict=True) for pair in both]
SAME = np.array([True, False] * len(THINGS))
# With no epochs a model is the untrained score, calibrated, which is enough for these pairs.
QUICK = {"epochs": 0, "members": 1, "layers": 0}


def test_every_setting_is_a_parameter():
    estimator = PairClassifier("paper", epochs=3).set_params(dropout=0.1)
    names = {field.name for field in dataclasses.fields(Settings)} - {"task"}
    assert set(estimator.get_params()) == {"preset", "init_from", *names}
    assert repr(clone(estimator)) == "PairClassifier(dropout=0.1, epochs=3, preset='paper')"
    assert is_classifier(estimator) and is_regressor(PairRegressor())
    with pytest.raises(InputError, match="no setting 'epoch'"):
        PairClassifier(epoch=1)


@pytest.mark.parametrize("estimator", [PairClassifier(), PairRegressor()], ids=repr)
def test_use_before_fitting(estimator):
    with pytest.raises(NotFittedError):
        estimator.predict(X)


@pytest.mark.parametrize(
    ("yes", "no", "positive"),
    [(True, False, None), (10, 2, None), ("duplicate", "unique", None), ("NA", "b", "NA")],
)
def test_classes_keep_their_type_and_sorted_order(yes, no, positive):
    y = np.where(SAME, yes, no)
    classifier = PairClassifier(positive=positive, **QUICK).fit(np.array(X), y.tolist())
    assert classifier.classes_.tolist() == sorted([yes, no])
    chosen = classifier.predict(X)
    assert chosen.dtype == y.dtype and chosen.tolist() == y.tolist()
    assert roc_auc_score(SAME, classifier.predict_proba(X)[:, sorted([yes, no]).index(yes)]) == 1


def test_three_classes_that_sort_otherwise_as_numbers():
    y = ["10", "9"] * 9 + ["10", "100"]
    classifier = PairClassifier(**QUICK).fit(X, y)
    assert classifier.classes_.tolist() == ["10", "100", "9"]
    assert classifier.model_.labels.classes == ("9", "10", "100")
    expected = classifier.model_.probabilities(X)[:, [1, 2, 0]]
    np.testing.assert_allclose(classifier.predict_proba(X), expected)
    assert classifier.predict(X).tolist() == classifier.model_.predict(X).labels


def test_a_pipeline_on_a_frame_is_validated_and_pickled(tmp_path):
    pd = pytest.importorskip("pandas", reason="needs the test extra")
    frame = pd.DataFrame(X, columns=["old", "new"]).assign(note="some other words", y=SAME * 5.0)
    frame = frame.sample(frac=1, random_state=0)
    choose = FunctionTransformer(pd.DataFrame.filter, kw_args={"items": ["old", "new"]})
    pipeline = make_pipeline(choose, PairRegressor(**QUICK))
    assert min(cross_val_score(pipeline, frame, frame["y"], cv=2)) > 0.5
    joblib.dump(pipeline.fit(frame, frame["y"]), tmp_path / "pipeline.joblib")
    frame.iloc[0, 0] = "a <s> dog"  # A tokeniser's own pickle forgets that this is text.
    copy = joblib.load(tmp_path / "pipeline.joblib")
    np.testing.assert_array_equal(copy.predict(frame), pipeline.predict(frame))


def test_a_grid_search_in_other_processes():
    grid = {"max_tokens": [4, 16], "calibrate": np.array([True])}
    padded = [tuple(f"here is what I said {text}" for text in pair) for pair in X]
    first_fold = list(KFold(2).split(X))[:1]
    search = GridSearchCV(PairClassifier(**QUICK), grid, scoring="roc_auc", cv=first_fold, n_jobs=2)
    search.fit(padded, SAME)
    assert search.cv_results_["mean_test_score"].round(1).tolist() == [0.5, 1]
    assert search.best_estimator_.model_.settings.max_tokens == 16


def test_a_dataset_with_a_class_label():
    datasets = pytest.importorskip("datasets", reason="needs the test extra")
    labels = [*(1 - SAME[:-1]).tolist(), -1]
    rows = [
        {"idx": i, "question1": x, "question2": y, "label": labels[i]} for i, (x, y) in enumerate(X)
    ]
    classes = datasets.ClassLabel(names=["duplicate", "not_duplicate"])
    data = datasets.Dataset.from_list(rows).cast_column("label", classes)
    classifier = PairClassifier(**QUICK).fit(data)
    assert classifier.predict(data).tolist() == (1 - SAME).tolist()
    assert (
        classifier.score(data, data["label"]) == classifier.model_.evaluate(data)["accuracy"] == 1
    )
    records = data.select(range(16)).to_list()  # scikit-learn's splitters cannot index a dataset.
    classifier.set_params(positive=0)  # The records have lost the names that said so.
    assert cross_val_score(classifier, records, labels[:16], cv=2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (PairClassifier(), SAME + 0.5, "Use PairRegressor"),
        (PairClassifier(), None, "Give y"),
        (PairClassifier(), SAME[1:], "20 pairs but 19 labels"),
        (PairClassifier(dropout=2), SAME, "`dropout` must be"),
        (PairRegressor(), np.where(SAME, "a", "b"), "use PairClassifier"),
        (PairRegressor(), np.where(SAME, 1, np.nan), "Label 1 is nan"),
    ],
)
def test_wrong_input(estimator, y, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(X, y)
