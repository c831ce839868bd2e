// RUN: xpir opt %s -p drop-identities | filecheck %s

%x = pd_op.data "x" : tensor<?x3xf32>
%null = pir.null : none
%half = pd_op.full {shape = [1], value = 0.5} : tensor<1xf32>
%one = pd_op.full {shape = [1], value = 1.0} : tensor<1xf32>
%ones = pd_op.full {shape = [2, 1, 3], value = 1.0} : tensor<2x1x3xf32>

// CHECK: pd_op.relu(%x)
%a = pd_op.assign(%x) : tensor<?x3xf32>
%b = pd_op.cast(%a) {dtype = float32} : tensor<?x3xf32>
%c = pd_op.scale(%b, %one) : tensor<?x3xf32>
%d, %mask = pd_op.dropout(%c, %null, %half) {is_test = true, mode = "upscale_in_train"} : tensor<?x3xf32>, tensor<?x3xui8>
%e = pd_op.flatten(%d) {start_axis = 1, stop_axis = 1} : tensor<?x3xf32>
%f = pd_op.multiply(%one, %e) : tensor<?x3xf32>
%y = pd_op.relu(%f) : tensor<?x3xf32>

// These ones enlarge the tensor.
// CHECK-NEXT: pd_op.multiply(%x,
%wide = pd_op.multiply(%x, %ones) : tensor<2x?x3xf32>

// An output needs memory of its own.
// CHECK-NEXT: %[[COPY:.*]] = pd_op.assign(%x)
// CHECK: pd_op.fetch(%[[COPY]])
%same = pd_op.cast(%x) {dtype = float32} : tensor<?x3xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x3xf32>
pd_op.fetch(%wide) {name = "wide", col = 1, persistable = true} : tensor<2x?x3xf32>
pd_op.fetch(%same) {name = "same", col = 2, persistable = true} : tensor<?x3xf32>
