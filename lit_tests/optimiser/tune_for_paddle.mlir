// RUN: xpir opt %s -p tune-for-paddle | filecheck %s

%x = pd_op.data "x" : tensor<?x4x?x?xf32>
%null = pir.null : none
%zero = pd_op.full {shape = [1], value = 0.0} : tensor<1xf32>

// CHECK: %[[WIDE:.*]] = pd_op.repeat_interleave(%x) {repeats = 2, axis = 3}
// CHECK-NEXT: pd_op.repeat_interleave(%[[WIDE]]) {repeats = 2, axis = 2}
// CHECK: pd_op.full_int_array {value = [3, 4, 1, 2, 0, 0]
// CHECK-NEXT: pd_op.pad3d
%large = pd_op.nearest_interp(%x, %null, %null, %null) {scale = [2.0, 2.0], interp_method = "nearest", align_corners = false} : tensor<?x4x?x?xf32>
%y = pd_op.pad(%large, %zero) {paddings = [0, 0, 0, 0, 1, 2, 3, 4]} : tensor<?x4x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x4x?x?xf32>
