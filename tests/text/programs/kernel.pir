{
    (%0) = "builtin.constant" () {origin_id:1,persistable:[true],value:"folded@_1"} : () -> cpu_tensor<3xf32>
    (%1) = "relu_(phi_kernel)" (%0) {is_inplace:true,kernel_key:<backend:GPU|layout:NCHW|dtype:float32>,kernel_name:"relu",op_name:"pd_op.relu_"} : (cpu_tensor<3xf32>) -> gpu_tensor<3xf32>
    (%2) = "exp(legacy_kernel)" (%1) {kernel_key:<backend:npu|layout:Undefined(AnyLayout)|dtype:Undefined>,kernel_name:"exp",op_name:"pd_op.exp"} : (gpu_tensor<3xf32>) -> custom_device_tensor<3xf32>
    (%3, %4, %5) = "custom_op.times(custom_kernel)" (%2) {k:2.5,kernel_key:<backend:CPU|layout:NHWC|dtype:float32>,kernel_name:"custom_op.times",op_name:"custom_op.times"} : (custom_device_tensor<3xf32>) -> gpu_pinned_tensor_array<f32>, cpu_sparse_coo_tensor_type<f32>, xpu_sparse_csr_tensor_type<f16>
    (%6) = "onednn_kernel.phi_kernel" (%0) {kernel_key:<backend:ONEDNN|layout:ONEDNN|dtype:float32>,kernel_name:"abs",op_name:"onednn_op.abs"} : (cpu_tensor<3xf32>) -> cpu_tensor<3xf32>
    (%7) = "onednn_kernel.phi_mixed_kernel" (%6) {axis:-1,dynamic_fallback:true,kernel_key:<backend:ONEDNN|layout:ONEDNN|dtype:float32>,kernel_name:"softmax",op_name:"onednn_op.softmax"} : (cpu_tensor<3xf32>) -> cpu_tensor<3xf32>
    (%8) = "onednn_kernel.legacy_kernel" (%7) {kernel_key:<backend:ONEDNN|layout:ONEDNN|dtype:float32>,kernel_name:"tanh",op_name:"onednn_op.tanh"} : (cpu_tensor<3xf32>) -> cpu_tensor<3xf32>
}
