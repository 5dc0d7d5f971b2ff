"""The baseline for tables: the same job in pandas and scikit-learn, as functions and as a script.

python -m benchmarks.pipeline fit TABLE TARGET MODEL
python -m benchmarks.pipeline predict MODEL TABLE
"""

import pickle
import sys
import warnings
from pathlib import Path

import pandas as pd
from sklearn import compose, impute, linear_model, model_selection, pipeline, preprocessing

# As in shrinkpath.tables.fit.procedure, which the script must not spend time importing.
FOLDS, ALPHAS, L1_RATIOS = 5, 41, (1.0, 0.5, 0.1)


def fit(table, target, ignore=(), nested=True):
    """Return the tuned pipeline and its error in five outer folds. It gives no intervals.

    Logistic paths have scikit-learn's 10 penalties, not 41.
    """
    X = table.drop(columns=[target, *ignore])
    y, numbers = table[target], X.select_dtypes("number").columns
    many_levels = bool(X.drop(columns=numbers).nunique().sum() > 1000)
    columns = compose.make_column_transformer(
        (impute.SimpleImputer(add_indicator=True), numbers),
        remainder=preprocessing.OneHotEncoder(
            handle_unknown="ignore", min_frequency=3, sparse_output=many_levels
        ),
    )
    folds = model_selection.KFold(FOLDS, shuffle=True, random_state=0)
    search = {"cv": folds, "n_jobs": -1 if len(y) > 1000 else None}  # workers slow a small fit
    if y.nunique() == 2:
        scoring = "neg_log_loss"
        tuned = linear_model.LogisticRegressionCV(
            l1_ratios=L1_RATIOS, solver="saga", scoring=scoring, **search
        )
    else:
        scoring = "neg_root_mean_squared_error"
        tuned = compose.TransformedTargetRegressor(
            linear_model.ElasticNetCV(l1_ratio=L1_RATIOS, alphas=ALPHAS, **search),
            transformer=preprocessing.StandardScaler(),
        )
    scaler = preprocessing.StandardScaler(with_mean=not many_levels)
    model, error = pipeline.make_pipeline(columns, scaler, tuned), None
    with warnings.catch_warnings(action="ignore"):
        if nested:
            error = -model_selection.cross_val_score(model, X, y, cv=folds, scoring=scoring).mean()
        return model.fit(X, y), error


def main(command, *arguments):
    if command == "fit":
        table, target, saved = arguments
        model, error = fit(pd.read_csv(table), target)
        Path(saved).write_bytes(pickle.dumps(model))
        print(error)
    else:
        saved, table = arguments
        predictions = pickle.loads(Path(saved).read_bytes()).predict(pd.read_csv(table))
        pd.DataFrame({"prediction": predictions}).to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
