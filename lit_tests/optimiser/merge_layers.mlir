// RUN: python %S/Inputs/seed.py %s %t.mlir && xpir opt %t.mlir -p merge-layers | filecheck %s

%x = pd_op.data "x" : tensor<?x4x?x?xf32>
%up = pir.parameter "up" : tensor<8x4x1x1xf32>
%down = pir.parameter "down" : tensor<4x8x3x3xf32>
%row = pir.parameter "row" : tensor<4x4x1x3xf32>
%in = pir.parameter "in" : tensor<1x4x1x1xf32>
%out = pir.parameter "out" : tensor<4x1x1x1xf32>

// Two in a row, and a third beside them.
// CHECK: %[[W:.*]] = pir.parameter {{.*}} : tensor<4x4x3x3xf32>
// CHECK: %[[ONE:.*]] = pd_op.conv2d(%x, %[[W]]) {paddings = [1, 1]}
%a = pd_op.conv2d(%x, %up) : tensor<?x8x?x?xf32>
%b = pd_op.conv2d(%a, %down) {paddings = [1, 1]} : tensor<?x4x?x?xf32>
%c = pd_op.conv2d(%x, %row) {paddings = [0, 1]} : tensor<?x4x?x?xf32>
%sum = pd_op.add(%b, %c) : tensor<?x4x?x?xf32>

// A bottleneck is less work as it is.
// CHECK-NEXT: %[[RELU:.*]] = pd_op.relu(%[[ONE]])
// CHECK-NEXT: %[[NARROW:.*]] = pd_op.conv2d(%[[RELU]], %in)
// CHECK-NEXT: pd_op.conv2d(%[[NARROW]], %out)
%d = pd_op.relu(%sum) : tensor<?x4x?x?xf32>
%e = pd_op.conv2d(%d, %in) : tensor<?x1x?x?xf32>
%y = pd_op.conv2d(%e, %out) : tensor<?x4x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x4x?x?xf32>
