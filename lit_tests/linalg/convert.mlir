// RUN: xdsl-opt %s --split-input-file -p convert-pir-to-linalg | filecheck %s

// Dynamic sizes stay, and a product is a named op. A weight with no values is a resource with no blob.
%w = pir.parameter "w" : tensor<4x8xf32>
%x = pd_op.data "x" : tensor<?x4xf32>
%y = pd_op.matmul(%x, %w) : tensor<?x8xf32>
%z = pd_op.fetch(%y) {name = "y", col = 0} : tensor<?x8xf32>

// CHECK-LABEL: func.func @main
// CHECK-SAME:  (%[[X:.*]]: tensor<?x4xf32> {pir.name = "x"}) -> (tensor<?x8xf32> {pir.name = "y"})
// CHECK:       %[[W:.*]] = arith.constant dense_resource<w> : tensor<4x8xf32>
// CHECK:       %[[Y:.*]] = linalg.matmul ins(%[[X]], %[[W]] :
// CHECK-NEXT:  func.return %[[Y]]

// -----

// Results come in the order of their columns, and unsigned integers keep their meaning.
%x = pd_op.data "x" : tensor<3xui8>
%y = pd_op.data "y" : tensor<3xui8>
%less = pd_op.less_than(%x, %y) : tensor<3xi1>
%a = pd_op.fetch(%less) {name = "second", col = 1} : tensor<3xi1>
%b = pd_op.fetch(%x) {name = "first", col = 0} : tensor<3xui8>

// CHECK-LABEL: func.func @main
// CHECK-SAME:  -> (tensor<3xi8> {pir.name = "first", pir.dtype = "uint8"}, tensor<3xi1> {pir.name = "second"})
// CHECK:       arith.cmpi ult

// -----

// Only run time knows whether either size is 1.
%x = pd_op.data "x" : tensor<?xf32>
%y = pd_op.data "y" : tensor<?xf32>
%sum = pd_op.add(%x, %y) : tensor<?xf32>
%a = pd_op.fetch(%sum) {name = "sum", col = 0} : tensor<?xf32>

// CHECK-LABEL: func.func @main
// CHECK:       arith.maxsi
// CHECK:       %[[I:.*]] = arith.select
// CHECK-NEXT:  tensor.extract %{{.*}}[%[[I]]]
