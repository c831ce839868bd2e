import xpir

xpir.register_op(
    "join",
    inputs=["Parts[]"],
    outputs=["Out"],
    attributes={"k": "float"},
    kernel=lambda parts, k: sum(parts) * k,
    infer=lambda parts, k: parts[0],
    dtypes=["float32"],
)
