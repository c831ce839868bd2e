// RUN: xpir opt %s -p remove-inplace | filecheck %s

!t = tensor<2xf32>

%x = pd_op.data "x" : !t
%c = pd_op.data "c" : tensor<i1>
%w = pir.parameter "w" : !t

// Later uses read the new value.
// CHECK:      %a = pd_op.exp(%x)
// CHECK-NEXT: %b = pd_op.relu(%a) : tensor<2xf32> loc("/Act/")
// CHECK-NEXT: %sum = pd_op.add(%b, %b)
%a = pd_op.exp(%x) : !t
%b = pd_op.relu_(%a) : !t loc("/Act/")
%sum = pd_op.add(%a, %b) : !t

// A write in a branch becomes a result.
// CHECK-NEXT: %[[CHOSEN:.*]] = pir_cf.if(%c) {{.*}}: tensor<2xf32> then {
// CHECK-NEXT:   %root = pd_op.sqrt(%sum)
// CHECK-NEXT:   pir_cf.yield(%root)
// CHECK-NEXT: } else {
// CHECK-NEXT:   pir_cf.yield(%sum)
pir_cf.if(%c) then {
  %root = pd_op.sqrt_(%sum) : !t
  pir_cf.yield
} else {}

// A write in a loop becomes a loop value.
// CHECK:      %[[LAST:.*]] = pir_cf.while(%c, %w) {{.*}}do(%arg: tensor<2xf32>) {
// CHECK-NEXT:   %step = pd_op.subtract(%arg, %[[CHOSEN]])
// CHECK-NEXT:   pir_cf.yield(%c, %step)
pir_cf.while(%c) do {
  %step = pd_op.subtract_(%w, %sum) : !t
  pir_cf.yield(%c)
}

// A write through a view reaches its base, and an output shows the final contents.
// CHECK:      %row = pd_op.reshape(%b, %wide)
// CHECK-NEXT: %size = pd_op.abs(%row)
// CHECK-NEXT: %[[SHAPE:.*]] = pd_op.shape64(%b)
// CHECK-NEXT: %[[BACK:.*]] = pd_op.reshape(%size, %[[SHAPE]])
// CHECK-NEXT: pd_op.fetch(%[[BACK]])
%0 = pd_op.fetch(%a) {name = "a", col = 0} : !t
%wide = pd_op.full_int_array {value = [1, 2], dtype = int64} : tensor<2xi64>
%row = pd_op.reshape_(%a, %wide) : tensor<1x2xf32>
%size = pd_op.abs_(%row) : tensor<1x2xf32>

// A write to a parameter outlives the run.
// CHECK-NEXT: pir.set_parameter(%[[LAST]]) {parameter_name = "w"}
