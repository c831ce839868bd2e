// RUN: xpir opt %s -p pd-op-to-kernel | filecheck %s
// RUN: xpir opt %s -p pd-op-to-kernel | xpir opt - -p pd-op-to-kernel | filecheck %s
// RUN: xpir opt %s -p pd-op-to-kernel,kernel-to-pd-op | filecheck %s --check-prefix=BACK

// An input has no backend, and a parameter keeps its op.
// CHECK: %[[X:.*]] = pd_kernel.phi_kernel {{.*}}op_name = "pd_op.data"{{.*}}key<"Undefined", "Undefined(AnyLayout)", "float32">{{.*}} : tensor<?x4xf32, #pd_kernel.allocated<"undefined">>
// CHECK-NEXT: %w = pir.parameter "w" : tensor<4xf32, #pd_kernel.allocated<"cpu">>
%x = pd_op.data "x" : tensor<?x4xf32>
%w = pir.parameter "w" : tensor<4xf32>

// The key has the operands' dtype, and the result has its inferred type.
// CHECK-NEXT: %[[LESS:.*]] = pd_kernel.phi_kernel(%[[X]], %w) {{.*}}kernel_name = "less_than"{{.*}}key<"CPU", "NCHW", "float32">{{.*}} : tensor<?x4xi1, #pd_kernel.allocated<"cpu">>
%less = pd_op.less_than(%x, %w) : tensor<?x?xi1>

// A floating-point operand decides before any other.
// CHECK-NEXT: kernel_name = "where"{{.*}}key<"CPU", "NCHW", "float32">
%chosen = pd_op.where(%less, %x, %w) : tensor<?x4xf32>

// With no operand, the result decides, and any layout will do.
// CHECK-NEXT: op_name = "pd_op.full"{{.*}}key<"CPU", "Undefined(AnyLayout)", "bool">
%flag = pd_op.full {shape = [1], value = 1.0, dtype = bool} : tensor<1xi1>

// An in-place op has its plain op's kernel.
// CHECK-NEXT: op_name = "pd_op.relu_", kernel_name = "relu"
%same = pd_op.relu_(%chosen) : tensor<?x4xf32>

// Regions are lowered, and their arguments are placed.
// CHECK-NEXT: pir_cf.while{{.*}} do(%[[V:.*]]: tensor<?x4xf32, #pd_kernel.allocated<"cpu">>)
// CHECK-NEXT: pir_cf.if
// CHECK-NEXT: pd_kernel.phi_kernel(%[[V]]) {{.*}}kernel_name = "exp"
%last = pir_cf.while(%flag, %same) : tensor<?x4xf32> do(%v: tensor<?x4xf32>) {
  %next = pir_cf.if(%flag) : tensor<?x4xf32> then {
    %e = pd_op.exp(%v) : tensor<?x4xf32>
    pir_cf.yield(%e)
  } else {
    pir_cf.yield(%v)
  }
  pir_cf.yield(%flag, %next)
}

// Paddle calls a few kernels in its older way.
// CHECK: pd_kernel.legacy_kernel{{.*}}op_name = "pd_op.lrn"
%image = pir.parameter "image" : tensor<1x5x2x2xf32>
%norm, %mid = pd_op.lrn(%image) : tensor<1x5x2x2xf32>, tensor<1x5x2x2xf32>

// BACK-NOT: pd_kernel
// BACK: %less = pd_op.less_than(%x, %w) : tensor<?x4xi1>
// BACK-NOT: pd_kernel
