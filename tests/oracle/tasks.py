"""What the oracle does inside Paddle's process. The test process imports this file, but never Paddle."""

import ml_dtypes
import numpy as np

FLOATS = ("FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64", "COMPLEX64", "COMPLEX128")


def print_program(path):
    return str(_load(path))


def count_after_passes(path, names):
    import paddle

    program = _load(path)
    manager = paddle.pir.PassManager()
    for name in names:
        manager.add_pass(name, {})
    manager.run(program)
    return len(list(_walk(program.global_block())))


def execute(path, inputs):
    program = _load(path)
    outputs = _take_outputs(program)
    return dict(zip(outputs, _run(program, path, inputs, outputs.values()), strict=True))


def predict(path, inputs, use_onednn):
    import paddle

    config = paddle.inference.Config(str(path), str(path.with_suffix(".pdiparams")))
    config.enable_onednn() if use_onednn else config.disable_onednn()
    config.disable_glog_info()
    config.set_cpu_math_library_num_threads(1)
    paddle.seed(0)
    predictor = paddle.inference.create_predictor(config)
    for name, array in inputs.items():
        predictor.get_input_handle(name).copy_from_cpu(np.array(array, order="C"))
    predictor.run()
    return {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}


def differentiate(path, inputs, cotangents):
    import paddle

    program = _load(path)
    outputs = _take_outputs(program)
    sources = {name: value for name, value in _sources(program).items() if _is_float(value)}
    _let_gradients_flow(program.global_block())
    seeds = {f"cotangent of {name}": array for name, array in cotangents.items()}
    with paddle.static.program_guard(program):
        ends = [outputs[name] for name in cotangents]
        starts = [paddle.static.data(name, x.shape, x.dtype.name) for name, x in seeds.items()]
        found = paddle.autograd.ir_backward.grad(ends, list(sources.values()), starts, allow_unused=True)
    reached = {name: value for name, value in zip(sources, found, strict=True) if value is not None}
    arrays = _run(program, path, inputs | seeds, reached.values())
    return dict.fromkeys(sources) | dict(zip(reached, arrays, strict=True))


def trace_shapes(path, inputs):
    import paddle

    trace = _trace(path, inputs, paddle._C_ops.shape64)
    return [(name, [None if x is None else tuple(x.tolist()) for x in found]) for name, found in trace]


def trace_values(path, inputs):
    import paddle

    return _trace(path, inputs, paddle._C_ops.assign)


def export(build, specs, path):
    import paddle

    paddle.enable_static()
    paddle.seed(0)
    main, startup = paddle.static.Program(), paddle.static.Program()
    with (
        paddle.static.scope_guard(paddle.static.Scope()),
        paddle.utils.unique_name.guard(),
        paddle.static.program_guard(main, startup),
    ):
        inputs = [paddle.static.data(name, shape, dtype) for name, (shape, dtype) in specs.items()]
        outputs = build(paddle, *inputs)
        # Paddle's own exporter would prune and rewrite the program; this keeps just what `build` made.
        for column, value in enumerate(outputs if isinstance(outputs, list | tuple) else [outputs]):
            paddle._pir_ops.fetch(value, f"fetch_name_{column}", column).persistable = True
        path.parent.mkdir(parents=True, exist_ok=True)
        paddle.base.core.serialize_pir_program(main, str(path))
        if names := _parameter_names(main):
            paddle.static.Executor(paddle.CPUPlace()).run(startup)
            tensors = [paddle.static.global_scope().find_var(name).get_tensor() for name in names]
            weights = str(path.with_suffix(".pdiparams"))
            paddle.base.core.save_combine_func(tensors, names, weights, True, False, False)


def _load(path):
    import paddle

    paddle.enable_static()
    program = paddle.static.Program()
    paddle.base.core.deserialize_pir_program(str(path), program)
    return program


def _walk(block):
    for op in block.ops:
        yield op
        for inner in op.blocks():
            yield from _walk(inner)


