"""`seed.py PROGRAM OUT` saves a program with random positive weights."""

import sys

import numpy as np

import xpir
from xpir.dialects.types import shape_of
from xpir.ops.interface import weight_name

program, random = xpir.load(sys.argv[1]), np.random.default_rng(0)
shapes = {name: shape_of(op.result_types[0]) for op in program.module.ops if (name := weight_name(op))}
program.set_weights({name: random.random(shape, np.float32) + 0.5 for name, shape in shapes.items()})
program.save(sys.argv[2])
