"""The optimisers' steps. Each gives the new parameter, its state, and its master copy if there is one."""

from typing import Any

from xpir.ops import Scalar, Tensor, composite, op, require, same_shape, scalar
from xpir.ops.dtypes import HALVES, wide

Maybe = Tensor | None
Results = tuple[Maybe, ...]
# They matter only for sparse gradients, or for speed.
_SPARSE_HINTS = ["lazy_mode", "min_row_size_to_use_multithread"]


class Step:
    """What every update starts from, in the dtype of its arithmetic."""

    def __init__(
        self, param: Tensor, grad: Tensor, learning_rate: Scalar, master: Maybe, multi_precision: bool
    ) -> None:
        same_shape(param.shape, grad.shape, "the shapes of the parameter and its gradient")
        self.param, self.master = param, master
        self.uses_master = master is not None and multi_precision and param.dtype in HALVES
        self.dtype = wide(param.dtype)
        self.value = self.read(master if master is not None and self.uses_master else param)
        self.grad = self.read(grad)
        self.rate = self.number(learning_rate)

    def read(self, state: Tensor) -> Tensor:
        same_shape(self.param.shape, state.shape, "the shapes of the parameter and its state")
        return state.astype(self.dtype)

    def number(self, value: Scalar) -> Tensor:
        return scalar(value, self.dtype)

    def results(self, value: Tensor, *states: tuple[Maybe, Maybe], skip: Maybe = None) -> Results:
        """Each state is its old value and its new one, or None if it stays."""

        def written(old: Maybe, new: Maybe) -> Maybe:
            if old is None or new is None:
                return old
            new = new.astype(old.dtype).reshape(old.shape)
            return new if skip is None else op.where(scalar(skip, "bool"), old, new)

        pairs = (self.param, value), *states, (self.master, value if self.uses_master else None)
        return tuple(written(old, new) for old, new in pairs)


def _blend(old: Tensor, new: Tensor, keep: Any) -> Tensor:
    return old * keep + new * (1 - keep)


@composite()
def sgd_(
    param: Tensor, learning_rate: Tensor, grad: Tensor, master_param: Maybe, multi_precision: bool
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    return step.results(step.value - step.rate * step.grad)


@composite()
def momentum_(
    param: Tensor,
    grad: Tensor,
    velocity: Tensor,
    learning_rate: Tensor,
    master_param: Maybe,
    mu: float,
    use_nesterov: bool,
    regularization_method: str,
    regularization_coeff: float,
    multi_precision: bool,
    rescale_grad: float,
) -> Results:
    require(
        regularization_method in ("", "l2_decay"), f"there is no regularization {regularization_method!r}"
    )
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    slope = op.scale(step.grad, rescale_grad)
    if regularization_method:
        slope += step.value * regularization_coeff
    speed = step.read(velocity) * mu + slope
    return step.results(
        step.value - step.rate * (slope + speed * mu if use_nesterov else speed), (velocity, speed)
    )


@composite(ignores=_SPARSE_HINTS)
def adamw_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Maybe,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Maybe,
    skip_update: Maybe,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    lr_ratio: float,
    coeff: float,
    with_decay: bool,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Results:
    require(moment2_max is not None or not amsgrad, "amsgrad needs moment2_max")
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    beta1, beta2, epsilon, power1, power2 = map(step.number, (beta1, beta2, epsilon, beta1_pow, beta2_pow))
    mean = _blend(step.read(moment1), step.grad, beta1)
    square = _blend(step.read(moment2), step.grad * step.grad, beta2)
    peak = op.maximum(step.read(moment2_max), square) if moment2_max is not None and amsgrad else None
    rate = op.scale(step.rate, lr_ratio)
    value = step.value * (1 - rate * coeff) if with_decay else step.value
    root = op.sqrt(1 - power2)
    value -= (
        mean / (op.sqrt(square if peak is None else peak) + epsilon * root) * (rate * root / (1 - power1))
    )
    powers = (None, None) if use_global_beta_pow else (power1 * beta1, power2 * beta2)
    states = (
        (moment1, mean),
        (moment2, square),
        (moment2_max, peak),
        (beta1_pow, powers[0]),
        (beta2_pow, powers[1]),
    )
    return step.results(value, *states, skip=skip_update)


@composite(ignores=_SPARSE_HINTS)
def adam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    moment2_max: Maybe,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Maybe,
    skip_update: Maybe,
    beta1: Scalar,
    beta2: Scalar,
    epsilon: Scalar,
    multi_precision: bool,
    use_global_beta_pow: bool,
    amsgrad: bool,
) -> Results:
    tensors = (
        param,
        grad,
        learning_rate,
        moment1,
        moment2,
        moment2_max,
        beta1_pow,
        beta2_pow,
        master_param,
        skip_update,
    )
    return adamw_.body(
        *tensors, beta1, beta2, epsilon, 1.0, 0.0, False, multi_precision, use_global_beta_pow, amsgrad
    )


