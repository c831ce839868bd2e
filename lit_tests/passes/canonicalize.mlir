// RUN: xpir opt %s -p canonicalize | filecheck %s
// RUN: xdsl-opt %s -p canonicalize | filecheck %s

!t = tensor<2x3x4xf32>
!pair = tuple<!t, !t>

// CHECK:      %x = pd_op.data
%x = pd_op.data "x" {stop_gradient = false} : !t

// CHECK-NEXT: %list = pir_vec.combine
// CHECK-NEXT: %sum = pd_op.add(%x, %x)
%list = pir_vec.combine(%x, %x) : !pair
%a, %b = pir_vec.split(%list) : !t, !t
%c = pir_vec.slice(%list) {index = 1} : !t
%copy = pd_op.assign(%a) : !t
%cast = pd_op.cast(%c) {dtype = float32} : !t
%sum = pd_op.add(%copy, %cast) : !t

// CHECK-NEXT: %grids = pd_op.meshgrid(%list)
// CHECK-NEXT: %total = pd_op.add_n(%grids)
%grids = pd_op.meshgrid(%list) : !pair
%g, %h = pir_vec.split(%grids) : !t, !t
%repacked = pir_vec.combine(%g, %h) : !pair
%total = pd_op.add_n(%repacked) : !t

// CHECK-NEXT: %turned = pd_op.transpose(%total) {perm = [1, 2, 0]}
%half = pd_op.transpose(%total) {perm = [1, 0, 2]} : tensor<3x2x4xf32>
%turned = pd_op.transpose(%half) {perm = [0, -1, 1]} : tensor<3x4x2xf32>

// A 0 in a shape copies a dimension of the reshape before it.
// CHECK-NEXT: %rows = pd_op.full_int_array
// CHECK-NEXT: %table = pd_op.reshape(%turned, %rows)
// CHECK-NEXT: %copying = pd_op.full_int_array
// CHECK-NEXT: %deep = pd_op.reshape(%table, %copying)
%all = pd_op.full_int_array {value = [-1], dtype = int64} : tensor<1xi64>
%flat = pd_op.reshape(%turned, %all) : tensor<24xf32>
%rows = pd_op.full_int_array {value = [6, 4], dtype = int64} : tensor<2xi64>
%table = pd_op.reshape(%flat, %rows) : tensor<6x4xf32>
%copying = pd_op.full_int_array {value = [0, 2, 2], dtype = int64} : tensor<3xi64>
%deep = pd_op.reshape(%table, %copying) : tensor<6x2x2xf32>

// A copy stays if it stops gradients, or if either side is overwritten.
// CHECK-NEXT: %detached = pd_op.assign(%x)
// CHECK-NEXT: %saved = pd_op.assign(%sum)
// CHECK-NEXT: %written = pd_op.add_(%saved, %detached)
%detached = pd_op.assign(%x) {stop_gradient = true} : !t
%saved = pd_op.assign(%sum) : !t
%written = pd_op.add_(%saved, %detached) : !t

pir.shadow_output(%deep) {output_name = "deep"}
pir.shadow_output(%written) {output_name = "written"}
