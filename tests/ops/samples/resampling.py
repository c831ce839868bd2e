from tests.ops.sample import PADDLES_GRADIENT_IS_WRONG, array, call, floats, ints

LINE, X, VOLUME = floats(2, 2, 5), floats(2, 2, 4, 5), floats(1, 2, 3, 4, 3)


def resize(method, x, size=(), **options):
    sizes = dict(zip(("out_w", "out_h", "out_d"), reversed(size), strict=False))
    usual = {"out_size": None, "size_tensor": None, "scale_tensor": None, "data_format": "NCHW", "scale": []}
    usual |= {"out_d": -1, "out_h": -1, "out_w": -1, "align_corners": False, "align_mode": 0}
    sample = call(f"{method}_interp", x, interp_method=method, **usual | sizes | options)
    # Paddle's positions and weights are float32, even for doubles.
    return sample.but(tolerance=1e-6) if x.dtype == "float64" else sample


def backward(sample):
    g = floats(*sample.evaluate()["out0"].shape, seed=1)
    return call(f"{sample.name}_grad", output_grad=g, **sample.arguments)


def sizes(*values):
    return array(values, "int32")


FIRST = [
    resize("nearest", X, scale=[2.0, 3.0]),
    resize("linear", LINE, [8]),
    resize("bilinear", X, [7, 3]),
    resize("bicubic", X, [6, 8]),
    resize("trilinear", VOLUME, [4, 2, 5], align_corners=True),
    resize("bilinear", X, scale=[1.5, 0.75], align_mode=1, data_format="NHWC"),
    resize("nearest", X, size_tensor=[sizes(6), sizes(3)]),
]
SAMPLES = [
    *FIRST,
    *map(backward, FIRST),
    resize("nearest", X, [7, 9], align_corners=True),
    resize("nearest", floats(1, 1, 2, 90), scale=[1.0, 0.7]).but(depends_on_data=True),  # 62, in doubles
    resize("nearest", ints(1, 2, 2, 3, 2, dtype="int32"), scale=[2.0, 1 / 3, 1.5]),
    resize("linear", LINE, scale=[1.5], align_mode=1, data_format="NHWC"),
    resize("bilinear", X, out_size=sizes(1, 9)),
    resize("bilinear", X, out_size=sizes(5, 6), scale=[2.0, 2.0]),
    resize("bilinear", X, scale=[1.125, 1.125]),  # no size changes, so nothing does
    resize("bilinear", X, scale_tensor=array([1.5, 2.25])).but(depends_on_data=True),
    resize("bilinear", X, [6, 6], align_corners=True),
    resize("bilinear", floats(1, 2, 3, 3, dtype="float16"), scale=[2.0, 2.0]),
    resize("bilinear", floats(1, 2, 3, 3, dtype="float64"), [4, 5], align_mode=1),
    resize("bicubic", X, [1, 3]),
    resize("bicubic", X, [3, 7], align_corners=True, data_format="NHWC"),
    resize("linear", LINE, [1]).but(lacks=PADDLES_GRADIENT_IS_WRONG),
    resize("trilinear", VOLUME, [2, 1, 4]),
    resize("bicubic", X, scale=[1.5, 1.5], align_corners=True),
    resize("trilinear", VOLUME, scale=[2.0, 2.0, 2.0]),
]

SAMPLES += [
    call("interp_antialias", **resize(method, floats(1, 2, 7, 9), size, **options).arguments)
    for method, size, options in [
        ("bilinear", [3, 12], {}),
        ("bicubic", [1, 4], {"data_format": "NHWC"}),
        ("bicubic", [1, 11], {"align_corners": True}),
        ("bilinear", [], {"scale": [0.5, 0.75]}),
    ]
]

GRID = floats(2, 3, 4, 2, low=-1.6, high=1.6)
SAMPLES += [
    call("grid_sample", X, GRID, "bilinear", padding, corners)
    for padding in ("zeros", "border", "reflection")
    for corners in (False, True)
]
SAMPLES += [
    call("grid_sample", X, GRID, "nearest", "zeros", False),
    call("grid_sample", X, GRID, "nearest", "reflection", True),
    call("grid_sample", VOLUME, floats(1, 2, 2, 3, 3, low=-1.2, high=1.2), "bilinear", "zeros", False),
    call("affine_grid", floats(2, 2, 3), [2, 1, 3, 4], True),
    call("affine_grid", floats(2, 2, 3), array([2, 1, 1, 3], "int64"), False),
    call("affine_grid", floats(1, 3, 4), [1, 1, 2, 2, 3], True),
]

SAMPLES += [
    call("pad3d", VOLUME, [1, 2, 0, 1, 2, 0], mode, 1.5)
    for mode in ("constant", "reflect", "replicate", "circular")
]
SAMPLES += [
    call("pad3d", VOLUME, array([-1, 2, 1, -2, 0, 0], "int64"), "constant", -1.0),
    call("pad3d", VOLUME, [-1, 2, 0, 0, 1, 1], "reflect", data_format="NDHWC"),
    call("pad3d", ints(1, 1, 1, 2, 3), [4, 5, 0, 3, 0, 0], "circular"),
]

INVALID = [
    resize("bilinear", X, [0, 3]),
    resize("nearest", X, scale=[2.0]),
    resize("nearest", X, scale=[0.1, 1.0]),
    call("grid_sample", X, floats(2, 3, 4, 3)),
    call("affine_grid", floats(2, 3, 3), [2, 1, 3, 4]),
    call("pad3d", VOLUME, [3, 0, 0, 0, 0, 0], "reflect"),
]
