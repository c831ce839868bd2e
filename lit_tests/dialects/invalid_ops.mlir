// RUN: xdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: 2 operands expected (x, y), 1 found
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.matmul(%x) : tensor<2xf32>

// -----

// CHECK: 1 result expected (out), 2 found
%x = pd_op.data "x" : tensor<2xf32>
%y, %z = pd_op.relu(%x) : tensor<2xf32>, tensor<2xf32>

// -----

// CHECK: operand 'x': a tensor expected, null found
%none = pir.null : none
%y = pd_op.relu(%none) : tensor<2xf32>

// -----

// CHECK: operand 'inputs': a list of tensors expected, tensor<2xf32> found
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.add_n(%x) : tensor<2xf32>

// -----

// CHECK: result 'out': a tensor expected, f32 found
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.relu(%x) : f32

// -----

// CHECK: attribute 'axis' is missing
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.softmax(%x) : tensor<2xf32>

// -----

// CHECK: attribute 'axis': i32 expected, string found
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.softmax(%x) {axis = "-1"} : tensor<2xf32>

// -----

// CHECK: attribute 'perm': i32[] expected, i64[] found
%x = pd_op.data "x" : tensor<2xf32>
%y = "pd_op.transpose"(%x) {perm = [0]} : (tensor<2xf32>) -> tensor<2xf32>

// -----

// CHECK: attribute 'stop_gradient': bool[] expected, i64 found
%x = pd_op.data "x" : tensor<2xf32>
%y = pd_op.relu(%x) {stop_gradient = 1} : tensor<2xf32>

// -----

// CHECK: packs 2 values into a list of 1
%x = pd_op.data "x" : tensor<2xf32>
%l = pir_vec.combine(%x, %x) : tuple<tensor<2xf32>>

// -----

// CHECK: unpacks a list of 1 into 2 values
%x = pd_op.data "x" : tensor<2xf32>
%l = pir_vec.combine(%x) : tuple<tensor<2xf32>>
%a, %b = pir_vec.split(%l) : tensor<2xf32>, tensor<2xf32>

// -----

// CHECK: index 1 is outside a list of 1
%x = pd_op.data "x" : tensor<2xf32>
%l = pir_vec.combine(%x) : tuple<tensor<2xf32>>
%a = pir_vec.slice(%l) {index = 1} : tensor<2xf32>

// -----

// CHECK: its else region does not end in pir_cf.yield
%c = pd_op.data "c" : tensor<i1>
%y = pir_cf.if(%c) : tensor<i1> then { pir_cf.yield(%c) } else {}

// -----

// CHECK: its then region yields 2 values; 1 expected
%c = pd_op.data "c" : tensor<i1>
%y = pir_cf.if(%c) : tensor<i1> then { pir_cf.yield(%c, %c) } else { pir_cf.yield(%c) }

// -----

// CHECK: 'pir_cf.if' does not contain single-block regions
%c = pd_op.data "c" : tensor<i1>
pir_cf.if(%c) then {
  pir_cf.yield
^other:
  pir_cf.yield
} else {}

// -----

// CHECK: has 0 results for 1 loop values
%c = pd_op.data "c" : tensor<i1>
pir_cf.while(%c, %c) do(%i: tensor<i1>) { pir_cf.yield(%c, %i) }

// -----

// CHECK: its body region takes 0 arguments; 1 expected
%c = pd_op.data "c" : tensor<i1>
%y = pir_cf.while(%c, %c) : tensor<i1> do { pir_cf.yield(%c, %c) }
