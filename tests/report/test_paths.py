import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from shrinkpath import bias_variance, cv_path, fit_path
from shrinkpath.report.figures import inline_svg, page_axes

X = np.random.default_rng(0).standard_normal((50, 9))
Y = 3 * X[:, 0] + X[:, 8]


def test_a_path_names_its_leading_standardised_coefficients():
    frame = pd.DataFrame(X[:, :8] * 100, columns=["$a_$", *"bcdefgh"])
    path = fit_path(frame, Y, alphas=[1, 0.1, 0])
    ax = path.plot(page_axes())
    leading = next(line for line in ax.lines if line.get_marker() == "o")
    assert_allclose(leading.get_ydata(), path.coef[:, 0] * frame.std(ddof=0).iloc[0])
    assert len(ax.texts) == 6 and ">$a_$<" in inline_svg(ax)
    assert not fit_path(frame, Y, alphas=[99]).plot(page_axes()).texts


def test_validation_is_drawn_beside_training_error():
    cv = cv_path(X[:, :8], Y, 3, l1_ratio=[1, 0.5])
    lines = {line.get_label(): line.get_ydata() for line in cv.plot(page_axes()).lines}
    assert_allclose(lines["training"], cv.training[cv.index[0], ::-1])
    assert_allclose(lines["validation, l1_ratio 0.5"], cv.mean[1, ::-1])


def test_real_data_stacks_two_labelled_parts():
    ax = bias_variance((X[:, :8], Y), 10, alphas=5).plot(page_axes())
    assert [layer.get_label() for layer in ax.collections] == ["squared bias + noise", "variance"]
