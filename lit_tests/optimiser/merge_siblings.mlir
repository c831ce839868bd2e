// RUN: python %S/Inputs/seed.py %s %t.mlir && xpir opt %t.mlir -p merge-siblings | filecheck %s

%x = pd_op.data "x" : tensor<?x8xf32>
%v = pir.parameter "v" : tensor<8x2xf32>
%w = pir.parameter "w" : tensor<8x3xf32>

// CHECK: %[[W:.*]] = pir.parameter {{.*}} : tensor<8x5xf32>
// CHECK: %[[WIDE:.*]] = pd_op.matmul(%x, %[[W]])
// CHECK: pd_op.split(%[[WIDE]],
// CHECK-NOT: pd_op.matmul
%y = pd_op.matmul(%x, %v) : tensor<?x2xf32>
%z = pd_op.matmul(%x, %w) : tensor<?x3xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x2xf32>
pd_op.fetch(%z) {name = "z", col = 1, persistable = true} : tensor<?x3xf32>
