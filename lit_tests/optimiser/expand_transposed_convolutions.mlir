// RUN: python %S/Inputs/seed.py %s %t.mlir && xpir opt %t.mlir -p expand-transposed-convolutions | filecheck %s

%x = pd_op.data "x" : tensor<?x8x?x?xf32>
%v = pir.parameter "v" : tensor<8x6x2x2xf32>
%w = pir.parameter "w" : tensor<6x1x2x2xf32>
%none = pd_op.full_int_array {value = [], dtype = int64} : tensor<0xi64>

// CHECK: %[[A:.*]] = pd_op.conv2d(%x, {{.*}} : tensor<?x24x?x?xf32>
// CHECK-NEXT: %[[B:.*]] = pd_op.relu(%[[A]])
// CHECK-NEXT: %[[C:.*]] = pd_op.conv2d(%[[B]], {{.*}} : tensor<?x16x?x?xf32>
// CHECK-NEXT: pd_op.pixel_shuffle(%[[C]]) {upscale_factor = 4}
%a = pd_op.conv2d_transpose(%x, %v, %none) {strides = [2, 2]} : tensor<?x6x?x?xf32>
%b = pd_op.relu(%a) : tensor<?x6x?x?xf32>
%y = pd_op.conv2d_transpose(%b, %w, %none) {strides = [2, 2]} : tensor<?x1x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x1x?x?xf32>
