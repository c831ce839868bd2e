// RUN: python %S/Inputs/seed.py %s %t.mlir && xpir opt %t.mlir -p convolve-before-upsampling | filecheck %s

%x = pd_op.data "x" : tensor<?x32x?x?xf32>
%w = pir.parameter "w" : tensor<5x32x3x3xf32>
%null = pir.null : none

// Four taps for each of the four places in a cell, and the activation, at the low resolution.
// CHECK: %[[W:.*]] = pir.parameter {{.*}} : tensor<20x32x2x2xf32>
// CHECK-NOT: nearest_interp
// CHECK: %[[CELLS:.*]] = pd_op.conv2d(%x, %[[W]]) {paddings = [1, 1]}
// CHECK-NEXT: pd_op.relu(%[[CELLS]])
%large = pd_op.nearest_interp(%x, %null, %null, %null) {scale = [2.0, 2.0], interp_method = "nearest", align_corners = false} : tensor<?x32x?x?xf32>
%a = pd_op.conv2d(%large, %w) {paddings = [1, 1]} : tensor<?x5x?x?xf32>
%y = pd_op.relu(%a) : tensor<?x5x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x5x?x?xf32>
