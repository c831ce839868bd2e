// RUN: xdsl-opt %s --split-input-file --verify-diagnostics --parsing-diagnostics | filecheck %s

%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.phi_kernel'
%y = pd_kernel.phi_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.phi_kernel'
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.phi_kernel'
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "custom_op.relu" does not name an op of pd_op or cinn_op
%y = pd_kernel.phi_kernel(%x) {op_name = "custom_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as pd_op.relu: 1 operand expected (x), 2 found
%y = pd_kernel.phi_kernel(%x, %x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name': str expected
%y = pd_kernel.phi_kernel(%x) {op_name = 1, kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: kernel_name is empty
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key': pd_kernel.key expected, string found
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = "CPU"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as pd_op.relu: 1 result expected (out), 0 found
pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">}

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as pd_op.softmax: attribute 'axis' is missing
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.softmax", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as pd_op.softmax: attribute 'axis': i32 expected, string found
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.softmax", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">, axis = "1"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: unknown backend "CUP"
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CUP", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: unknown layout "NWHC"
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NWHC", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: unknown dtype "f32"
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "f32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: unknown place "tpu"
%y = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32, #pd_kernel.allocated<"tpu">>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.legacy_kernel'
%y = pd_kernel.legacy_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.legacy_kernel'
%y = pd_kernel.legacy_kernel(%x) {op_name = "pd_op.relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.legacy_kernel'
%y = pd_kernel.legacy_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "custom_op.relu" does not name an op of pd_op or cinn_op
%y = pd_kernel.legacy_kernel(%x) {op_name = "custom_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as pd_op.relu: 1 operand expected (x), 2 found
%y = pd_kernel.legacy_kernel(%x, %x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.custom_kernel'
%y = pd_kernel.custom_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.custom_kernel'
%y = pd_kernel.custom_kernel(%x) {op_name = "custom_op.relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.custom_kernel'
%y = pd_kernel.custom_kernel(%x) {op_name = "custom_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "pd_op.relu" does not name an op of custom_op
%y = pd_kernel.custom_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.onednn_phi_kernel'
%y = pd_kernel.onednn_phi_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.onednn_phi_kernel'
%y = pd_kernel.onednn_phi_kernel(%x) {op_name = "onednn_op.relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.onednn_phi_kernel'
%y = pd_kernel.onednn_phi_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "pd_op.relu" does not name an op of onednn_op
%y = pd_kernel.onednn_phi_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as onednn_op.relu: 1 operand expected (x), 2 found
%y = pd_kernel.onednn_phi_kernel(%x, %x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: kernel_key has backend "CPU", not "ONEDNN"
%y = pd_kernel.onednn_phi_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.onednn_phi_mixed_kernel'
%y = pd_kernel.onednn_phi_mixed_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.onednn_phi_mixed_kernel'
%y = pd_kernel.onednn_phi_mixed_kernel(%x) {op_name = "onednn_op.relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.onednn_phi_mixed_kernel'
%y = pd_kernel.onednn_phi_mixed_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "pd_op.relu" does not name an op of onednn_op
%y = pd_kernel.onednn_phi_mixed_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as onednn_op.relu: 1 operand expected (x), 2 found
%y = pd_kernel.onednn_phi_mixed_kernel(%x, %x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: kernel_key has backend "CPU", not "ONEDNN"
%y = pd_kernel.onednn_phi_mixed_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'op_name' expected in operation 'pd_kernel.onednn_legacy_kernel'
%y = pd_kernel.onednn_legacy_kernel(%x) {kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_name' expected in operation 'pd_kernel.onednn_legacy_kernel'
%y = pd_kernel.onednn_legacy_kernel(%x) {op_name = "onednn_op.relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: attribute 'kernel_key' expected in operation 'pd_kernel.onednn_legacy_kernel'
%y = pd_kernel.onednn_legacy_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu"} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: op_name "pd_op.relu" does not name an op of onednn_op
%y = pd_kernel.onednn_legacy_kernel(%x) {op_name = "pd_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: as onednn_op.relu: 1 operand expected (x), 2 found
%y = pd_kernel.onednn_legacy_kernel(%x, %x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"ONEDNN", "NCHW", "float32">} : tensor<2xf32>

// -----
%x = pir.parameter "x" : tensor<2xf32>
// CHECK: kernel_key has backend "CPU", not "ONEDNN"
%y = pd_kernel.onednn_legacy_kernel(%x) {op_name = "onednn_op.relu", kernel_name = "relu", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">} : tensor<2xf32>