@composite()
def adamax_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment: Tensor,
    inf_norm: Tensor,
    beta1_pow: Tensor,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    mean = _blend(step.read(moment), step.grad, beta1)
    peak = op.maximum(abs(step.grad), step.read(inf_norm) * beta2 + epsilon)
    value = step.value - mean / peak * (step.rate / (1 - step.number(beta1_pow)))
    return step.results(value, (moment, mean), (inf_norm, peak))


@composite()
def adagrad_(
    param: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    master_param: Maybe,
    epsilon: float,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    total = step.read(moment) + step.grad * step.grad
    return step.results(step.value - step.rate * step.grad / (op.sqrt(total) + epsilon), (moment, total))


@composite()
def decayed_adagrad(
    param: Tensor, grad: Tensor, moment: Tensor, learning_rate: Tensor, decay: float, epsilon: float
) -> Results:
    step = Step(param, grad, learning_rate, None, False)
    square = _blend(step.read(moment), step.grad * step.grad, decay)
    return step.results(step.value - step.rate * step.grad / (op.sqrt(square) + epsilon), (moment, square))


@composite()
def adadelta_(
    param: Tensor,
    grad: Tensor,
    avg_squared_grad: Tensor,
    avg_squared_update: Tensor,
    learning_rate: Tensor,
    master_param: Maybe,
    rho: float,
    epsilon: float,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    square, moved = (
        _blend(step.read(avg_squared_grad), step.grad * step.grad, rho),
        step.read(avg_squared_update),
    )
    move = op.sqrt((moved + epsilon) / (square + epsilon)) * step.grad
    states = (avg_squared_grad, square), (avg_squared_update, _blend(moved, move * move, rho))
    return step.results(step.value - step.rate * move, *states)


@composite()
def rmsprop_(
    param: Tensor,
    mean_square: Tensor,
    grad: Tensor,
    moment: Tensor,
    learning_rate: Tensor,
    mean_grad: Maybe,
    master_param: Maybe,
    epsilon: float,
    decay: float,
    momentum: float,
    centered: bool,
    multi_precision: bool,
) -> Results:
    require(mean_grad is not None or not centered, "centered needs mean_grad")
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    square = _blend(step.read(mean_square), step.grad * step.grad, decay)
    mean = _blend(step.read(mean_grad), step.grad, decay) if mean_grad is not None and centered else None
    spread = op.sqrt((square if mean is None else square - mean * mean) + epsilon)
    move = step.read(moment) * momentum + step.rate * step.grad / spread
    return step.results(step.value - move, (moment, move), (mean_square, square), (mean_grad, mean))


@composite()
def asgd_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    d: Tensor,
    y: Tensor,
    n: Tensor,
    master_param: Maybe,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    total = step.read(d) - step.read(y) + step.grad
    return step.results(step.value - total * (step.rate / step.number(n)), (d, total), (y, step.grad))


@composite()
def lamb_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    master_param: Maybe,
    skip_update: Maybe,
    weight_decay: float,
    beta1: float,
    beta2: float,
    epsilon: float,
    always_adapt: bool,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    power1, power2 = step.number(beta1_pow), step.number(beta2_pow)
    mean = _blend(step.read(moment1), step.grad, beta1)
    square = _blend(step.read(moment2), step.grad * step.grad, beta2)
    move = mean / (1 - power1) / (op.sqrt(square / (1 - power2)) + epsilon) + step.value * weight_decay
    if weight_decay > 0 or always_adapt:
        size, length = (op.p_norm(x, asvector=True) for x in (step.value, move))
        move *= op.where((size > 0) & (length > 0), size / length, 1)
    states = (moment1, mean), (moment2, square), (beta1_pow, power1 * beta1), (beta2_pow, power2 * beta2)
    return step.results(step.value - step.rate * move, *states, skip=skip_update)


@composite()
def rprop_(
    param: Tensor,
    grad: Tensor,
    prev: Tensor,
    learning_rate: Tensor,
    master_param: Maybe,
    learning_rate_range: Tensor,
    etas: Tensor,
    multi_precision: bool,
) -> Results:
    """Each element has a rate of its own, which grows while its gradient keeps its sign."""
    step = Step(param, grad, 0, master_param, multi_precision)
    agreement, factors, limits = (
        step.grad * step.read(prev),
        etas.astype(step.dtype),
        learning_rate_range.astype(step.dtype),
    )
    factor = op.where(agreement > 0, factors[1], op.where(agreement < 0, factors[0], 1))
    rate = op.minimum(op.maximum(step.read(learning_rate) * factor, limits[0]), limits[1])
    slope = op.where(agreement < 0, 0, step.grad)
    return step.results(step.value - op.sign(slope) * rate, (prev, slope), (learning_rate, rate))


@composite()
def nadam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    momentum_decay_pow: Tensor,
    beta2_pow: Tensor,
    mu_product: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    momentum_decay: float,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    decay, power2 = step.read(momentum_decay_pow) * 0.96, step.read(beta2_pow) * beta2
    mu, next_mu = ((1 - op.pow(each, momentum_decay) / 2) * beta1 for each in (decay, decay * 0.96))
    mus = step.read(mu_product) * mu
    mean = _blend(step.read(moment1), step.grad, beta1)
    square = _blend(step.read(moment2), step.grad * step.grad, beta2)
    ahead = mean * next_mu / (1 - mus * next_mu) + step.grad * (1 - mu) / (1 - mus)
    states = (
        (momentum_decay_pow, decay),
        (beta2_pow, power2),
        (mu_product, mus),
        (moment1, mean),
        (moment2, square),
    )
    return step.results(step.value - step.rate * ahead / (op.sqrt(square / (1 - power2)) + epsilon), *states)


@composite()
def radam_(
    param: Tensor,
    grad: Tensor,
    learning_rate: Tensor,
    beta1_pow: Tensor,
    beta2_pow: Tensor,
    rho: Tensor,
    moment1: Tensor,
    moment2: Tensor,
    master_param: Maybe,
    beta1: float,
    beta2: float,
    epsilon: float,
    multi_precision: bool,
) -> Results:
    step = Step(param, grad, learning_rate, master_param, multi_precision)
    power1, power2 = step.read(beta1_pow) * beta1, step.read(beta2_pow) * beta2
    shortfall = (step.read(rho) * (beta2 - power2) + power2) / (1 - power2)
    mean = _blend(step.read(moment1), step.grad, beta1)
    square = _blend(step.read(moment2), step.grad * step.grad, beta2)
    limit = 2 / (1 - beta2) - 1
    span = limit - shortfall * 2  # how many steps the average of squares stands for
    rectifier = op.sqrt(
        op.relu((span - 4) * (span - 2) * limit / (span * ((limit - 4) * (limit - 2))) * (1 - power2))
    )
    move = mean / (1 - power1) * op.where(span > 5, rectifier / (op.sqrt(square) + epsilon), 1)
    states = (beta1_pow, power1), (beta2_pow, power2), (rho, shortfall), (moment1, mean), (moment2, square)
    return step.results(step.value - step.rate * move, *states)


@composite("check_finite_and_unscale_")
def unscale(x: list[Tensor], scale: Tensor) -> tuple[list[Tensor], Tensor]:
    """As on Paddle's CPU, tensors become 0 from the first that is not finite on."""
    found, results = scalar(False, "bool"), []
    for each in x:
        found |= ~op.all(op.isfinite(each))
        exact = each.astype(wide(each.dtype))
        results.append((exact * op.where(found, 0, 1 / scalar(scale, exact.dtype))).astype(each.dtype))
    return results, found.reshape([1])
