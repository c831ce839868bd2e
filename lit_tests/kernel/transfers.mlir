// RUN: xpir opt %s --plugin %S/Inputs/plugin.py -p pd-op-to-kernel | filecheck %s

// No kernel runs on a GPU, so an input there is copied to the host, once.
// CHECK: %[[G:.*]] = pd_kernel.phi_kernel {{.*}} : tensor<4xf32, #pd_kernel.allocated<"gpu:1">>
// CHECK-NEXT: %[[HOST:.*]] = pd_kernel.phi_kernel(%[[G]]) {{.*}}"pd_op.memcpy_d2h"{{.*}} : tensor<4xf32, #pd_kernel.allocated<"cpu">>
// CHECK-NEXT: pd_kernel.phi_kernel(%[[HOST]], %[[HOST]]) {{.*}}key<"CPU", "NCHW", "float32">
%g = pd_op.data "g" {place = gpu:1} : tensor<4xf32>
%sum = pd_op.add(%g, %g) : tensor<4xf32>

// An op with a kernel for 16-bit floats takes them as they are.
// CHECK-NEXT: %[[H:.*]] = pd_kernel.phi_kernel {{.*}}"pd_op.data"
// CHECK-NEXT: %[[ABS:.*]] = pd_kernel.phi_kernel(%[[H]]) {{.*}}"abs"{{.*}}key<"CPU", "NCHW", "float16">
%h = pd_op.data "h" : tensor<4xf16>
%abs = pd_op.abs(%h) : tensor<4xf16>

// Any other falls back on its float32 kernel, between casts.
// CHECK-NEXT: %[[WIDE:.*]] = pd_kernel.phi_kernel(%[[ABS]]) {{.*}}"pd_op.cast"{{.*}} : tensor<4xf32,
// CHECK-NEXT: %[[SOFT:.*]] = pd_kernel.phi_kernel(%[[WIDE]]) {{.*}}"softmax"{{.*}}key<"CPU", "NCHW", "float32">{{.*}} : tensor<4xf32,
// CHECK-NEXT: %[[NARROW:.*]] = pd_kernel.phi_kernel(%[[SOFT]]) {{.*}}"pd_op.cast"{{.*}} : tensor<4xf16,
%soft = pd_op.softmax(%abs) {axis = -1} : tensor<4xf16>

// So does a custom op. A list is cast member by member.
// CHECK-NEXT: %[[LIST:.*]] = pir_vec.combine(%[[NARROW]])
// CHECK-NEXT: %[[MEMBER:.*]] = pir_vec.split(%[[LIST]])
// CHECK-NEXT: %[[CAST:.*]] = pd_kernel.phi_kernel(%[[MEMBER]]) {{.*}}"pd_op.cast"
// CHECK-NEXT: %[[CASTS:.*]] = pir_vec.combine(%[[CAST]])
// CHECK-NEXT: pd_kernel.custom_kernel(%[[CASTS]]) {{.*}}op_name = "custom_op.join"{{.*}}key<"CPU", "NCHW", "float32">
%list = pir_vec.combine(%soft) : tuple<tensor<4xf16>>
%joined = custom_op.join(%list) {k = 2.0} : tensor<4xf16>
