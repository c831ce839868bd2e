// RUN: xpir opt %s -p recognise-ops | filecheck %s

%x = pd_op.data "x" : tensor<?x?x8xf32>
%one = pd_op.full {shape = [1], value = 1.0} : tensor<1xf32>
%half = pd_op.full {shape = [1], value = 0.5} : tensor<1xf32>
%root = pd_op.full {shape = [1], value = 1.4142135} : tensor<1xf32>
%six = pd_op.full {shape = [1], value = 6.0} : tensor<1xf32>
%last = pd_op.full_int_array {value = [-1], dtype = int64} : tensor<1xi64>

// CHECK: %[[GELU:.*]] = pd_op.gelu(%x)
%a = pd_op.divide(%x, %root) : tensor<?x?x8xf32>
%b = pd_op.erf(%a) : tensor<?x?x8xf32>
%c = pd_op.add(%b, %one) : tensor<?x?x8xf32>
%d = pd_op.multiply(%x, %c) : tensor<?x?x8xf32>
%gelu = pd_op.scale(%d, %half) : tensor<?x?x8xf32>

// CHECK-NEXT: %[[SWISH:.*]] = pd_op.hardswish(%[[GELU]])
%e = pd_op.scale(%gelu, %one) {bias = 3.0} : tensor<?x?x8xf32>
%f = pd_op.relu6(%e) : tensor<?x?x8xf32>
%g = pd_op.multiply(%gelu, %f) : tensor<?x?x8xf32>
%swish = pd_op.divide(%g, %six) : tensor<?x?x8xf32>

// CHECK: = pd_op.layer_norm(%[[SWISH]], {{.*}}begin_norm_axis = 2
%mean = pd_op.mean(%swish, %last) {keepdim = true} : tensor<?x?x1xf32>
%centred = pd_op.subtract(%swish, %mean) : tensor<?x?x8xf32>
%square = pd_op.square(%centred) : tensor<?x?x8xf32>
%variance = pd_op.mean(%square, %last) {keepdim = true} : tensor<?x?x1xf32>
%safe = pd_op.scale(%variance, %one) {bias = 1.0e-05} : tensor<?x?x1xf32>
%deviation = pd_op.sqrt(%safe) : tensor<?x?x1xf32>
%q = pd_op.divide(%centred, %deviation) : tensor<?x?x8xf32>

// CHECK: %[[Q:.*]] = pd_op.scale(%layer_norm
// CHECK-NEXT: %[[SCORES:.*]] = pd_op.matmul(%[[Q]], %x) {transpose_y = true}
// CHECK-NEXT: pd_op.softmax(%[[SCORES]])
%k = pd_op.transpose(%x) {perm = [0, 2, 1]} : tensor<?x8x?xf32>
%scores = pd_op.matmul(%q, %k) : tensor<?x?x?xf32>
%scaled = pd_op.scale(%scores, %half) : tensor<?x?x?xf32>
%y = pd_op.softmax(%scaled) {axis = -1} : tensor<?x?x?xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<?x?x?xf32>
