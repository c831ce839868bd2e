// RUN: xdsl-opt %s | xdsl-opt --print-op-generic | xdsl-opt -t pir-text | filecheck %s

%x = pir.parameter "x" : tensor<2xf32, #pd_kernel.allocated<"gpu:1">>

// CHECK: (%1) = "relu_(phi_kernel)" (%0) {is_inplace:true,kernel_key:<backend:GPU|layout:NCHW|dtype:float32>,kernel_name:"relu",op_name:"pd_op.relu_",{{.*}}} : (gpu_tensor<2xf32>) -> cpu_tensor<2xf32>
%a = pd_kernel.phi_kernel(%x) {op_name = "pd_op.relu_", kernel_name = "relu", kernel_key = #pd_kernel.key<"GPU", "NCHW", "float32">, is_inplace = true} : tensor<2xf32, #pd_kernel.allocated<"cpu">>

// CHECK-NEXT: (%2) = "exp(legacy_kernel)" (%1) {kernel_key:<backend:npu|layout:Undefined(AnyLayout)|dtype:Undefined>,
%b = pd_kernel.legacy_kernel(%a) {op_name = "pd_op.exp", kernel_name = "exp", kernel_key = #pd_kernel.key<"npu", "Undefined(AnyLayout)", "undefined">} : tensor<2xf32, #pd_kernel.allocated<"custom">>

// CHECK-NEXT: (%3) = "custom_op.times(custom_kernel)" (%2, %1) {k:2.5,{{.*}} -> cpu_tensor_array<f32>
%c = pd_kernel.custom_kernel(%b, %a) {op_name = "custom_op.times", kernel_name = "custom_op.times", kernel_key = #pd_kernel.key<"CPU", "NCHW", "float32">, k = 2.5 : f32} : !pd_op.tensor_array<tensor<f32, #pd_kernel.allocated<"cpu">>>

// CHECK-NEXT: (%4) = "onednn_kernel.phi_kernel" (%1) {kernel_key:<backend:ONEDNN|layout:ONEDNN|dtype:float32>,
%d = pd_kernel.onednn_phi_kernel(%a) {op_name = "onednn_op.abs", kernel_name = "abs", kernel_key = #pd_kernel.key<"ONEDNN", "ONEDNN", "float32">} : tensor<2xf32, #pd_kernel.allocated<"cpu">>

// CHECK-NEXT: (%5) = "onednn_kernel.phi_mixed_kernel" (%4) {axis:-1,
%e = pd_kernel.onednn_phi_mixed_kernel(%d) {op_name = "onednn_op.softmax", kernel_name = "softmax", kernel_key = #pd_kernel.key<"ONEDNN", "ONEDNN", "float32">, axis = -1 : i32} : tensor<2xf32, #pd_kernel.allocated<"cpu">>

// CHECK-NEXT: (%6) = "onednn_kernel.legacy_kernel" (%5)
%f = pd_kernel.onednn_legacy_kernel(%e) {op_name = "onednn_op.tanh", kernel_name = "tanh", kernel_key = #pd_kernel.key<"ONEDNN", "ONEDNN", "float32">} : tensor<2xf32, #pd_kernel.allocated<"cpu">>
