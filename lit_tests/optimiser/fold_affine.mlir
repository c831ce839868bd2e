// RUN: xpir opt %s -p fold-affine | filecheck %s

%x = pd_op.data "x" : tensor<?x1x?x?xf32>
%w = pd_op.full {shape = [1, 1, 1, 1], value = 3.0} : tensor<1x1x1x1xf32>
%two = pd_op.full {shape = [1], value = 2.0} : tensor<1xf32>
%four = pd_op.full {shape = [1], value = 4.0} : tensor<1xf32>

// (3 * (2x + 4) - 2) / sqrt(4) * 4 + 2 is 12x + 22.
// CHECK: %[[W:.*]] = pd_op.full {shape = [1, 1, 1, 1], value = 12.0}
// CHECK-NEXT: %[[CONV:.*]] = pd_op.conv2d(%x, %[[W]])
// CHECK-NEXT: %[[BIAS:.*]] = pd_op.full {shape = [1, 1, 1, 1], value = 22.0}
// CHECK-NEXT: pd_op.add(%[[CONV]], %[[BIAS]])
%a = pd_op.scale(%x, %two) {bias = 4.0} : tensor<?x1x?x?xf32>
%b = pd_op.conv2d(%a, %w) : tensor<?x1x?x?xf32>
%y, %0, %1, %2, %3, %4 = pd_op.batch_norm(%b, %two, %four, %four, %two) {is_test = true, momentum = 0.9, epsilon = 0.0, data_format = "NCHW", use_global_stats = true, trainable_statistics = false} : tensor<?x1x?x?xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<?xui8>

// The zeros of the padding get no shift, so only the gain goes in: 6 * (x + 2).
// CHECK-NEXT: %[[SHIFT:.*]] = pd_op.full {shape = [1, 1, 1, 1], value = 2.0}
// CHECK-NEXT: %[[SUM:.*]] = pd_op.add(%x, %[[SHIFT]])
// CHECK-NEXT: %[[V:.*]] = pd_op.full {shape = [1, 1, 1, 1], value = 6.0}
// CHECK-NEXT: pd_op.conv2d(%[[SUM]], %[[V]]) {paddings = [1, 1]}
%c = pd_op.scale(%x, %two) {bias = 4.0} : tensor<?x1x?x?xf32>
%z = pd_op.conv2d(%c, %w) {paddings = [1, 1]} : tensor<?x1x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x1x?x?xf32>
pd_op.fetch(%z) {name = "z", col = 1, persistable = true} : tensor<?x1x?x?xf32>