def _sources(program):
    """Inputs and parameters, by name."""
    keys = {"pd_op.data": "name", "pd_op.feed": "name", "builtin.parameter": "parameter_name"}
    ops = _walk(program.global_block())
    return {op.attrs()[keys[op.name()]]: op.result(0) for op in ops if op.name() in keys}


def _parameter_names(program):
    ops = _walk(program.global_block())
    return sorted({op.attrs()["parameter_name"] for op in ops if op.name() == "builtin.parameter"})


def _take_outputs(program):
    """The output values by name, in order. Their ops go, since the executor adds its own."""
    ops = program.global_block().ops
    fetches = sorted((op for op in ops if op.name() == "pd_op.fetch"), key=lambda op: op.attrs()["col"])
    outputs = {}
    for op in fetches or [op for op in ops if op.name() == "builtin.shadow_output"]:
        outputs[op.attrs()["name" if fetches else "output_name"]] = op.operand_source(0)
        op.erase()
    return outputs


def _run(program, path, inputs, wanted):
    import paddle

    place, scope, wanted = paddle.CPUPlace(), paddle.static.Scope(), list(wanted)
    if names := _parameter_names(program):
        tensors = [scope.var(name).get_tensor() for name in names]
        for tensor in tensors:  # Paddle asks each tensor for its place before it loads into it.
            tensor.set(np.zeros(1, np.float32), place)
        paddle.base.core.load_combine_func(str(path.with_suffix(".pdiparams")), names, tensors, False, place)
    feed = {name: paddle.base.core.DenseTensor() for name in inputs}
    for name, array in inputs.items():
        array = np.array(array, order="C")
        # Paddle's NumPy bridge holds bfloat16 as uint16.
        feed[name].set(array.view(np.uint16) if array.dtype == ml_dtypes.bfloat16 else array, place)
    paddle.seed(0)
    fetched = paddle.static.Executor(place).run(program, feed, wanted, scope=scope, return_numpy=False)
    for tensor in fetched:
        if isinstance(tensor, paddle.base.core.DenseTensor):
            tensor.set_lod([])  # Paddle makes no array of one that has a LoD.
    arrays = paddle.base.executor.as_numpy(fetched, copy=True)
    return [x.view(ml_dtypes.bfloat16) if getattr(x, "dtype", "") == np.uint16 else x for x in arrays]


def _trace(path, inputs, probe):
    import paddle

    program = _load(path)
    rows = []
    with paddle.static.program_guard(program):
        for op in program.global_block().ops:
            paddle.pir.set_insertion_point_after(op)
            is_set = [
                x.initialized() and x.is_dense_tensor_type() and (index == 0 or not x.use_empty())
                for index, x in enumerate(op.results())
            ]
            results = [op.operand_source(0)] if op.name() == "pd_op.fetch" else op.results()
            rows.append(
                (op.name(), [probe(x) if ok else None for x, ok in zip(results, is_set, strict=True)])
            )
        paddle.pir.reset_insertion_point_to_end()
    _take_outputs(program)
    arrays = iter(_run(program, path, inputs, [x for _, probes in rows for x in probes if x is not None]))
    return [(name, [None if x is None else next(arrays) for x in probes]) for name, probes in rows]


def _is_float(value):
    return value.initialized() and value.is_dense_tensor_type() and value.dtype.name in FLOATS


def _let_gradients_flow(block):
    """Clear `stop_gradient` on every value that an input or a parameter reaches differentiably."""
    from paddle.base import core

    for argument in block.args():
        argument.stop_gradient = not _is_float(argument)
    for op in block.ops:
        for inner in op.blocks():
            _let_gradients_flow(inner)
        is_source = op.name() in ("pd_op.data", "pd_op.feed", "builtin.parameter") or op.num_regions() > 0
        is_reached = any(x.initialized() and not x.stop_gradient for x in op.operands_source())
        flows = is_source or (is_reached and (op.name().startswith("builtin.") or core.has_vjp(op)))
        for result in op.results():
            if result.initialized():
                result.stop_gradient = not flows or (result.is_dense_tensor_type() and not _is_float(result))
