// RUN: xpir opt %s -p fold-constants | filecheck %s

%x = pd_op.data "x" : tensor<?x3xf32>
%two = pd_op.full {shape = [], value = 2.0} : tensor<f32>
%w = pir.parameter "w" : tensor<3xf32>

// Arithmetic on literals, and a size that is fixed.
// CHECK: %[[TWELVE:.*]] = pd_op.full {shape = [], value = 12.0}
// CHECK-NEXT: pd_op.multiply(%x, %[[TWELVE]])
%shape = pd_op.shape64(%x) : tensor<2xi64>
%one = pd_op.full_int_array {value = [1], dtype = int64} : tensor<1xi64>
%end = pd_op.full_int_array {value = [2], dtype = int64} : tensor<1xi64>
%size = pd_op.slice(%shape, %one, %end) {axes = [0], infer_flags = [1], decrease_axis = [0]} : tensor<i64>
%three = pd_op.cast(%size) {dtype = float32} : tensor<f32>
%four = pd_op.square(%two) : tensor<f32>
%twelve = pd_op.multiply(%three, %four) : tensor<f32>
%y = pd_op.multiply(%x, %twelve) : tensor<?x3xf32>

// There is no weights file, so what needs values stays.
// CHECK-NEXT: pd_op.exp(%w)
%z = pd_op.exp(%w) : tensor<3xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x3xf32>
pd_op.fetch(%z) {name = "z", col = 1, persistable = true} : tensor<3xf32>
