// RUN: python %S/Inputs/seed.py %s %t.mlir && xpir opt %t.mlir -p winograd | filecheck %s

%x = pd_op.data "x" : tensor<?x128x?x?xf32>
%w = pir.parameter "w" : tensor<128x128x3x3xf32>

// Six rows of products give four rows of the result.
// CHECK-COUNT-6: pir.parameter {{.*}} : tensor<128x128x1x3xf32>
// CHECK-COUNT-6: pd_op.depthwise_conv2d(%x, {{.*}}strides = [4, 1]
// CHECK: pd_op.matmul({{.*}} : tensor<?x128x?x4x?xf32>
%y = pd_op.conv2d(%x, %w) {paddings = [1, 1]} : tensor<?x128x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x128x?x?xf32>
