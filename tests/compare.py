"""Comparing arrays the way that suits whole models: by error relative to the expected array's range."""

import numpy as np


def relative_error(actual, expected):
    """The largest difference over the largest expected magnitude. NaN and infinities must match exactly."""
    wide = np.complex128 if np.iscomplexobj(expected) else np.float64
    actual, expected = np.asarray(actual).astype(wide), np.asarray(expected).astype(wide)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    difference = np.abs(actual[finite] - expected[finite]).max(initial=0)
    if not np.isfinite(difference):
        return np.inf
    return float(difference / (np.abs(expected[finite]).max(initial=0) or 1))


def assert_close(actual, expected, tolerance=1e-4, name="array"):
    """The same shape and dtype; integers and bools equal, others within `tolerance` by `relative_error`."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape, f"{name}: shape {actual.shape}, expected {expected.shape}"
    assert actual.dtype == expected.dtype, f"{name}: dtype {actual.dtype}, expected {expected.dtype}"
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(actual, expected, err_msg=name)
    else:
        error = relative_error(actual, expected)
        assert error <= tolerance, f"{name}: relative error {error:.3g} is above {tolerance:.3g}"


def assert_outputs_close(actual, expected, tolerance=1e-4, any_row_order=False):
    """Two {name: array} results agree in names, order and values.

    With `any_row_order`, the rows of each matrix may come in any order, as boxes with near-equal scores do.
    Each column (class, score, corner) is then held to its own range.
    """
    assert list(actual) == list(expected), f"outputs {list(actual)}, expected {list(expected)}"
    for name, wanted in expected.items():
        found = np.asarray(actual[name])
        if any_row_order and wanted.ndim == 2 and wanted.size and found.shape == wanted.shape:
            found = _in_order_of(found, wanted)
            for column in range(wanted.shape[1]):
                assert_close(found[:, column], wanted[:, column], tolerance, f"{name}, column {column}")
        else:
            assert_close(found, wanted, tolerance, name)


def _in_order_of(rows, model):
    from scipy.optimize import linear_sum_assignment

    scale = np.abs(model).max(axis=0)
    distances = np.abs((model[:, None] - rows[None]) / np.where(scale, scale, 1)).max(axis=2)
    return rows[linear_sum_assignment(np.nan_to_num(distances, nan=1e9, posinf=1e9))[1]]
