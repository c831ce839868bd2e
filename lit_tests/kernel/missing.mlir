// Every op without a kernel is named at once, those in regions too.
// RUN: not xpir opt %s --plugin %S/Inputs/plugin.py -p pd-op-to-kernel 2>&1 | filecheck %s
// CHECK: op 1 (other.first): no kernel for other.first, custom_op.join on int32, other.second

%x = pd_op.data "x" : tensor<4xi32>
%a = "other.first"(%x) : (tensor<4xi32>) -> tensor<4xi32>
%b = "other.first"(%a) : (tensor<4xi32>) -> tensor<4xi32>
%list = pir_vec.combine(%x) : tuple<tensor<4xi32>>
%joined = custom_op.join(%list) {k = 2.0} : tensor<4xi32>
%flag = pd_op.data "flag" : tensor<1xi1>
pir_cf.if(%flag) then {
  %c = "other.second"(%x) : (tensor<4xi32>) -> tensor<4xi32>
  pir_cf.yield
} else {
  pir_cf.yield
}

// What oneDNN has fused into an op is not dropped.
// RUN: sed -n 's|^// FUSED ||p' %s | not xpir opt - -p kernel-to-pd-op 2>&1 | filecheck %s --check-prefix=LIFT
// FUSED %x = pir.parameter "x" : tensor<2xf32>
// FUSED %y = pd_kernel.onednn_phi_kernel(%x) {op_name = "onednn_op.abs", kernel_name = "abs", fuse_relu = true, kernel_key = #pd_kernel.key<"ONEDNN", "ONEDNN", "float32">} : tensor<2xf32>
// LIFT: onednn_op.abs with fuse_relu=True is not implemented
