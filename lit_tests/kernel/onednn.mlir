// RUN: xpir opt %s -p 'pd-op-to-kernel{onednn=true}' | filecheck %s

// CHECK: pd_op.data
// CHECK-NEXT: %[[RELU:.*]] = pd_kernel.onednn_phi_kernel{{.*}}op_name = "onednn_op.relu"{{.*}}key<"ONEDNN", "ONEDNN", "float32">
%x = pd_op.data "x" : tensor<1x5x2x2xf32>
%relu = pd_op.relu(%x) : tensor<1x5x2x2xf32>

// Plain kernels share one layout transfer, and oneDNN's kernels need none, even through a list.
// CHECK-NEXT: %[[PLAIN:.*]] = pd_kernel.phi_kernel(%[[RELU]]) {{.*}}"pd_op.onednn_to_paddle_layout"
// CHECK-NEXT: pd_kernel.phi_kernel(%[[PLAIN]]) {{.*}}"pd_op.sin"
// CHECK-NEXT: pd_kernel.phi_kernel(%[[PLAIN]]) {{.*}}"pd_op.cos"
// CHECK-NEXT: %[[LIST:.*]] = pir_vec.combine(%[[RELU]], %[[RELU]])
// CHECK-NEXT: pd_kernel.onednn_phi_kernel(%[[LIST]]) {{.*}}"onednn_op.stack"
%sin = pd_op.sin(%relu) : tensor<1x5x2x2xf32>
%cos = pd_op.cos(%relu) : tensor<1x5x2x2xf32>
%list = pir_vec.combine(%relu, %relu) : tuple<tensor<1x5x2x2xf32>, tensor<1x5x2x2xf32>>
%stack = pd_op.stack(%list) : tensor<2x1x5x2x2xf32>

// CHECK-NEXT: pd_kernel.onednn_legacy_kernel(%[[RELU]]) {{.*}}"onednn_op.lrn"
%norm, %mid = pd_op.lrn(%relu) : tensor<1x5x2x2xf32>, tensor<1x5x2x2xf32>

// CHECK-NEXT: pd_kernel.onednn_phi_mixed_kernel(%[[RELU]]) {{.*}}"onednn_op.cast"
%double = pd_op.cast(%relu) {dtype = float64} : tensor<1x5x2x2xf64>

// oneDNN has no float64.
// CHECK-NEXT: pd_op.onednn_to_paddle_layout
// CHECK-NEXT: pd_kernel.phi_kernel{{.*}}"pd_op.relu"{{.*}}key<"CPU", "NCHW", "float64">
%wide = pd_op.relu(%double) : tensor<1x5x2x2xf64>

// A value that is overwritten stays plain, as a transfer would not see the write.
// CHECK-NEXT: pd_kernel.phi_kernel{{.*}}"pd_op.exp"
// CHECK-NEXT: pd_kernel.phi_kernel{{.*}}"pd_op.relu_"
%exp = pd_op.exp(%x) : tensor<1x5x2x2xf32>
%same = pd_op.relu_(%exp) : tensor<1x5x2x2xf32>
