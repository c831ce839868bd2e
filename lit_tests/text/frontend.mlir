// RUN: xdsl-opt %S/run.log -p cse,dce -t pir-text | filecheck %s
// RUN: xdsl-opt -f pir < %S/run.log | filecheck %s --check-prefix=MLIR
// RUN: sed s/float32/float33/ %S/run.log | not xdsl-opt -f pir 2>&1 | filecheck %s --check-prefix=ERROR

// CHECK:      (%0) = "pd_op.data" () {dtype:float32,name:"x",
// CHECK-NEXT: (%1) = "pd_op.softmax" (%0) {axis:0} : (tensor<2xf32>) -> tensor<2xf32>
// CHECK-NEXT: (%2) = "pd_op.add" (%1, %1)
// CHECK-NEXT: () = "builtin.shadow_output" (%2) {output_name:"y"}

// MLIR: pd_op.softmax(%x) {axis = 0

// ERROR: line 3, column 58: 'float33' is no dtype
