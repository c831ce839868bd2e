// RUN: xpir opt %s -p tune-for-onnx | filecheck %s

%x = pd_op.data "x" : tensor<?x4x?x?xf32>
%w = pd_op.data "w" : tensor<4x4x1x1xf32>
%two = pd_op.full {shape = [1], value = 2.0} : tensor<1xf32>
%space = pd_op.full_int_array {value = [2, 3], dtype = int64} : tensor<2xi64>

// CHECK: %[[RELU:.*]] = pd_op.relu
// CHECK: %[[NORM:[a-z_0-9]*]], {{.*}} = pd_op.batch_norm(%[[RELU]],
// CHECK: pd_op.pool2d(%[[NORM]],
%a = pd_op.conv2d(%x, %w) : tensor<?x4x?x?xf32>
%b = pd_op.relu(%a) : tensor<?x4x?x?xf32>
%c = pd_op.add(%b, %two) : tensor<?x4x?x?xf32>
%y = pd_op.mean(%c, %space) {keepdim = true} : tensor<?x4x1x1xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x4x1x1xf32>
