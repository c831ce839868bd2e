import numpy as np

from tests.ops.sample import array, call, floats

POSITIVE = floats(2, 3, low=0.3, high=6)
BOTH_SIDES = array([-7.3, -1.5, -0.2, 0.4, 1, 2, 14], "float64")

SAMPLES = [
    *[
        call(name, x)
        for name in ("lgamma", "digamma")
        for x in (POSITIVE, BOTH_SIDES, array([0, -2, np.nan, np.inf, 1e6]))
    ],
    call("gammaln", POSITIVE),
    call("polygamma", POSITIVE, 1),
    call("polygamma", BOTH_SIDES, 2),
    call("polygamma", BOTH_SIDES, 3),
    call("gammaincc", POSITIVE, floats(2, 3, low=0.1, high=9)),
    call("gammaincc", array([0.5, 1, 40, 300], "float64"), array([1e-3, 2, 50, 290], "float64")),
    call("erfinv", floats(2, 3, low=-1, high=1)),
    call("erfinv", array([-0.999, 0, 1e-9, 0.3], "float64")),
    call("erfinv", array([-1, 1, np.nan])),
    *[
        call(name, x)
        for name in ("i0", "i0e", "i1", "i1e")
        for x in (floats(2, 3), array([0.01, -17, 19, -20], "float64"))
    ],
]
