// RUN: xpir opt %s --generic | xdsl-opt --allow-unregistered-dialect | xpir opt - | filecheck %s

// CHECK:      builtin.module attributes {pir.version = 2 : i64} {
builtin.module attributes {pir.version = 2 : i64} {
  // CHECK-NEXT: %w = pir.parameter "w" : tensor<4x4xf32>
  %w = pir.parameter "w" {need_clip = true} : tensor<4x4xf32>
  // CHECK-NEXT: %frozen = pir.parameter "a \22b\22\0A" {persistable = absent, stop_gradient = true} : tensor<4xbf16>
  %frozen = pir.parameter "a \"b\"\n" {stop_gradient = true, persistable = absent} : tensor<4xbf16>
  // CHECK-NEXT: %x = pd_op.data "x" : tensor<?x4xf32>
  %x = pd_op.data "x" {shape = [-1, 4], dtype = float32} : tensor<?x4xf32>
  // CHECK-NEXT: %image = pd_op.data "image" {place = gpu:1} : tensor<2x3xcomplex<f32>, #pir.storage<"NHWC", [array<i64: 0, 2>], 8 : i64>>
  %image = pd_op.data "image" {place = gpu:1} : tensor<2x3xcomplex<f32>, #pir.storage<"NHWC", [array<i64: 0, 2>], 8>>

  // Defaults and usual flags are left out; a layer's path is the location.
  // CHECK-NEXT: %y = pd_op.matmul(%x, %w) {transpose_y = true} : tensor<?x4xf32> loc("/Linear/")
  %y = "pd_op.matmul"(%x, %w) {transpose_x = false, transpose_y = true, stop_gradient = [false]}
      : (tensor<?x4xf32>, tensor<4x4xf32>) -> tensor<?x4xf32> loc("/Linear/")
  // CHECK-NEXT: %none = pir.null : none
  %none = pir.null : none
  // CHECK-NEXT: %n, %mean, %var = pd_op.layer_norm(%y, %none, %none) {epsilon = 1.0e-06, stop_gradient = [false, true, true]} :
  %n, %mean, %var = pd_op.layer_norm(%y, %none, %none) {epsilon = 0.000001, stop_gradient = [false, true, true]}
      : tensor<?x4xf32>, tensor<?xf32>, tensor<?xf32>

  // CHECK-NEXT: %low = pd_op.full {shape = [], value = -inf} : tensor<f32>
  %low = pd_op.full {shape = [], value = -inf} : tensor<f32>
  // CHECK-NEXT: %zero = pd_op.full {shape = [], value = -0.0} : tensor<f32>
  %zero = pd_op.full {shape = [], value = -0.0} : tensor<f32>
  // CHECK-NEXT: values = [nan, 1, true, 1.000000e-01 : f32, #pir.complex<1.000000e+00 : f64, 2.000000e+00 : f64>]
  %mixed = pd_op.assign_value {values = [nan, 1, true, 0.1 : f32, #pir.complex<1.0, 2.0>], shape = [5], dtype = complex128} : tensor<5xcomplex<f64>>
  // CHECK-NEXT: %constant = pir.constant {at = #pir.pointer<16 : i64>, of = f32, value = #pir.tensor_name<"t">}
  %constant = pir.constant {value = #pir.tensor_name<"t">, at = #pir.pointer<16>, of = f32} : tensor<f32>
  // CHECK-NEXT: %array = pd_op.create_array : !pd_op.tensor_array<tensor<4xf32>>
  %array = pd_op.create_array : !pd_op.tensor_array<tensor<4xf32>>

  // CHECK-NEXT: %list = pir_vec.combine(%y, %n) : tuple<tensor<?x4xf32>, tensor<?x4xf32>>
  %list = pir_vec.combine(%y, %n) : tuple<tensor<?x4xf32>, tensor<?x4xf32>>
  // CHECK-NEXT: %second = pir_vec.slice(%list) {index = 1} : tensor<?x4xf32>
  %second = pir_vec.slice(%list) {index = 1} : tensor<?x4xf32>
  // CHECK-NEXT: %joined = cinn_op.concat(%y, %n, %second) {axis = 1} : tensor<?x12xf32>
  %joined = cinn_op.concat(%y, %n, %second) {axis = 1} : tensor<?x12xf32>
  // CHECK-NEXT: %mine = "custom_op.mine"(%y) {k = 2.000000e+00 : f32, new = #pir.opaque<"{}">} : (tensor<?x4xf32>) -> tensor<f32>
  %mine = "custom_op.mine"(%y) {k = 2.0 : f32, new = #pir.opaque<"{}">} : (tensor<?x4xf32>) -> tensor<f32>

  // CHECK-NEXT: %c = pd_op.less_than(%low, %zero) : tensor<i1>
  // CHECK-NEXT: %last = pir_cf.while(%c, %low) : tensor<f32> do(%i: tensor<f32>) {
  // CHECK-NEXT:   %next = pir_cf.if(%c) : tensor<f32> then {
  // CHECK-NEXT:     pir_cf.yield(%i)
  // CHECK-NEXT:   } else {
  // CHECK-NEXT:     pir_cf.yield(%zero)
  // CHECK-NEXT:   } loc("/Loop/If/")
  // CHECK-NEXT:   pir_cf.yield(%c, %next)
  // CHECK-NEXT: }
  %c = pd_op.less_than(%low, %zero) : tensor<i1>
  %last = pir_cf.while(%c, %low) : tensor<f32> do(%i: tensor<f32>) {
    %next = pir_cf.if(%c) : tensor<f32> then { pir_cf.yield(%i) } else { pir_cf.yield(%zero) } loc("/Loop/If/")
    pir_cf.yield(%c, %next)
  }

  // CHECK-NEXT: %stack, %in, %out = pir_cf.stack_create : !pir_cf.stack, !pir_cf.inlet, !pir_cf.outlet
  // CHECK-NEXT: pir_cf.tuple_push(%in, %last)
  // CHECK-NEXT: %any = pir_cf.has_elements(%stack) : tensor<1xi1>
  // CHECK-NEXT: %top = pir_cf.tuple_pop(%out) : tensor<f32>
  // CHECK-NEXT: pir.shadow_output(%top) {output_name = "top"}
  %stack, %in, %out = pir_cf.stack_create : !pir_cf.stack, !pir_cf.inlet, !pir_cf.outlet
  pir_cf.tuple_push(%in, %last)
  %any = pir_cf.has_elements(%stack) : tensor<1xi1>
  %top = pir_cf.tuple_pop(%out) : tensor<f32>
  pir.shadow_output(%top) {output_name = "top"}
}
