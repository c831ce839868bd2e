// RUN: xpir opt %s -p merge-layouts | filecheck %s

%x = pd_op.data "x" : tensor<?x4x6xf32>

// CHECK: pd_op.relu(%x)
%a = pd_op.transpose(%x) {perm = [2, 0, 1]} : tensor<6x?x4xf32>
%b = pd_op.transpose(%a) {perm = [1, 2, 0]} : tensor<?x4x6xf32>
%y = pd_op.relu(%b) : tensor<?x4x6xf32>

// CHECK-NEXT: %[[TARGET:.*]] = pd_op.full_int_array {value = [0, 1, 24]
// CHECK-NEXT: pd_op.reshape(%x, %[[TARGET]])
// CHECK-NEXT: pd_op.fetch
%flat = pd_op.flatten(%x) {start_axis = 1, stop_axis = 2} : tensor<?x24xf32>
%axis = pd_op.full_int_array {value = [1], dtype = int64} : tensor<1xi64>
%z = pd_op.unsqueeze(%flat, %axis) : tensor<?x1x24xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x4x6xf32>
pd_op.fetch(%z) {name = "z", col = 1, persistable = true} : tensor<?x1x24xf32>
