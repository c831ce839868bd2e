// RUN: xdsl-opt %s -p 'infer-shapes{annotate=true}' | filecheck %s
// RUN: xpir opt %s -p decompose | filecheck %s --check-prefix PRIMITIVES
// RUN: xpir opt %s -p 'decompose{keep=softmax}' | filecheck %s --check-prefix KEPT
// RUN: xpir check %s 2>&1 | filecheck %s --check-prefix FALSE

%x = pd_op.data "x" : tensor<?x?x6xf32>

// The contents of a shape are followed.
// CHECK: pd_op.shape64(%x) {sym_shape_str = "[3] = [x_0, x_1, 6]"} : tensor<3xi64>
%shape = pd_op.shape64(%x) : tensor<3xi64>

// CHECK: pd_op.flatten(%x) {{.*}}"[x_0, 6*x_1]"} : tensor<?x?xf32>
// FALSE: notice: op 2 (pd_op.flatten): the stored type tensor<?x0xf32> is false; it is float32[x_0, 6*x_1]
%flat = pd_op.flatten(%x) {stop_axis = 2} : tensor<?x0xf32>

// CHECK: pd_op.reshape(%flat, %shape) {{.*}}"[x_0, x_1, 6]"} : tensor<?x?x6xf32>
%again = pd_op.reshape(%flat, %shape) : tensor<?x?x?xf32>

// PRIMITIVES-NOT: pd_op.flatten
// PRIMITIVES:     pd_op.max
// PRIMITIVES:     pd_op.exp
// PRIMITIVES:     pd_op.sum
// PRIMITIVES:     pd_op.divide
// PRIMITIVES-NOT: pd_op.softmax
// KEPT-NOT:       pd_op.flatten
// KEPT:           pd_op.softmax
%y = pd_op.softmax(%again) {axis = -1} : tensor<?x?x?xf32>

// Only a size that depends on data gets a symbol.
// CHECK: pd_op.nonzero(%y) {{.*}}"[nonzero_0, 3]"} : tensor<?x3xi64>
%found = pd_op.nonzero(%y) : tensor<?x?xi64>
%out = pd_op.fetch(%found) {name = "out", col = 0} : tensor<?x?xi64>
