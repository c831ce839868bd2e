import numpy as np

from tests.ops.sample import call

X = np.arange(6, dtype="float32").reshape(2, 3)

SAMPLES = [
    call("share_data", X),
    call("print", X, -1, "x", 4),
    call("assign_out_", X, X + 1),
    *(call(name, X, 0) for name in ("memcpy", "memcpy_d2h", "shadow_feed")),
    # Paddle's CPU build has no device to copy to, and makes oneDNN layouts only inside its predictor.
    *(call(name, X, 0).but(reference=lambda x: x) for name in ("memcpy_h2d", "onednn_to_paddle_layout")),
]
