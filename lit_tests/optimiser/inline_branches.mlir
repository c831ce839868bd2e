// RUN: xpir opt %s -p inline-branches | filecheck %s

%x = pd_op.data "x" : tensor<2xf32>
%no = pd_op.full {shape = [1], value = 0.0, dtype = bool} : tensor<1xi1>

// CHECK-NOT: pir_cf
// CHECK: %[[TANH:.*]] = pd_op.tanh(%x)
// CHECK-NEXT: %[[COPY:.*]] = pd_op.assign(%[[TANH]])
// CHECK-NEXT: pd_op.relu(%[[COPY]])
%chosen = pir_cf.if(%no) : tensor<2xf32> then {
  %a = pd_op.exp(%x) : tensor<2xf32>
  pir_cf.yield(%a)
} else {
  %b = pd_op.tanh(%x) : tensor<2xf32>
  pir_cf.yield(%b)
}
%last = pir_cf.while(%no, %chosen) : tensor<2xf32> do {
^bb0(%value: tensor<2xf32>):
  %c = pd_op.sin(%value) : tensor<2xf32>
  pir_cf.yield(%no, %c)
}
%y = pd_op.relu(%last) : tensor<2xf32>
pd_op.fetch(%y) {name = "y", col = 0, persistable = true} : tensor<2xf32>
