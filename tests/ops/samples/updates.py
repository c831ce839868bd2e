from tests.ops.sample import array, call, fixed, floats

PARAM, GRAD, MEAN = (floats(2, 3, seed=seed) for seed in range(3))
SQUARE, OTHER = (floats(2, 3, low=4.5, high=9, seed=seed) for seed in range(2))
RATE, POWER1, POWER2 = (fixed(array([value])) for value in (0.1, 0.81, 0.9))


def adam(name, peak=None, skip=None, **options):
    return call(name, PARAM, GRAD, RATE, MEAN, SQUARE, peak, POWER1, POWER2, None, skip, **options)


def as_for(equivalent):
    """Only Paddle's GPU kernels apply `rescale_grad` and `lr_ratio`."""
    return lambda **_: tuple(equivalent.expected.values())


SAMPLES = [
    call("sgd_", PARAM, RATE, GRAD),
    call("momentum_", PARAM, GRAD, MEAN, RATE, None, 0.9),
    call("momentum_", PARAM, GRAD, MEAN, RATE, None, 0.8, True, "l2_decay", 0.1),
    call("momentum_", PARAM, GRAD, MEAN, RATE, None, 0.9, rescale_grad=0.5).but(
        reference=as_for(call("momentum_", PARAM, GRAD / 2, MEAN, RATE, None, 0.9))
    ),
    adam("adamw_", coeff=0.3, with_decay=True, lr_ratio=0.5).but(
        reference=as_for(adam("adamw_", coeff=0.3, with_decay=True, learning_rate=RATE / 2))
    ),
    # Paddle's CPU build keeps no master copy.
    call("sgd_", PARAM.astype("float16"), RATE, GRAD.astype("float16"), MEAN, True).but(
        reference=lambda grad, **_: (
            (master := MEAN - 0.1 * grad.astype("float32")).astype("float16"),
            master,
        )
    ),
    adam("adam_"),
    adam("adam_", OTHER, beta1=0.7, beta2=0.6, epsilon=0.1, amsgrad=True),
    adam("adam_", skip=fixed(array([True], "bool"))),
    adam("adamw_", coeff=0.3, with_decay=True),
    adam("adamw_", use_global_beta_pow=True).but(results=(0, 1, 2)),
    call("adamax_", PARAM, GRAD, RATE, MEAN, SQUARE / 6, POWER1),
    call("adagrad_", PARAM, GRAD, SQUARE, RATE, None, 0.1),
    call("decayed_adagrad", PARAM, GRAD, SQUARE, RATE),
    call("adadelta_", PARAM, GRAD, SQUARE, OTHER, RATE),
    call("rmsprop_", PARAM, SQUARE, GRAD, MEAN, RATE, momentum=0.5),
    call("rmsprop_", PARAM, SQUARE, GRAD, MEAN, RATE, MEAN / 2, centered=True),
    call("rprop_", PARAM, GRAD, MEAN, SQUARE / 10, None, fixed(array([0.3, 0.9])), fixed(array([0.5, 1.2]))),
    call("nadam_", PARAM, GRAD, RATE, SQUARE / 10, OTHER / 10, SQUARE / 20, MEAN, SQUARE),
    *[
        call(
            "radam_",
            PARAM,
            GRAD,
            RATE,
            SQUARE / 10,
            OTHER * 0 + 0.5,
            OTHER * 0 + rho,
            MEAN,
            SQUARE,
            beta2=0.9,
        )
        for rho in (1, 20)
    ],
    *[
        call("check_finite_and_unscale_", [GRAD, array([1, value]), MEAN], fixed(array([4])))
        for value in (2, float("inf"))
    ],
    call("asgd_", PARAM, GRAD, RATE, MEAN, OTHER, fixed(array([3]))),
    *[
        call("lamb_", PARAM, GRAD, RATE, MEAN, SQUARE, POWER1, POWER2, None, None, decay)
        for decay in (0.1, 0.0)
    ],
]

INVALID = [call("sgd_", PARAM, RATE, GRAD[0]), adam("adam_", amsgrad=True)]
